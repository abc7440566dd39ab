"""What the planner knows of a disturbance."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto
from random import Random

from disturb.consoles import Console
from disturb.world import World

# What ends a disturbance that lasts.
Stop = Callable[[], object] | None


class Trait(Flag):
    NONE = 0
    # It can cut, flush or add to a line that is on its way.
    CUTS = auto()
    # It enters a line whose echo nobody checks, so after one that CUTS no host could keep that line whole.
    UNCHECKED = auto()
    # It types, or can turn a key into Enter. Two of these would garble each other's lines by themselves.
    TYPES = auto()
    # It takes the port away. Two of these would undo each other.
    DETACHES = auto()
    # It is combined with nothing.
    ALONE = auto()
    # It leaves the shell in a state in which other disturbances can't be judged, so it ends the episode.
    LAST = auto()
    # By itself it is no fault, but what any console does on an ordinary day.
    ORDINARY = auto()
    # It prints only log messages that the profile knows.
    LOGS = auto()
    # By itself it gives a marked shell no reason for doubt.
    CALM = auto()
    # It is more than one fault by itself.
    SEVERAL = auto()


def any_console(console: Console) -> bool:
    return True


def shells(console: Console) -> bool:
    return console.shell is not None


def marked(console: Console) -> bool:
    return console.is_marked


def logins(console: Console) -> bool:
    return console.has_login


def controllers(console: Console) -> bool:
    return console.shell is None


@dataclass(frozen=True)
class Disturbance:
    source: str
    act: Callable[[World, Random], Stop]
    fits: Callable[[Console], bool] = any_console
    traits: Trait = Trait.NONE
    # Of a scene: how many of its bytes a strike may wait for. Most begin with a command of about this size.
    reach: int = 60

    @property
    def name(self) -> str:
        return self.act.__name__.replace("_", "-")

    def goes_with(self, other: "Disturbance") -> bool:
        either, both = self.traits | other.traits, self.traits & other.traits
        return not (
            self is other
            or either & Trait.ALONE
            or both & (Trait.TYPES | Trait.DETACHES)
            or (Trait.CUTS in self.traits and Trait.UNCHECKED in other.traits)
            or (Trait.CUTS in other.traits and Trait.UNCHECKED in self.traits)
        )
