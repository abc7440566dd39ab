"""Real shells and REPLs print pieces of ordinary files over a line that stalls. Each result must be the file's text."""

import argparse
import itertools
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from bench.client import Refused
from printouts.corpus import load_index
from printouts.printers import PRINTERS
from printouts.sitting import PRINTOUTS_PER_SITTING, Outcome, Sitting, play
from printouts.tally import Tally
from printouts.verdict import Verdict
from rig.uartist import ROOT

WORDS = sorted({word for printer in PRINTERS for word in printer.name.split("-")})


def case(text: str) -> Sitting:
    """What a console printed before may matter, so a case is its sitting up to that printout."""
    seed, number, turn = map(int, text.split("."))
    return Sitting(seed, number, turn + 1)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("lab/ordinary", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="fixes the pieces and the stalls, on this machine")
    parser.add_argument("--printouts", type=int, default=300, help="300 by default")
    parser.add_argument("--workers", type=int, default=48, help="consoles at once, 48 by default")
    words = ", ".join(WORDS)
    parser.add_argument("--only", nargs="+", default=[], choices=WORDS, metavar="WORD", help=f"any of {words}")
    parser.add_argument("--without", nargs="+", default=[], choices=WORDS, metavar="WORD", help="the same words")
    parser.add_argument("--case", type=case, help="play this one again, as a failure names it")
    parser.add_argument("--evidence", type=Path, default=ROOT / "target/ordinary", help="the folder for recordings")
    return parser.parse_args()


def sittings(options: argparse.Namespace) -> Iterator[Sitting]:
    """The filters pass over numbers and change none, so that a case's name is all it takes to play it again."""
    words = {printer.name: set(printer.name.split("-")) for printer in PRINTERS}
    names = {name for name, own in words.items() if own & set(options.only or own) and not own & set(options.without)}
    if not names:
        raise SystemExit("That leaves no console.")
    numbers = (number for number in itertools.count() if Sitting(options.seed, number).printer.name in names)
    for left, number in zip(range(options.printouts, 0, -PRINTOUTS_PER_SITTING), numbers, strict=False):
        yield Sitting(options.seed, number, min(left, PRINTOUTS_PER_SITTING))


def report(outcome: Outcome) -> None:
    print(
        f"{outcome.verdict.value}: --case {outcome.case} ({outcome.printer}; {outcome.piece})",
        f"  {outcome.reason or 'As printed'} (the longest stall was {outcome.longest_stall * 1000:.0f} ms)",
        *(f"    {line}" for line in outcome.difference),
        sep="\n",
        flush=True,
    )


def main() -> None:
    options, tally = parse_options(), Tally()
    index, evidence, began = load_index(), options.evidence.resolve(), time.monotonic()
    evidence.mkdir(parents=True, exist_ok=True)
    planned = [options.case] if options.case else list(sittings(options))
    with ProcessPoolExecutor(min(options.workers, len(planned))) as pool:
        jobs = {pool.submit(play, sitting, index, evidence): sitting for sitting in planned}
        for job in as_completed(jobs):
            if error := job.exception():
                pool.shutdown(cancel_futures=True)
                where = f"--case {jobs[job].case(jobs[job].printouts - 1)} ({jobs[job].printer.name})"
                if isinstance(error, Refused):
                    raise SystemExit(f"FAILED to connect: {where}: {error}")
                raise RuntimeError(f"{where} could not be played") from error
            for outcome in job.result()[-1 if options.case else 0 :]:
                tally.add(outcome)
                is_allowed = outcome.verdict == Verdict.DOUBTED and outcome.is_own_log
                if options.case or not (outcome.verdict == Verdict.EXACT or is_allowed):
                    report(outcome)
    title = "One case" if options.case else f"Seed {options.seed}"
    print(
        tally.table(f"{title}, {time.monotonic() - began:.0f} s"),
        f"\n{tally.exact_share():.2%} are exact and sure.",
        sep="\n",
    )
    if breaches := tally.breaches():
        raise SystemExit(f"FAILED. {'. '.join(breaches)}. Recordings are in {evidence}.")


main()
