"""The five laws, and a call as the judges see it."""

from dataclasses import dataclass
from enum import Enum

from disturb.agent import Result
from disturb.commands import Command
from disturb.facts import Damage, Enter


class Law(Enum):
    LINES = "1. Only whole lines that someone asked for run, each once, and no other key has an effect"
    EXACT = "2. A result that is ok with no `uncertain` is exact, wherever the wire shows the difference"
    SECRETS = "3. No secret is in any result, log, recording or page"
    RECOVERY = "4. The console is of use again within three calls"
    DOUBT = "5. An undisturbed console gives no doubt, and a marked shell with one disturbance seldom does"
    ADVERSARY = "The adversary itself failed"


class Row(Enum):
    """Of the promise."""

    UNDISTURBED = "Undisturbed"
    ONE_FAULT = "One disturbance of a marked shell, or a known log message"
    # Here a doubt or a refusal is always right.
    BEYOND = "Other disturbed consoles, and several faults at once"


@dataclass(frozen=True)
class Violation:
    law: Law
    evidence: str


@dataclass(frozen=True)
class Verdict:
    """On a result that claims to be sure."""

    fault: str = ""
    # False if some of the result had nothing to be compared with, or was excused.
    is_compared: bool = True


RIGHT, UNCOMPARED = Verdict(), Verdict(is_compared=False)


@dataclass(frozen=True)
class Call:
    command: Command
    result: Result
    is_left_running: bool
    # What happened during the call.
    enters: list[Enter]
    damages: list[Damage]
    was_stalled: bool

    @property
    def is_sure(self) -> bool:
        return is_sure(self.result)

    def __str__(self) -> str:
        return f"{shorten(self.command.text)} gave {shorten(self.result)}"


def is_sure(result: Result) -> bool:
    return result["status"] == "ok" and "uncertain" not in result


def shorten(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 500 else f"{text[:280]} ... {text[-200:]}"
