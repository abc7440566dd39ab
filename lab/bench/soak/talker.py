"""A device that prints numbered lines without end, can be unplugged, and knows which lines the hub has read."""

import contextlib
import fcntl
import os
import random
import re
import select
import sys
import termios
import threading
import time
import zlib
from bisect import bisect_right
from pathlib import Path

from bench.cable import Cable

# The log is written "within about 100 ms". The rest is for its thread to get a core.
UNWRITTEN_SECONDS = 0.12
LOOK_SECONDS = 0.002


def line(number: int) -> str:
    """Some are long enough to wrap."""
    filler = f"{zlib.crc32(str(number).encode()):08x}" * (1 + number % 13)
    return f"<{number}:{filler}>"


def numbers_in(text: str) -> list[int]:
    """Of the lines that are whole and right. A damaged one so counts as missing."""
    return [int(found[1]) for found in re.finditer(r"<(\d+):[0-9a-f]+>", text) if found[0] == line(int(found[1]))]


class Talker:
    def __init__(self, link: Path) -> None:
        self.port = str(link)
        self.said = 0
        # For each line that has left the pseudo-terminal, when that was seen.
        self.taken_at: list[float] = []
        # The lines that were still queued at an unplug, and those that a hub read just before it was killed.
        self.cut_off: set[int] = set()
        self.unwritten: set[int] = set()
        # No hub that was killed had read any of this line, or of a later one.
        self.first_unread_at_kill = 0
        # Nothing ever asks for a byte to be sent to it.
        self.received = b""
        self.lock = threading.Lock()
        self.cable = self.plug_in()

    def plug_in(self) -> Cable:
        cable = Cable()
        os.set_blocking(cable.device, False)
        os.symlink(cable.port, self.port)
        return cable

    def unplug(self) -> None:
        os.unlink(self.port)
        self.cable.close()

    def look(self) -> None:
        """Only an empty queue is sure: `select` waits for bytes on their way into it, and a count does not."""
        if not select.select([self.cable.host], [], [], 0)[0]:
            self.taken_at += [time.monotonic()] * (self.said - len(self.taken_at))

    def replug(self, pause: float) -> None:
        with self.lock:
            self.look()
            self.cut_off.update(range(len(self.taken_at), self.said))
            self.unplug()
            time.sleep(pause)
            self.cable = self.plug_in()

    def note_kill(self, killed_at: float) -> None:
        """What is still queued once the hub is dead is the next hub's to read, and has no excuse."""
        with self.lock:
            queued = int.from_bytes(fcntl.ioctl(self.cable.host, termios.FIONREAD, bytes(4)), sys.byteorder)
            unread = self.said
            while unread > 0 and (queued := queued - len(line(unread - 1) + "\r\n")) >= 0:
                unread -= 1
            self.first_unread_at_kill = unread
            self.unwritten.update(range(bisect_right(self.taken_at, killed_at - UNWRITTEN_SECONDS), unread))

    def was_cut_off(self, number: int) -> bool:
        return number in self.cut_off

    def may_be_unlogged(self, number: int) -> bool:
        return number in self.cut_off or number in self.unwritten

    def say_line(self) -> None:
        rest = line(self.said).encode() + b"\r\n"
        while rest:
            if not select.select([], [self.cable.device], [], 30)[1]:
                raise TimeoutError(f"nobody has read {self.port} for 30 s")
            with contextlib.suppress(BlockingIOError):
                rest = rest[os.write(self.cable.device, rest) :]
        self.said += 1

    def talk(self, chance: random.Random, stopping: threading.Event) -> None:
        while not stopping.is_set():
            end = time.monotonic() + chance.uniform(0, 0.1)
            while len(self.taken_at) < self.said and time.monotonic() < end:
                time.sleep(LOOK_SECONDS)
                with self.lock:
                    self.look()
            time.sleep(max(0, end - time.monotonic()))
            with self.lock:
                for _ in range(chance.choice([1, 1, 2, 5, 40])):
                    self.say_line()
                with contextlib.suppress(BlockingIOError):
                    self.received += os.read(self.cable.device, 4096)
