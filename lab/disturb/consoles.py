"""The consoles that an episode can draw. Another shell is one more row of SHELLS."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Syntax:
    """What the scenes must word differently from one shell to another."""

    prints_prompt: tuple[str, ...]
    # Each of these is a format.
    sets_prompt: str
    reads_script: str
    ignores_ctrl_c: str


SH = Syntax(
    prints_prompt=('echo "$PS1"', "set | grep -a ^PS", 'printf \'%s\\n\' "$PS2" "$PS1"'),
    sets_prompt="PS1=${variable}",
    reads_script=". ./{file}",
    ignores_ctrl_c="(trap '' INT; sleep 2.5; code 3 {tag})",
)
FISH = Syntax(
    prints_prompt=("fish_prompt; echo", "functions fish_prompt | cat", "echo (fish_prompt)"),
    sets_prompt="function fish_prompt; printf %s ${variable}; end",
    reads_script="source ./{file}",
    ignores_ctrl_c="bash -c \"trap '' INT; sleep 2.5; echo {tag}; exit 3\"",
)


@dataclass(frozen=True)
class Shell:
    name: str
    command: str
    # The start of each prompt: it tells the cable the exit code, and takes no room on the line.
    report: str
    prompt: str
    # Whether it puts the terminal's settings back after a program was killed.
    restores_terminal: bool = False
    syntax: Syntax = SH
    term: str = "vt100"


ASH = Shell("ash", "busybox ash", "\\[\x1c$?\x1d\\]$(list_history)", "\\W # ")
BASH = Shell("bash", "bash", "\\[\x1c$?\x1d\\]", "root@board:\\W# ", restores_terminal=True)
ZSH = Shell("zsh", "zsh -d", "%{\x1c%?\x1d%}", "board%# ", restores_terminal=True)
SHELLS = [
    ASH,
    BASH,
    Shell("dash", "dash -i", "\x1c$?\x1d", "# "),
    ZSH,
    # It reports from rootfs/config.fish. On a VT100 it would print terminfo's delays as text.
    Shell("fish", "fish", "", "root@board ~# ", restores_terminal=True, syntax=FISH, term="xterm"),
]
# With a prompt of two lines.
TALL_SHELLS = [
    replace(ASH, name="ash-tall", prompt="[root@board \\W]\\n# "),
    replace(BASH, name="bash-tall", prompt="┌──(root@board)-[\\W]\\n# "),
    replace(ZSH, name="zsh-tall", prompt="+--(root@board)-[%1~]\n+-%# "),
]


@dataclass(frozen=True)
class Console:
    name: str
    # None for the acknowledging device.
    shell: Shell | None
    device: str = "auto"
    has_login: bool = False
    has_relogin: bool = False
    # Without this, a shell is connected with `mark: false`.
    is_marked: bool = True


CONSOLES = [
    *(Console(f"{shell.name}-marked", shell, device="shell") for shell in SHELLS + TALL_SHELLS),
    *(Console(f"{shell.name}-login", shell, has_login=True) for shell in SHELLS),
    *(Console(f"{shell.name}-relogin", shell, has_login=True, has_relogin=True) for shell in SHELLS),
    *(Console(f"{shell.name}-auto", shell) for shell in SHELLS + TALL_SHELLS),
    *(Console(f"{shell.name}-unmarked", shell, is_marked=False) for shell in SHELLS + TALL_SHELLS),
    Console("gcode", None, device="gcode", is_marked=False),
]
