"""What a real server needs to run on a pseudo-terminal and on loopback alone. The C files say more."""

import subprocess
from pathlib import Path

SOURCES = [Path(__file__).with_name(name) for name in ["modem_lines.c", "loopback_only.c"]]


class Shims:
    """They apply to a program that is started with `env`."""

    def __init__(self, folder: Path) -> None:
        self.lines_log, library = folder / "lines.log", folder / "shims.so"
        self.lines_log.touch()
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, *SOURCES], check=True)
        self.env = {"LD_PRELOAD": str(library), "LINES_LOG": str(self.lines_log)}

    def line_changes(self) -> list[str]:
        return self.lines_log.read_text().splitlines()

    def forget_line_changes(self) -> None:
        self.lines_log.write_text("")
