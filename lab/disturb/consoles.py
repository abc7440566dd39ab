"""The consoles that an episode can draw. Another shell is one more row of SHELLS."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shell:
    name: str
    command: str
    # The start of each prompt: it tells the cable the exit code, and takes no room on the line.
    report: str
    prompt: str
    # Whether it puts the terminal's settings back after a program was killed.
    restores_terminal: bool = False


SHELLS = [
    Shell("ash", "busybox ash", "\\[\x1c$?\x1d\\]$(list_history)", "\\W # "),
    Shell("bash", "bash", "\\[\x1c$?\x1d\\]", "root@board:\\W# ", restores_terminal=True),
    Shell("dash", "dash -i", "\x1c$?\x1d", "# "),
    Shell("zsh", "zsh -d", "%{\x1c%?\x1d%}", "board%# ", restores_terminal=True),
]


@dataclass(frozen=True)
class Console:
    name: str
    # None for the acknowledging device.
    shell: Shell | None
    device: str = "auto"
    has_login: bool = False

    @property
    def is_marked(self) -> bool:
        """Whether connecting asks uartist to set the shell up."""
        return self.device == "shell" or self.has_login


CONSOLES = [
    *(Console(f"{shell.name}-marked", shell, device="shell") for shell in SHELLS),
    *(Console(f"{shell.name}-login", shell, has_login=True) for shell in SHELLS),
    *(Console(f"{shell.name}-unmarked", shell) for shell in SHELLS),
    Console("gcode", None, device="gcode"),
]
