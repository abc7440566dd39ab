"""How a console is described, started and brought to its prompt."""

import os
import select
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from rig.cable import Cable, cable_to_program

START_SECONDS = 180
SILENCE_SECONDS = 0.2


@dataclass(frozen=True)
class Console:
    name: str
    # For sh, in the console's folder, which is also its home.
    script: str
    # Text of its first prompt, which nothing before it holds.
    prompt: str
    # The profile of its family, if uartist has one.
    profile: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    # What it prints on its way to the prompt, and the keys that it then waits for.
    dialogue: dict[bytes, bytes] = field(default_factory=dict)
    # Rows and columns. agetty sets these, and BusyBox's getty leaves both at 0.
    size: tuple[int, int] = (24, 80)


@contextmanager
def start(console: Console, folder: Path, link: Path, usb: bool = False) -> Iterator[Cable]:
    """The console is off until `switch_on`, so that a host can connect in time for its greeting."""
    for name, text in console.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "TERM": "vt100", "LANG": "C.UTF-8", **console.env}
    command = ["/bin/sh", "-ec", f"read -r switch\n{console.script}"]
    with cable_to_program(command, link, folder, env, console.size, usb) as cable:
        yield cable


def press(cable: Cable, keys: bytes) -> None:
    """At the device's end, where the cable doesn't count them."""
    os.write(cable.to_device.sink, keys)


def switch_on(console: Console, cable: Cable) -> None:
    """Returns at the first prompt. It listens on the cable, so the port's reader still gets the greeting."""
    press(cable, b"\n")
    deadline = time.monotonic() + START_SECONDS
    printed, dialogue = cable.to_host.carried, dict(console.dialogue)
    while console.prompt.encode() not in printed:
        assert time.monotonic() < deadline, f"{console.name} shows no prompt after {bytes(printed[-500:])!r}"
        for text in [text for text in dialogue if text in printed]:
            press(cable, dialogue.pop(text))
        time.sleep(0.02)


def drain(cable: Cable) -> None:
    """Drops what waits at the port, as a wire does while nobody listens."""
    port = os.open(cable.port, os.O_RDONLY | os.O_NOCTTY)
    try:
        while select.select([port], [], [], SILENCE_SECONDS)[0]:
            os.read(port, 1 << 16)
    finally:
        os.close(port)
