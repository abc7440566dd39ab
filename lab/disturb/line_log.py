"""The lines that a board's shells have taken, from the file that they append to."""

import re
import threading
from pathlib import Path

# BusyBox can only list its whole history, numbered, after a line that names the shell. See rootfs/profile.
LISTING = re.compile(r"\x1d(\d+)")
LISTED_LINE = re.compile(r"( {3}\d| {2}\d\d| \d{3}) (.*)", re.DOTALL)


class LineLog:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.bytes_read = 0
        self.lines: list[str] = []
        self.listing_shell = ""
        self.listed: set[tuple[str, str]] = set()
        self.lock = threading.Lock()

    def read(self) -> list[str]:
        with self.lock, self.file.open("rb") as file:
            file.seek(self.bytes_read)
            for line in file.read().split(b"\n")[:-1]:
                self.bytes_read += len(line) + 1
                self.add(line.decode(errors="replace"))
            return list(self.lines)

    def add(self, line: str) -> None:
        if listing := LISTING.fullmatch(line):
            self.listing_shell = listing[1]
        elif self.listing_shell and (listed := LISTED_LINE.fullmatch(line)):
            if (self.listing_shell, listed[1]) not in self.listed:
                self.listed.add((self.listing_shell, listed[1]))
                self.lines.append(listed[2])
        else:
            self.lines.append(line)
