"""The faults that were caused on purpose, and what went wrong that none of them explains."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

# A replugged port is looked for, and a killed hub replaced, within this time even under load.
RECOVERY_SECONDS = 2.0
HUB = "the hub"


@dataclass
class Fault:
    target: str
    start: float
    end: float = float("inf")


class Ledger:
    def __init__(self) -> None:
        self.faults: list[Fault] = []
        self.findings: list[str] = []
        self.counts: Counter[str] = Counter()
        self.lock = threading.Lock()

    def count(self, what: str, amount: int = 1) -> None:
        with self.lock:
            self.counts[what] += amount

    def find(self, finding: str) -> None:
        self.findings.append(finding)
        print(f"FOUND {finding[:1000]}", flush=True)

    def disturbed(self, targets: set[str], start: float, end: float) -> bool:
        return any(f.target in {HUB, *targets} and f.start <= end and f.end >= start for f in self.faults)

    def account(
        self, observer: str, port: str, due: range, numbers: Sequence[int], is_excused: Callable[[int], bool]
    ) -> None:
        """Lines have to come once and in order, from the first that is `due` to at least the last."""
        end = max([due.stop, due.start, *(number + 1 for number in numbers)])
        for before, number in pairwise([due.start - 1, *numbers, end]):
            missing = range(before + 1, number)
            if number <= before:
                self.find(f"{observer}: line {number} of {port} follows line {before}")
            if lost := [line for line in missing if not is_excused(line)]:
                self.find(f"{observer}: {len(lost)} lines of {port} were lost, from {lost[0]} to {lost[-1]}")
            self.count(f"Lines that a kill or unplug kept from {observer}", len(missing) - len(lost))
        self.count(f"Lines checked in {observer}", len(numbers))
