"""The counts of a run, and whether they keep the promise."""

from collections import Counter, defaultdict

from printouts.sitting import Outcome
from printouts.verdict import Verdict

EXACT_SHARE = 0.99
ALL, OWN_LOGS = "All of these", "Own kind's logs, apart"


class Tally:
    def __init__(self) -> None:
        self.rows: defaultdict[str, Counter[Verdict]] = defaultdict(Counter)

    def add(self, outcome: Outcome) -> None:
        for row in [OWN_LOGS] if outcome.is_own_log else [outcome.printer, ALL]:
            self.rows[row][outcome.verdict] += 1

    def table(self, title: str) -> str:
        names = [*sorted(self.rows.keys() - {ALL, OWN_LOGS}), ALL, OWN_LOGS]
        rows = [[title, *(verdict.value for verdict in Verdict)]]
        rows += [[name, *(str(self.rows[name][verdict]) for verdict in Verdict)] for name in names]
        return "\n".join(f"{name:<36}" + "".join(f"{cell:>16}" for cell in cells) for name, *cells in rows)

    def exact_share(self) -> float:
        counts = self.rows[ALL]
        return counts[Verdict.EXACT] / counts.total() if counts.total() else 1

    def breaches(self) -> list[str]:
        counts = self.rows[ALL] + self.rows[OWN_LOGS]
        found = [f"{one.value}: {counts[one]}" for one in (Verdict.WRONG, Verdict.FALSE_ALERT) if counts[one]]
        return found + ([f"Under {EXACT_SHARE:.0%} are exact and sure"] if self.exact_share() < EXACT_SHARE else [])
