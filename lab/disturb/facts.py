"""What happened at the device's end of the cable. Each `at` is a place in all that the device has printed."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

REPLY = re.compile(r"\x1b\[[0-?]*[@-~]")


@dataclass(frozen=True)
class Enter:
    # What was typed before it, with only the plainest editing applied. It serves to find a line's Enter.
    text: str
    at: int
    last_key_at: int
    # How many keys the device had received, with this one.
    keys: int


@dataclass(frozen=True)
class Prompt:
    at: int
    exit_code: int


@dataclass(frozen=True)
class Noise:
    """Printed by something other than the command."""

    source: Literal["kernel", "daemon"]
    data: bytes
    at: int


@dataclass(frozen=True)
class Restart:
    is_crash: bool
    at: int


@dataclass(frozen=True)
class Damage:
    is_to_device: bool
    # Towards the device this is a place in all that it has received.
    at: int
    byte: bytes
    became: bytes
    # A new line ending, or a change at the very end of a line: no check of the echo comes in time.
    may_run_a_line: bool = False


class Facts:
    def __init__(self) -> None:
        self.began = self.last_traffic = time.monotonic()
        self.printed = bytearray()
        self.received = bytearray()
        self.keys_at: list[int] = []
        self.enters: list[Enter] = []
        self.prompts: list[Prompt] = []
        # Where a shell has said that it begins to run a line. Only fish does.
        self.starts: list[int] = []
        self.noises: list[Noise] = []
        self.restarts: list[Restart] = []
        self.damages: list[Damage] = []
        # The tags that rootfs/announce has printed.
        self.announced: set[str] = set()
        self.trace: list[str] = []
        self.typed = bytearray()
        self.persons_keys = ""
        self.last_key_at = 0

    def note(self, who: str, what: object) -> None:
        self.trace.append(f"{time.monotonic() - self.began:8.3f} {who:9} {what}")

    def print(self, data: bytes) -> None:
        self.note("printed", data)
        self.last_traffic = time.monotonic()
        self.printed += data

    def receive(self, data: bytes) -> None:
        self.note("received", data)
        self.last_traffic = time.monotonic()
        self.received += data
        at = len(self.printed)
        for byte in data:
            self.keys_at.append(at)
            if byte in b"\r\n":
                self.enters.append(
                    Enter(REPLY.sub("", self.typed.decode(errors="replace")), at, self.last_key_at, len(self.keys_at))
                )
            if byte in b"\r\n\x03\x15":
                self.typed.clear()
            elif byte in b"\b\x7f":
                del self.typed[-1:]
            elif byte == 0x09:
                # In place of the space behind a whole word, it completes to that space.
                self.typed.append(0x20)
            elif byte >= 0x20 or byte == 0x1B:
                self.typed.append(byte)
            self.last_key_at = at

    def enters_from(self, damage: Damage) -> list[Enter]:
        """The first of these ended the line that a damaged key belongs to."""
        return [enter for enter in self.enters if enter.keys > damage.at]


def wait_until(test: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not test():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
