"""A pseudo-terminal whose far end the test plays."""

import os
import pty
import select
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager

from rig.waiting import eventually


class Terminal:
    """`path` is what a server or an emulator opens as its serial port."""

    def __init__(self) -> None:
        self.far, self.near = pty.openpty()
        tty.setraw(self.near)
        self.path = os.ttyname(self.near)

    def read(self, count: int) -> bytes:
        data = b""
        while len(data) < count and select.select([self.far], [], [], 30)[0]:
            data += os.read(self.far, count - len(data))
        return data

    def write(self, data: bytes) -> None:
        assert os.write(self.far, data) == len(data)

    def await_taken(self) -> None:
        """Waits until all that was written has been read from `path`."""
        eventually(lambda: not select.select([self.near], [], [], 0)[0])

    def speed(self) -> int:
        """As one of termios's constants."""
        return int(termios.tcgetattr(self.near)[5])


@contextmanager
def terminal() -> Iterator[Terminal]:
    opened = Terminal()
    try:
        yield opened
    finally:
        os.close(opened.far)
        os.close(opened.near)
