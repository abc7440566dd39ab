"""The real binary, with a home folder and a hub of its own."""

import os
import subprocess
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from mcp import StdioServerParameters

from rig.agent import Agent, connect

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("UARTIST_BIN", str(ROOT / "target/release/uartist"))


class Uartist:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.home = folder / "home"
        self.env = {**os.environ, "UARTIST_HOME": str(self.home)}

    def agent(self, **options: Any) -> AbstractContextManager[Agent]:
        return connect(StdioServerParameters(command=BINARY, args=["mcp"], env=self.env, cwd=self.folder), **options)

    def configure(self, text: str) -> None:
        self.home.mkdir(mode=0o700, exist_ok=True)
        (self.home / "config.toml").write_text(text)

    def cli(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [BINARY, *arguments], env=self.env, cwd=self.folder, capture_output=True, text=True, check=False
        )

    def stop(self) -> None:
        self.cli("stop").check_returncode()
        errors = self.home / "hub.err"
        assert not errors.exists() or errors.read_text() == "", errors.read_text()
