"""Commands whose answers are known. Each has a tag, so that no two lines or answers of an episode are alike."""

import re
from dataclasses import dataclass
from random import Random
from typing import Literal

from disturb.consoles import Console
from disturb.controller import answer_to

TAG = re.compile(r"T\d{4}")
CODE_QUERIES = ("echo $?", "echo $status")
WORDS = ["Apple", "Berry", "link", "up", "127", "eth0", "a-b", "rate=9600", "Kiwi", "Wheel", "0x1f", "done"]


@dataclass(frozen=True)
class Command:
    text: str
    # What it prints and returns when nothing interferes. With None, what the device did this time is the truth.
    prints: str | None = None
    exit_code: int | None = None
    # plain:    it ends at a prompt
    # draws:    it changes the terminal, so no one text is its output
    # asks:     it waits for an answer
    # answer:   it is one, and must never run as a command
    # replaces: the next prompt is another shell's, so there is no exit code to know
    kind: Literal["plain", "draws", "asks", "answer", "replaces"] = "plain"


def words(chance: Random, count: int) -> str:
    return " ".join(chance.choices(WORDS, k=count))


def rare_letters(chance: Random) -> str:
    """For a secret, of which even a piece must not turn up by chance, as digits would in a time."""
    return "".join(chance.choices("GHJKQVXZghjkqvxz", k=10))


def echo(text: str) -> Command:
    return Command(f"echo {text}", text, 0)


def counting(lines: int, tag: str) -> Command:
    return Command(f"lines {lines} {tag}", "\n".join(f"{tag} line {n + 1}" for n in range(lines)), 0)


def gcode(line: str) -> Command:
    return Command(line, "\n".join(answer_to(line)))


def probe(console: Console, tag: str) -> Command:
    """Its answer can't be taken for any other."""
    return Command(f"code 7 {tag}", tag, 7) if console.shell else gcode(f"M114 ({tag})")


def quick(console: Console, chance: Random, tag: str) -> Command:
    """Only builtins, which cost no process."""
    if not console.shell:
        move = f"G1 X{chance.randrange(200)} F600"
        return gcode(f"{chance.choice([move, 'G21', 'G999', 'M114', 'M114'])} ({tag})")
    code = chance.choice([0, 1, 2, 42, 127, 255])
    choices = [
        echo(f"{tag} {words(chance, chance.randint(1, 6))}"),
        echo(f"{tag} {words(chance, chance.randint(1, 30))}"),
        Command(f"code {code} {tag}", tag, code),
        Command(f"true {tag}", "", 0),
        Command(f"false {tag}", "", 1),
        Command(f"printf '%s\\n\\n  %s\\n' {tag} indented", f"{tag}\n\n  indented", 0),
        counting(chance.randint(2, 30), tag),
    ]
    return chance.choice(choices)


def slow(console: Console, seconds: float, tag: str) -> Command:
    if not console.shell:
        return gcode(f"G4 P{seconds} ({tag})")
    return Command(f"echo {tag} begins; sleep {seconds}; code 3 {tag}", f"{tag} begins\n{tag}", 3)


def target(console: Console, chance: Random, tag: str) -> Command:
    """A command that leaves room for a disturbance: long to type, long to print or long to run."""
    choices = [quick(console, chance, tag), slow(console, chance.choice([0.2, 0.5]), tag)]
    if console.shell:
        choices += [echo(f"{tag} {words(chance, chance.randint(20, 110))}"), counting(chance.randint(20, 100), tag)]
    return chance.choice(choices)
