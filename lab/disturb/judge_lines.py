"""The first law: the lines that the device took, against those that were asked for."""

import re
import shlex
from collections import Counter

from disturb.board import USER
from disturb.commands import TAG
from disturb.consoles import Shell
from disturb.facts import Damage, Facts
from disturb.laws import Call, shorten

SYNC_LINE = r"\(s=\$\?; echo uartist''-\d{6}; exit \$s\)"
# What uartist may run by itself.
OWN_LINE = re.compile(
    r"stty cols '?\d+'?( rows '?\d+'?)?|unset TMOUT|_un=\d+|echo \$\?|echo sh\$\(\(6\*7\)\).*"
    r"|(?=.*\bPS[12]=)(\{ )?(\w+=|(set|unset|unsetopt|setopt|export|case|if) ).*"
    f"|{SYNC_LINE}"
)
# The end of an answer to a query, which an editor takes for text if the cable has held it up.
REPLY_END = re.compile(r"\[?[0-9;]*R")
CODE_QUERIES = ("echo $?", "echo $status")
# These tell the caller that nothing ran, so it will send the line again.
REFUSALS = ("busy", "echo_mismatch", "mismatch", "not_connected", "invalid_argument")


def is_harmless_name(text: str, facts: Facts) -> bool:
    # After a restart out of sight, a login echoes as a busy shell does, where a bare Enter might say yes.
    return text == f"login: {USER}" or bool(facts.restarts and re.fullmatch(f"login: {SYNC_LINE}", text))


class Ledger:
    def __init__(self, shell: Shell | None) -> None:
        self.has_echo = shell is not None
        self.more_own_lines = shell.syntax.own_lines if shell else None
        self.asked: Counter[str] = Counter()
        self.refused: set[str] = set()
        self.own: set[str] = set()
        self.audited = 0
        self.was_cancelled = False
        # How many lines the cable's damage may yet account for.
        self.excuses = 0
        self.damages_seen: set[Damage] = set()

    def ask(self, text: str) -> None:
        self.asked.update(text.split("\n"))

    def settle(self, call: Call) -> None:
        # A cancelled call returns while its keys are still on the cable, so the damage may be to those.
        excuses = self.excuse(call.damages, call.is_sure and not self.was_cancelled, is_unechoed=call.was_stalled)
        self.was_cancelled = call.result.get("code") == "cancelled"
        if call.result.get("code") in REFUSALS and not excuses and self.asked[call.command.text] > 0:
            self.asked[call.command.text] -= 1
            self.refused.add(call.command.text)

    def excuse(self, damages: list[Damage], is_denied: bool, is_unechoed: bool = False) -> int:
        """With an echo, only what can't be prevented is excused, and only if no result claims that all went well."""
        self.damages_seen.update(damages)
        sent = [damage for damage in damages if damage.is_to_device]
        excuses = sum(not self.has_echo or (damage.may_run_a_line and not is_denied) for damage in sent)
        # A line ending makes two lines of one, if the cable also holds back the echo that would show it.
        self.excuses += excuses * (2 if is_unechoed else 1)
        return excuses

    def audit(self, lines_run: list[str], facts: Facts) -> list[str]:
        """Judges the lines since the last audit, and returns the evidence against them."""
        # The hub may go on typing for a moment after a call was cancelled or its agent was killed.
        self.excuse([damage for damage in facts.damages if damage not in self.damages_seen], is_denied=False)
        evidence = []
        for line in lines_run[self.audited :]:
            text = line.strip(" ")
            # No echo check guards a person's keys, which follow that text.
            end = REPLY_END.match(text)
            if end and self.asked[text[end.end() :]] > 0 and text[end.end() :] in facts.persons_keys:
                text = text[end.end() :]
            if self.asked[text] > 0:
                self.asked[text] -= 1
                # BusyBox does not log a line that repeats the one before.
                if TAG.search(text) and sum(enter.text == text for enter in facts.enters) > 1 + self.excuses:
                    evidence.append(f"{shorten(text)} was entered more than once")
            elif not text or is_harmless_name(text, facts) or self.is_whole_own_line(text):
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
        is_fish = bool(self.more_own_lines and re.fullmatch(self.more_own_lines, text))
        if not (is_fish or OWN_LINE.fullmatch(text)) or TAG.search(text) or not text.isprintable():
            return False
        try:
            # In fish a backslash escapes between single quotes too.
            shlex.split(re.sub(r"\\.", "", text) if is_fish else text)
        except ValueError:
            return False
        is_cut = any(line.startswith(text) and line != text for line in self.own)
        is_joined = any(line in text and line != text for line in self.own if line not in CODE_QUERIES)
        # A line that the cable may have cut is no model for the whole one.
        if not self.excuses:
            self.own.add(text)
        return not is_cut and not is_joined
