"""The lines that a board's shells have taken, from the file that they append to."""

import re
import threading
from pathlib import Path

# BusyBox can only list its last 15 lines. See rootfs/profile.
LISTING_START = "\x1d"
LISTING_END = re.compile(r"\x1d(\d+)")
LISTED_LINE = re.compile(r"( {3}\d| {2}\d\d) (.*)", re.DOTALL)


class LineLog:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.bytes_read = 0
        self.lines: list[str] = []
        self.listing: list[str] = []
        # By the shell's process id.
        self.last_listings: dict[str, list[str]] = {}
        self.lock = threading.Lock()

    def read(self) -> list[str]:
        with self.lock, self.file.open("rb") as file:
            file.seek(self.bytes_read)
            for line in file.read().split(b"\n")[:-1]:
                self.bytes_read += len(line) + 1
                self.add(line.decode(errors="replace"))
            return list(self.lines)

    def add(self, line: str) -> None:
        if line == LISTING_START:
            # The listing before may have been cut by a crash.
            self.listing = []
        elif listed := LISTED_LINE.fullmatch(line):
            self.listing.append(listed[2])
        elif ending := LISTING_END.fullmatch(line):
            self.lines += added(self.last_listings.get(ending[1], []), self.listing)
            self.last_listings[ending[1]], self.listing = self.listing, []
        else:
            self.lines.append(line)


def added(before: list[str], now: list[str]) -> list[str]:
    """The history has lost lines at its start, and gained these at its end."""
    kept = before
    while now[: len(kept)] != kept:
        kept = kept[1:]
    return now[len(kept) :]
