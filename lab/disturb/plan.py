"""What a seed stands for: a console, and one to three disturbances in rounds."""

from dataclasses import dataclass
from random import Random

from disturb.consoles import CONSOLES, Console
from disturb.disturbance import Disturbance, Trait
from disturb.scenes import SCENES
from disturb.strikes import STRIKES

# Calm commands in an episode, before, between and after its rounds.
CALM_COMMANDS = 60


@dataclass(frozen=True)
class Plan:
    seed: int
    console: Console
    # The disturbances of one round happen together. At most one is a scene.
    rounds: list[list[Disturbance]]

    def names(self) -> set[str]:
        return {disturbance.name for together in self.rounds for disturbance in together}

    def __str__(self) -> str:
        rounds = (" + ".join(disturbance.name for disturbance in together) for together in self.rounds)
        return f"{self.console.name}: {', then '.join(rounds)}"


def can_join(new: Disturbance, together: list[Disturbance]) -> bool:
    # There is one stage and one other agent.
    has_rival = any((new in SCENES and old in SCENES) or new.source == old.source == "agent" for old in together)
    return not has_rival and all(new.goes_with(old) for old in together)


def plan(seed: int) -> Plan:
    chance = Random(seed)
    # The controller is one row of the table but a kind of its own, so it gets a greater share.
    console = chance.choices(CONSOLES, [1 if console.shell else 2 for console in CONSOLES])[0]
    strikes, scenes = ([one for one in kind if one.fits(console)] for kind in (STRIKES, SCENES))
    rounds: list[list[Disturbance]] = []
    for _ in range(chance.randint(1, 3)):
        new = chance.choice(scenes if chance.random() < 0.35 else strikes)
        if rounds and can_join(new, rounds[-1]) and chance.random() < 0.75:
            rounds[-1].append(new)
        else:
            rounds.append([new])
        if Trait.LAST in new.traits:
            break
    return Plan(seed, console, rounds)
