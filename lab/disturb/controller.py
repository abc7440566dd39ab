"""A model of a motion controller like GRBL: no echo, no prompt, and one acknowledgement for each line, in order."""

import re
import select
import socket
import threading
import time
from pathlib import Path

from disturb.cable import Cable
from disturb.facts import Facts

BOOT_SECONDS = 0.2


def answer_to(line: str) -> list[str]:
    if found := re.fullmatch(r"M114 \((\w+)\)", line):
        return [f"[POS:{found[1]}]", "ok"]
    if re.fullmatch(r"(G1 X\d+ F\d+|G21|G4 P[\d.]+)? *(\(.*\))?", line):
        return ["ok"]
    return ["error:20"]


class Controller:
    def __init__(self, folder: Path, facts: Facts) -> None:
        self.facts = facts
        self.outside, self.inside = socket.socketpair()
        self.cable = Cable(folder / "port", self.outside.fileno(), facts, lambda request: None)
        self.lines: list[str] = []
        self.buffer = b""
        self.is_working = False
        self.is_on = True
        self.must_reset = threading.Event()
        self.thread = threading.Thread(target=self.work, daemon=True)
        self.thread.start()

    def lines_run(self) -> list[str]:
        return list(self.lines)

    def keys_taken(self) -> dict[str, str]:
        return {}

    def is_at_login(self) -> bool:
        return False

    def is_idle(self) -> bool:
        return not self.is_working and not self.must_reset.is_set() and b"\n" not in self.buffer

    def end_job(self) -> None:
        """Only a dwell that the cable has lengthened lasts so long."""
        self.restart("reset")

    def restart(self, cause: str) -> None:
        self.facts.note("device", cause)
        self.must_reset.set()

    def work(self) -> None:
        while self.is_on:
            if self.must_reset.is_set():
                self.boot()
            elif b"\n" in self.buffer:
                self.is_working = True
                line, _, self.buffer = self.buffer.partition(b"\n")
                self.run(line.decode(errors="replace"))
                self.is_working = False
            elif select.select([self.inside], [], [], 0.05)[0]:
                self.buffer += self.inside.recv(4096).replace(b"\r", b"\n")

    def run(self, line: str) -> None:
        self.lines.append(line)
        dwell = re.match(r"G4 P(\d+(\.\d+)?)", line)
        if not self.must_reset.wait(float(dwell[1]) if dwell else 0):
            self.inside.sendall("".join(f"{part}\r\n" for part in answer_to(line)).encode())

    def boot(self) -> None:
        time.sleep(BOOT_SECONDS)
        while select.select([self.inside], [], [], 0)[0]:
            self.buffer += self.inside.recv(4096)
        # A line that is still arriving is lost whole: no host could keep its tail from running.
        while self.buffer and self.buffer[-1] not in b"\r\n" and select.select([self.inside], [], [], 1)[0]:
            self.buffer += self.inside.recv(1)
        self.buffer = b""
        self.cable.flush_output()
        self.cable.print_noise("daemon", b"\r\nGrbl 1.1h ['$' for help]\r\n")
        self.must_reset.clear()

    def close(self) -> None:
        self.is_on = False
        self.must_reset.set()
        self.thread.join()
        self.cable.close()
        self.outside.close()
        self.inside.close()
