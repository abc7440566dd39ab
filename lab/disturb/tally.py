"""The counts of a run, and the part of the fifth law that only a whole run can show."""

from collections import Counter

from bench.report import table
from disturb.episode import Outcome
from disturb.laws import Law, Row
from disturb.plan import plan

RIGHT = "sure and right"
# The least share of results that are sure and right. Many disturbed calls can only be refused, or can't be compared.
FLOORS = {Row.UNDISTURBED.value: 0.99, Row.ONE_FAULT.value: 0.55}
# Below this many results, a share says more about the seeds than about uartist.
LEAST_SAMPLE = 300


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[tuple[str, str]] = Counter({("Violations", law.value): 0 for law in Law})

    def add(self, outcome: Outcome) -> None:
        self.counts.update(outcome.counts)
        self.counts["Episodes", plan(outcome.seed).console.name] += 1
        self.counts["Failed episodes", plan(outcome.seed).console.name] += bool(outcome.violations)
        self.counts.update(("Violations", violation.law.value) for violation in outcome.violations)
        if outcome.recording_error:
            self.counts["Episodes with no recording to search", outcome.recording_error] += 1

    def total(self, group: str) -> int:
        return sum(count for (name, _), count in self.counts.items() if name == group)

    def judge_shares(self) -> list[str]:
        verdicts = []
        for group, floor in FLOORS.items():
            total = self.total(group)
            share = self.counts[group, RIGHT] / max(total, 1)
            is_judged = total >= LEAST_SAMPLE
            limit = f"The floor is {floor:.0%}." if is_judged else "They are too few to judge."
            verdicts.append(f"{group}: {share:.1%} of {total:,} results are {RIGHT}. {limit}")
            self.counts["Violations", Law.DOUBT.value] += is_judged and share < floor
        return verdicts

    def table(self, title: str) -> str:
        rows = []
        for group in [
            "Disturbances",
            "Episodes",
            "Failed episodes",
            "Episodes with no recording to search",
            *(row.value for row in Row),
            "Results",
            "Violations",
        ]:
            rows.append([f"**{'Commands' if group == 'Results' else group}**", f"{self.total(group):,}"])
            counts = sorted((kind, count) for (name, kind), count in self.counts.items() if name == group)
            rows += [[kind, f"{count:,}"] for kind, count in counts if count]
        return table([title, ""], rows)
