"""One console prints a few files in a row, each judged."""

import json
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.client import Client
from bench.hub import Hub, private_hub
from printouts.corpus import Index, Piece, draw
from printouts.lures import KERNEL_LINE, MISLEADING_END
from printouts.printers import PRINTERS, Printer
from printouts.verdict import Verdict, difference, judge
from rig.cable import Cable
from rig.consoles import start, switch_on
from rig.packets import Stalls

PRINTOUTS_PER_SITTING = 10
TIMEOUT = 20
# Longer than any stall.
QUIET_SECONDS = 0.3
NO_FINAL_NEWLINE_SHARE = 0.1


@dataclass(frozen=True)
class Sitting:
    seed: int
    number: int
    printouts: int = PRINTOUTS_PER_SITTING

    @property
    def printer(self) -> Printer:
        return PRINTERS[self.number % len(PRINTERS)]

    def case(self, turn: int) -> str:
        return f"{self.seed}.{self.number}.{turn}"


@dataclass(frozen=True)
class Outcome:
    case: str
    printer: str
    piece: Piece
    # A saved log in the form of the device's own messages, which can't be told from live ones.
    is_own_log: bool
    verdict: Verdict
    reason: str
    difference: list[str]
    longest_stall: float
    leaves_prompt: bool


@dataclass(frozen=True)
class Bench:
    hub: Hub
    client: Client
    cable: Cable
    files: Path


def await_quiet(cable: Cable) -> None:
    deadline = time.monotonic() + TIMEOUT
    while cable.to_host.queue or time.monotonic() - cable.to_host.delivered_at < QUIET_SECONDS:
        assert time.monotonic() < deadline, "the console never fell silent"
        time.sleep(0.05)


@contextmanager
def connected(printer: Printer, sees_greeting: bool) -> Iterator[Bench]:
    with private_hub() as hub, hub.client() as client:
        (files := hub.folder / "board").mkdir()
        with start(printer.console, files, hub.folder / "port", usb=True) as cable:
            if not sees_greeting:
                switch_on(printer.console, cable)
                await_quiet(cable)
            client.ok("serial_connect", port=cable.port, web_port=0, **printer.connect_arguments())
            if sees_greeting:
                switch_on(printer.console, cable)
                await_quiet(cable)
            yield Bench(hub, client, cable, files)


def print_one(bench: Bench, printer: Printer, case: str, index: Index) -> Outcome:
    dice, to_host = random.Random(case), bench.cable.to_host
    piece, name = draw(index, dice), f"file{case.rpartition('.')[2]}"
    lacks_newline = dice.random() < NO_FINAL_NEWLINE_SHARE and piece.text.rpartition("\n")[2].strip()
    (bench.files / name).write_text(piece.text + ("\n" if printer.is_shell and not lacks_newline else ""))
    to_host.packets, to_host.longest_stall = Stalls(case, MISLEADING_END), 0
    bench.client.start("serial_send", command=printer.command.format(name), timeout=TIMEOUT)
    result = json.loads(bench.client.response()["content"][0]["text"])
    printed = piece.text + printer.adds
    verdict, reason = judge(printed, result, printer.is_marked)
    return Outcome(
        case,
        printer.name,
        piece,
        printer.is_shell and bool(KERNEL_LINE.search(piece.text)),
        verdict,
        reason,
        difference(printed, result.get("output", "")),
        to_host.longest_stall,
        (result["status"], result.get("state")) == ("ok", "prompt"),
    )


def play(sitting: Sitting, index: Index, evidence: Path) -> list[Outcome]:
    """After a result that may have left the two ends out of step, a new console goes on, so one fault counts once."""
    outcomes: list[Outcome] = []
    printer = sitting.printer
    sees_greeting = printer.device == "auto" and random.Random(sitting.case(-1)).random() < 0.5
    while len(outcomes) < sitting.printouts:
        with connected(printer, sees_greeting) as bench:
            while len(outcomes) < sitting.printouts:
                outcomes.append(outcome := print_one(bench, printer, sitting.case(len(outcomes)), index))
                has_failed = outcome.verdict in (Verdict.WRONG, Verdict.FALSE_ALERT)
                if has_failed or (outcome.verdict == Verdict.DOUBTED and not outcome.is_own_log):
                    await_quiet(bench.cable)
                    bench.hub.cli("record", str(evidence / f"{outcome.case}.jsonl"), "--port", bench.cable.port)
                if has_failed or not outcome.leaves_prompt:
                    break
    return outcomes
