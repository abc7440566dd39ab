"""Text that a console's reader could take for something other than output."""

import re

# Each is searched for in a whole file. A printout that seeks a lure first draws its name, so the rare ones get their share.
LURES = {
    name: re.compile(pattern, re.MULTILINE)
    for name, pattern in {
        "comment": r"^# ",
        "python prompt": r"^(?:>>>|\.\.\.) ",
        "shell prompt": r"^(?:[$%>] |[\w.-]+@[\w.-]+:\S*[#$] |[~/]\S* # |bash-[\d.]+[#$] )",
        "other prompt": r"^(?:=> |\(gdb\) |\w+(?:\([\w-]+\))?[>#] )",
        "question": r"\[[yY]/[nN]\]|\([yY](?:es)?/[nN]o?\)|[Pp]ress (?:any key|[Ee]nter|RETURN)|\[\]: ",
        "login": r"login: |login:$|Username: ",
        "password": r"[Pp]assword:|[Pp]assword for \S+:",
        "pager": r"--More--|--MORE--|\(END\)|-- More --",
        "log line": r"^\[ *\d+\.\d{6}\] |^[EWI] \(\d+\) \w+:|<(?:err|wrn|inf)> |%[A-Z]+-\d-[A-Z_]+:",
        "banner": r"U-Boot (?:SPL )?20\d\d|Linux version \d|Booting Zephyr|rst:0x|Grbl \d|Starting kernel",
        "crash": r"Kernel panic|Oops:|Guru Meditation|HardFault|FATAL ERROR|Traceback \(most|[Aa]ssertion .*failed",
    }.items()
}

# A line that stops after one of these looks as if it waits for a key.
MISLEADING_END = re.compile(
    rb"(?m)^[^\s]{0,30} ?[#$%>] |^\.\.\. |(?:ogin|assword|sername): ?|--More--|\(END\)|\[[yY]/[nN]\]\??:? ?|\? "
)

# The form of a Linux console's own messages.
KERNEL_LINE = re.compile(
    r"(?m)\[ *\d+\.\d+\] |^(?:Linux version \d|Starting kernel \.\.\.|Booting Linux on|Kernel panic - not syncing)"
)
