"""Disturbs consoles at seeded random moments, and judges uartist by what the device really did."""

import argparse
import itertools
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from pathlib import Path

from disturb.board import build_programs
from disturb.consoles import CONSOLES
from disturb.episode import Outcome, run_episode
from disturb.plan import plan
from disturb.scenes import SCENES
from disturb.strikes import STRIKES
from disturb.tally import Tally
from rig.uartist import ROOT

SHORT_RUN = 200
SEEDS_PER_RUN = 1_000_000


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("lab/adversary", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="fixes the episodes, though not the scheduling")
    parser.add_argument("--episodes", type=int, help=f"{SHORT_RUN} by default")
    parser.add_argument("--commands", type=int, default=0, help="go on until so many were sent")
    parser.add_argument("--disturbances", type=int, default=0, help="go on until so many were made")
    parser.add_argument("--workers", type=int, default=24, help="episodes at once, 24 by default")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="consoles, shells or disturbances")
    parser.add_argument("--episode", type=int, metavar="SEED", help="play this one, and keep its trace")
    parser.add_argument("--evidence", type=Path, default=ROOT / "target/adversary", help="the folder for failures")
    options = parser.parse_args()
    if options.episodes is None and not options.commands and not options.disturbances:
        options.episodes = SHORT_RUN
    return options


def seeds(run: int, only: list[str]) -> Iterator[int]:
    """`only` passes over seeds and changes none, so that a seed is all that it takes to play an episode again."""
    names = {name for word in only for name in word.split(",")}
    consoles = {console.name for console in CONSOLES if names & {console.name, *console.name.split("-")}}
    disturbances = names & {disturbance.name for disturbance in STRIKES + SCENES}
    known = [console.name for console in CONSOLES] + [disturbance.name for disturbance in STRIKES + SCENES]
    if unknown := names - {*known, *(part for console in CONSOLES for part in console.name.split("-"))}:
        raise SystemExit(f"Unknown: {', '.join(sorted(unknown))}. The names are {', '.join(known)}.")
    for seed in range(run * SEEDS_PER_RUN, (run + 1) * SEEDS_PER_RUN):
        episode = plan(seed)
        if (not consoles or episode.console.name in consoles) and (not disturbances or disturbances & episode.names()):
            yield seed
    raise SystemExit("No more episodes have those consoles with those disturbances.")


def report(outcome: Outcome, evidence: Path) -> None:
    lines = [f"{'FAILED' if outcome.violations else 'Held'}: --episode {outcome.seed} ({plan(outcome.seed)})"]
    for violation in outcome.violations:
        lines += [f"  {violation.law.value}", f"    {violation.evidence}"]
    missing = f", with no recording: {outcome.recording_error}" if outcome.recording_error else ""
    print(*lines, f"  See {evidence / str(outcome.seed)}{missing}\n", sep="\n", flush=True)


def main() -> None:
    options, tally, began = parse_options(), Tally(), time.monotonic()
    is_single = options.episode is not None
    waiting = (
        iter([options.episode]) if is_single else itertools.islice(seeds(options.seed, options.only), options.episodes)
    )

    def is_enough() -> bool:
        has_counts = tally.total("Results") >= options.commands and tally.total("Disturbances") >= options.disturbances
        return has_counts and options.episodes is None

    with (
        tempfile.TemporaryDirectory(prefix="adversary-") as folder,
        ProcessPoolExecutor(1 if is_single else options.workers) as pool,
    ):
        # The boards' shells may run as another user.
        Path(folder).chmod(0o755)
        programs = Path(folder) / "bin"
        build_programs(programs)
        running: set[Future[Outcome]] = set()
        while True:
            for seed in itertools.islice(waiting, 0 if is_enough() else options.workers - len(running)):
                running.add(pool.submit(run_episode, seed, programs, options.evidence, is_single))
            if not running:
                break
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for outcome in (job.result() for job in done):
                tally.add(outcome)
                if outcome.violations or is_single:
                    report(outcome, options.evidence)
    verdicts = tally.judge_shares()
    title = f"Episode {options.episode}" if is_single else f"Seed {options.seed}"
    print(tally.table(f"{title}, {time.monotonic() - began:.0f} s"), "", *verdicts, sep="\n")
    raise SystemExit(tally.total("Violations") > 0)


main()
