"""Unix shells, with their own line editors and with the prompts that people give them."""

from rig.consoles.console import Console
from rig.images import CACHE

# fish builds completions from the manual pages, in the background, unless it finds their folder.
FISH_FILES = {".local/share/fish/generated_completions/none": "", ".cache/fish/generated_completions/none": ""}
XTERM = {"TERM": "xterm-256color"}
BASH_TWO_LINES = r"PS1='\[\e[32m\]┌──(\[\e[1;34m\]lab@board\[\e[0;32m\])-[\W]\n└─\[\e[0m\]# '"
ZSH_TWO_LINES = r"PROMPT=$'%F{green}┌──(%B%F{blue}lab@board%b%F{green})-[%1~]\n└─%f# ' RPROMPT='%(?..%? )[%*]'"

SHELLS = [
    Console("ash", r"PS1='\w # ' exec busybox ash -i", "# ", "shell", size=(0, 0)),
    Console("ash-two-lines", "exec busybox ash -i", "[lab ", "shell", {"ENV": "rc"}, {"rc": r"PS1='[lab \W]\n# '"}),
    Console("bash", "exec bash --norc -i", "bash-", "shell"),
    Console("bash-two-lines", "exec bash --rcfile rc -i", "└─", "shell", XTERM, {"rc": BASH_TWO_LINES}),
    # With no way to move up, readline scrolls a long line sideways.
    Console("bash-dumb", "exec bash --norc -i", "bash-", "shell", {"TERM": "dumb", "LANG": "C"}),
    Console("dash", "PS1='# ' exec dash -i", "# ", "shell"),
    Console("zsh", "PS1='board%# ' exec zsh -f -i", "board", "shell"),
    Console("zsh-two-lines", "exec zsh -d -i", "└─", "shell", XTERM, {".zshrc": ZSH_TWO_LINES}),
    Console("fish3", "exec fish -i", "@", "shell", XTERM, FISH_FILES),
    # On the terminal that getty names, it prints terminfo's delays, such as $<3>, as text.
    Console("fish3-vt100", "exec fish -i", "@", "shell", files=FISH_FILES),
    Console("fish4", f"exec '{CACHE}/fish/bin/fish' -i", "@", "shell", XTERM, FISH_FILES),
    Console("mksh", "PS1='$PWD # ' exec mksh -i", "# ", "shell"),
    Console("ksh93", "PS1='$ ' exec ksh93 -i -o emacs", "$ ", "shell"),
    Console("yash", "exec yash -i", "@", "shell"),
    Console("tcsh", "exec tcsh -i", "board", "shell", files={".tcshrc": "set prompt='board:%c%# '\n"}),
]
