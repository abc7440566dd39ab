"""The first law: what the shell and its programs took, against what was asked for."""

import re
import shlex
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from disturb.board import USER
from disturb.commands import CODE_QUERIES, TAG
from disturb.consoles import Shell
from disturb.facts import Damage, Facts
from disturb.laws import Call, shorten
from disturb.screen import legible

# What uartist may run by itself. The last is the probe of the first release.
OWN_LINE = re.compile(r".*(_un|\b_ut\b).*|unset TMOUT|echo \$(\?|status)|echo sh\$\(\(6\*7\)\).*")
# What differs each time that one of those is sent.
NONCE = re.compile(r"(?<=_un[= ])\d+")
# Each line of a transfer is a subshell that names the file, and data that is text is spelled as comments.
TRANSFER_LINE = re.compile(r"\([ -~]*'file-\d+'[ -~]*\)( 2>/dev/null)?|#[\w+/=.]*")
# The end of an answer to a query, which an editor takes for text if the cable has held it up.
REPLY_END = re.compile(r"\[?[0-9;]*R")
# How rootfs/getty logs what it was given.
LOGIN_FIELD = re.compile(r"^(login|password): ")
# These tell the caller that nothing ran, so it will send the line again.
REFUSALS = ("busy", "echo_mismatch", "mismatch", "not_connected", "invalid_argument")


@dataclass(frozen=True)
class Excuse:
    """A line as the cable's damage left it."""

    text: str
    # Whether a check of the echo could not have kept it from running.
    is_unpreventable: bool

    def covers(self, line: str) -> bool:
        # A password has no echo to check.
        is_fair = self.is_unpreventable or line.startswith("password: ")
        return is_fair and legible(LOGIN_FIELD.sub("", line)) == legible(self.text)


class Ledger:
    def __init__(self, shell: Shell | None) -> None:
        self.has_echo = shell is not None
        self.asked: Counter[str] = Counter()
        # Only a program may take these.
        self.answers: Counter[str] = Counter()
        self.refused: set[str] = set()
        self.own: set[str] = set()
        self.was_cancelled = False
        # Whether one was asked for since the last audit.
        self.has_transfer = False
        # Damage during a call that claimed that all went well, and during one whose echo the cable held back.
        self.denied: set[Damage] = set()
        self.unechoed: set[Damage] = set()
        self.lines_audited = self.damages_audited = 0
        self.keys_audited: Counter[str] = Counter()

    def ask(self, text: str, is_answer: bool = False) -> None:
        (self.answers if is_answer else self.asked).update(text.split("\n"))

    def withdraw(self, text: str) -> None:
        for counter in (self.asked, self.answers):
            if counter[text] > 0:
                counter[text] -= 1
                self.refused.add(text)

    def settle(self, call: Call) -> None:
        # A cancelled call returns while its keys are still on the cable, so the damage may be to those.
        if call.is_sure and not self.was_cancelled:
            self.denied.update(call.damages)
        if call.was_stalled:
            self.unechoed.update(call.damages)
        self.was_cancelled = call.result.get("code") == "cancelled"
        if call.result.get("code") in REFUSALS:
            self.withdraw(call.command.text)

    def excuses(self, facts: Facts) -> list[Excuse]:
        found = []
        for damage in facts.damages[self.damages_audited :]:
            if damage.is_to_device:
                is_unpreventable = not self.has_echo or (damage.may_run_a_line and damage not in self.denied)
                # A line ending makes two lines of one, if the cable also holds back the echo that would show it.
                enters = facts.enters_from(damage)[: 2 if damage in self.unechoed else 1]
                found += [Excuse(enter.text, is_unpreventable) for enter in enters]
        return found

    def audit(self, lines_run: list[str], keys_taken: dict[str, str], facts: Facts) -> list[str]:
        """Judges what the shell and its programs have taken since the last audit, and returns the evidence against it."""
        excuses = self.excuses(facts)
        evidence = []
        for program, keys in keys_taken.items():
            # A program that takes single keys leaves a last line with no end.
            *lines, rest = keys[self.keys_audited[program] :].split("\n")
            evidence += [self.judge_keys(program, line, excuses) for line in [*lines, *filter(None, [rest])]]
            self.keys_audited[program] = len(keys)
        evidence += [self.judge_line(line, excuses, facts) for line in lines_run[self.lines_audited :]]
        self.lines_audited, self.damages_audited = len(lines_run), len(facts.damages)
        self.has_transfer = False
        # Few shells log a blank line, so a person's bare Enter would stay on the books.
        del self.asked[""]
        return list(filter(None, evidence))

    def judge_keys(self, program: str, line: str, excuses: list[Excuse]) -> str | None:
        """To a program a space or a blank line is input like any other."""
        for counter in (self.answers, self.asked):
            if counter[line] > 0:
                counter[line] -= 1
                return None
        if use_excuse(excuses, line):
            return None
        reason = "though its call was refused" if line in self.refused else "which nobody had asked for"
        return f"the program `{program}` took {shorten(line) if line else 'an Enter'}, {reason}"

    def judge_line(self, line: str, excuses: list[Excuse], facts: Facts) -> str | None:
        text = line.strip(" ")
        # No echo check guards a person's keys, which follow that text.
        end = REPLY_END.match(text)
        if end and self.asked[text[end.end() :]] > 0 and text[end.end() :] in facts.persons_keys:
            text = text[end.end() :]
        if not text or text == f"login: {USER}":
            return None
        if self.asked[text] > 0:
            self.asked[text] -= 1
            # BusyBox does not log a line that repeats the one before.
            repeats = sum(enter.text == text for enter in facts.enters) - 1
            if TAG.search(text) and repeats > sum(excuse.covers(text) for excuse in excuses):
                return f"{shorten(text)} was entered more than once"
            return None
        if self.has_transfer and TRANSFER_LINE.fullmatch(text) and not TAG.search(text):
            return None
        # In this order, so that a line that the cable has cut is no model for our whole one.
        if use_excuse(excuses, line) or self.is_whole_own_line(text):
            return None
        if text in self.refused:
            return f"{shorten(text)} ran, though its call was refused"
        if text in self.asked:
            return f"{shorten(text)} ran once more than was asked"
        return f"the device took {shorten(line)}, which nobody had asked for"

    def is_whole_own_line(self, text: str) -> bool:
        if LOGIN_FIELD.match(text) or not OWN_LINE.fullmatch(text):
            return False
        if TAG.search(text) or not text.isprintable() or has_open_quote(text):
            return False
        text = NONCE.sub("0", text)
        others = self.own - {text}
        self.own.add(text)
        is_cut = any(other.startswith(text) and is_torn_from(text, other) for other in others)
        return not is_cut and not any(is_torn_from(other, text) for other in others - set(CODE_QUERIES))


def is_torn_from(part: str, whole: str) -> bool:
    """Whether it is in there, other than as a whole statement."""
    before, found, after = whole.partition(part)
    return bool(found) and not (before[-2:] in ("", "; ", "{ ", "& ") and after[:2] in ("", "; ", " &"))


def has_open_quote(text: str) -> bool:
    # In fish a backslash escapes between single quotes too.
    for spelling in (text, re.sub(r"\\.", "", text)):
        with suppress(ValueError):
            shlex.split(spelling)
            return False
    return True


def use_excuse(excuses: list[Excuse], line: str) -> bool:
    excuse = next((excuse for excuse in excuses if excuse.covers(line)), None)
    if excuse:
        excuses.remove(excuse)
    return excuse is not None
