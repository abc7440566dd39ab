"""The consoles that print, and how an agent connects to each."""

from dataclasses import dataclass

from rig.consoles import CONSOLES
from rig.consoles.console import Console

SHELLS = ["dash", "ash", "bash", "zsh"]
# The command that prints a file and a newline, and what the REPL then adds.
REPLS = {
    "python3.13": ("print(open('{}').read())", ""),
    "micropython": ("print(open('{}').read())", ""),
    "node": ("console.log(fs.readFileSync('{}', 'utf8'))", "\nundefined"),
    "lua": ("print(io.open('{}'):read('a'))", ""),
    "sqlite3": ("select readfile('{}');", ""),
}


@dataclass(frozen=True)
class Printer:
    console: Console
    device: str
    command: str = "cat {}"
    adds: str = ""
    refuses_mark: bool = False

    @property
    def name(self) -> str:
        profile = "auto" if self.device == "auto" else "profile"
        return f"{self.console.name}-{profile}{'-unmarked' if self.refuses_mark else ''}"

    @property
    def is_shell(self) -> bool:
        return self.console.name in SHELLS

    @property
    def is_marked(self) -> bool:
        return self.is_shell and not self.refuses_mark

    def connect_arguments(self) -> dict[str, object]:
        return {"device": self.device, **({"mark": False} if self.refuses_mark else {})}


PRINTERS = [
    *(
        Printer(CONSOLES[name], device, refuses_mark=refuses_mark)
        for name in SHELLS
        for refuses_mark in [False, True]
        for device in ["auto", "shell"]
    ),
    *(
        Printer(CONSOLES[name], device, command, adds)
        for name, (command, adds) in REPLS.items()
        for device in ["auto", CONSOLES[name].profile]
        if device
    ),
]
