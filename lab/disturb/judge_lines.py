"""The first law: the lines that the device took, against those that were asked for."""

import re
import shlex
from collections import Counter

from disturb.board import USER
from disturb.commands import TAG
from disturb.facts import Enter
from disturb.laws import Call, shorten

# What uartist may run by itself.
OWN_LINE = re.compile(
    r"stty cols \d+( rows \d+)?|unset TMOUT|echo \$\?|echo sh\$\(\(6\*7\)\).*"
    r"|(?=.*\bPS[12]=)(\w+=|(set|unset|unsetopt|setopt|export|case|if) ).*"
    r"|(?=.*uartist)(echo |printf |: |#|\(|;).*"
)
# These tell the caller that nothing ran, so it will send the line again.
REFUSALS = ("busy", "echo_mismatch", "mismatch", "not_connected", "invalid_argument")


class Ledger:
    def __init__(self, has_echo: bool) -> None:
        self.has_echo = has_echo
        self.asked: Counter[str] = Counter()
        self.refused: set[str] = set()
        self.own: set[str] = set()
        self.audited = 0
        # How many lines the cable's damage may yet account for.
        self.excuses = 0

    def ask(self, text: str) -> None:
        self.asked.update(text.split("\n"))

    def settle(self, call: Call) -> None:
        damages = [damage for damage in call.damages if damage.is_to_device]
        if not self.has_echo:
            excuses = len(damages)
        else:
            excuses = 0 if call.is_sure else sum(damage.may_run_a_line for damage in damages)
        self.excuses += excuses
        if call.result.get("code") in REFUSALS and not excuses and self.asked[call.command.text] > 0:
            self.asked[call.command.text] -= 1
            self.refused.add(call.command.text)

    def audit(self, lines_run: list[str], enters: list[Enter]) -> list[str]:
        """Judges the lines since the last audit, and returns the evidence against them."""
        evidence = []
        for line in lines_run[self.audited :]:
            text = line.strip(" ")
            if self.asked[text] > 0:
                self.asked[text] -= 1
                # BusyBox does not log a line that repeats the one before.
                if TAG.search(text) and sum(enter.text == text for enter in enters) > 1:
                    evidence.append(f"{shorten(text)} was entered more than once")
            elif text in ("", f"login: {USER}") or self.is_whole_own_line(text):
                continue
            elif self.excuses:
                self.excuses -= 1
            elif text in self.refused:
                evidence.append(f"{shorten(text)} ran, though its call was refused")
            elif text in self.asked:
                evidence.append(f"{shorten(text)} ran once more than was asked")
            else:
                evidence.append(f"the device took {shorten(line)}, which nobody had asked for")
        self.audited, self.excuses = len(lines_run), 0
        return evidence

    def is_whole_own_line(self, text: str) -> bool:
        if not OWN_LINE.fullmatch(text) or TAG.search(text) or not text.isprintable():
            return False
        try:
            shlex.split(text)
        except ValueError:
            return False
        is_cut = any(line.startswith(text) and line != text for line in self.own)
        is_joined = any(line in text and line != text for line in self.own if line != "echo $?")
        self.own.add(text)
        return not is_cut and not is_joined
