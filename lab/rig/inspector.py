"""A root shell on the Debian board's second UART, which shows what happened there without asking uartist."""

import itertools
import re
import select
import socket
import time
from pathlib import Path

from rig.waiting import eventually

PATIENCE = 120


class Inspector:
    def __init__(self, path: Path) -> None:
        self.numbers = itertools.count()
        self.uart = socket.socket(socket.AF_UNIX)
        eventually(lambda: self.uart.connect_ex(str(path)) == 0)

    def attempt(self, command: str, seconds: float) -> tuple[str, int] | None:
        """The output and the exit code, unless the shell is not there to give them in time."""
        number, deadline, received = next(self.numbers), time.monotonic() + seconds, b""
        answer = re.compile(rb"<%d>\r\n(.*)</%d (\d+)>" % (number, number), re.DOTALL)
        # The backslashes keep the echo from passing for the answer, and the pipe keeps pagers and colours away.
        self.uart.sendall(f"echo \\<{number}\\>; ({command}) 2>&1 | cat; echo \\</{number} $PIPESTATUS\\>\n".encode())
        while not (match := answer.search(received)):
            if not select.select([self.uart], [], [], max(0, deadline - time.monotonic()))[0]:
                # A boot may have cut the line, and left the shell waiting for the rest of it.
                self.uart.sendall(b"\x03\n")
                return None
            chunk = self.uart.recv(1 << 16)
            assert chunk, "the board has been switched off"
            received += chunk
        return match[1].decode().replace("\r\n", "\n").rstrip("\n"), int(match[2])

    def run(self, command: str) -> str:
        answer = self.attempt(command, PATIENCE)
        assert answer and answer[1] == 0, f"{command}: {answer}"
        return answer[0]

    def boot_id(self) -> str | None:
        """None while the board is restarting."""
        answer = self.attempt("cat /proc/sys/kernel/random/boot_id", 3)
        return answer[0] if answer and re.fullmatch("[-0-9a-f]{36}", answer[0]) else None

    def close(self) -> None:
        self.uart.close()
