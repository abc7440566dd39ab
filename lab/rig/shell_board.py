"""A real console behind a USB adapter, with scripts in its folder and hands at its own keyboard."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rig.agent import Agent
from rig.cable import Cable
from rig.consoles import press, start, switch_on
from rig.consoles.console import Console
from rig.waiting import eventually

PATIENCE = 20
QUIET_SECONDS = 0.3


@dataclass(frozen=True)
class ShellBoard:
    console: Console
    folder: Path
    cable: Cable

    @property
    def typed(self) -> bytes:
        """All that the host has sent."""
        return bytes(self.cable.to_device.carried)

    def connect(self, agent: Agent, **options: Any) -> Any:
        return agent.ok("serial_connect", port=self.cable.port, web_port=0, **options)

    def switch_on(self) -> None:
        switch_on(self.console, self.cable)
        self.await_quiet()

    def await_quiet(self) -> None:
        to_host = self.cable.to_host
        eventually(lambda: not to_host.queue and time.monotonic() - to_host.delivered_at > QUIET_SECONDS, PATIENCE)

    @contextmanager
    def until_shown(self, text: str) -> Iterator[None]:
        """Ends once the board has printed `text` anew, whether or not the port is open."""
        before = len(self.cable.to_host.carried)
        yield
        eventually(lambda: text.encode() in self.cable.to_host.carried[before:], PATIENCE)
        self.await_quiet()

    def run_by_hand(self, line: str, shows: str) -> None:
        with self.until_shown(shows):
            press(self.cable, f"{line}\r".encode())

    def print(self, text: str) -> None:
        """As a service does that writes to the console."""
        terminal = os.open(self.folder / "terminal", os.O_WRONLY | os.O_NOCTTY)
        with open(terminal, "w", newline="") as console, self.until_shown(text.strip().splitlines()[-1]):
            print(text, end="", file=console, flush=True)

    def read(self, name: str) -> str | None:
        file = self.folder / name
        return file.read_text() if file.exists() else None


@contextmanager
def shell_board(console: Console, parent: Path, files: dict[str, str] | None = None) -> Iterator[ShellBoard]:
    """It is off at first. The files that begin with #! can be run."""
    (folder := parent / "board").mkdir()
    for name, text in (files or {}).items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755 if text.startswith("#!") else 0o644)
    console = replace(console, script=f'ln -s "$(tty)" terminal\n{console.script}')
    with start(console, folder, parent / "port", usb=True) as cable:
        yield ShellBoard(console, folder, cable)


@contextmanager
def at_prompt(console: Console, parent: Path, files: dict[str, str] | None = None) -> Iterator[ShellBoard]:
    """Its first prompt came while the port was closed."""
    with shell_board(console, parent, files) as board:
        board.switch_on()
        yield board


def outcome(result: Any) -> tuple[str, str, int | None]:
    """Of a result that must be ok and sure."""
    assert result["status"] == "ok" and "uncertain" not in result, result
    return result["output"], result["state"], result.get("exit_code")
