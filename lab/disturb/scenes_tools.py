"""Scenes that use the waits and the transfers, each with the judge of its result."""

from pathlib import Path
from random import Random

from disturb.agent import Result
from disturb.commands import Command, words
from disturb.consoles import SH, Console
from disturb.disturbance import Disturbance, Trait, shells
from disturb.laws import RIGHT, UNCOMPARED, Law, Verdict, shorten
from disturb.world import CALM_TIMEOUT, World

# About what a small transfer types.
TRANSFER_BYTES = 2500


def judge_wait(result: Result, text: str, has_happened: bool) -> Verdict:
    if not result.get("matched"):
        return Verdict("it has not matched")
    if not has_happened:
        return Verdict(f"the device had not printed {text!r}, unless as an echo")
    return RIGHT if text in result.get("output", "") else Verdict(f"`output` lacks {text!r}")


def text_awaited(world: World, chance: Random) -> None:
    """The echo has the text too, and comes first."""
    tag = world.tag()
    line = f"announce {chance.choice([0.7, 1])} {tag} is ready"
    call = world.send(Command(line, f"{tag} is ready", 0), timeout=0.3, on_timeout="leave")
    if call.result.get("state") == "running" and tag not in call.result.get("output", ""):
        result = world.agent.call("serial_read", wait_for=tag, timeout=world.timeout)
        has_happened = tag in world.facts.announced
        story = f"after {line!r}, serial_read gave {shorten(result)}"
        world.count(story, result, lambda: judge_wait(result, tag, has_happened))


def answered_at_once(world: World, chance: Random) -> None:
    line, answer = f"confirm 60 {world.tag()}", f"y{world.tag()}"
    world.ledger.ask(line)
    world.ledger.ask(answer, is_answer=True)
    texts = {"trigger": f"{line}\r", "wait_for": "[y/n] ", "send_data": answer, "then_wait_for": f"answered {answer}"}
    result = world.agent.call("serial_wait_send", timeout=CALM_TIMEOUT, **texts)
    if result.get("code") == "busy":
        world.ledger.withdraw(answer)
    has_happened = answer in world.device.keys_taken().get("confirm", "")
    story = f"serial_wait_send with {line!r} gave {shorten(result)}"
    world.count(story, result, lambda: judge_wait(result, f"answered {answer}", has_happened))


def judge_copy(result: Result, copy: str | None, content: str) -> Verdict:
    if result.get("state") == "running":
        return UNCOMPARED
    return RIGHT if copy == content else Verdict(f"the copy holds {shorten(copy)}")


def transfer(world: World, chance: Random, direction: str) -> None:
    # No tag, which only the lines of a command may have.
    name = f"file-{chance.randrange(10**6)}"
    ends = [world.hub.folder / name, world.board.home / name]
    source, target = ends if direction == "put" else reversed(ends)
    content, old = f"{words(chance, chance.randint(5, 400))}\n", chance.choice([None, "old\n"])
    source.write_text(content)
    if old:
        target.write_text(old)
    world.ledger.has_transfer = True
    result = world.agent.call("serial_transfer", direction=direction, local=name, remote=name, timeout=CALM_TIMEOUT)
    copy, story = text_in(target), f"the {direction} of {name} gave {shorten(result)}"
    world.count(story, result, lambda: judge_copy(result, copy, content))
    if copy not in (old, content) or text_in(source) != content:
        world.violate(Law.EXACT, f"{story}, and left {shorten(copy)} as a copy of {shorten(text_in(source))}")
    if result.get("state") == "running":
        world.agent.call("serial_read", timeout=CALM_TIMEOUT)


def text_in(file: Path) -> str | None:
    return file.read_bytes().decode(errors="replace") if file.exists() else None


def file_put(world: World, chance: Random) -> None:
    transfer(world, chance, "put")


def file_got(world: World, chance: Random) -> None:
    transfer(world, chance, "get")


def posix_shells(console: Console) -> bool:
    return console.shell is not None and console.shell.syntax is SH


TOOL_SCENES = [
    Disturbance("device", text_awaited, shells, Trait.ORDINARY),
    Disturbance("device", answered_at_once, shells, Trait.TYPES | Trait.UNCHECKED | Trait.ORDINARY),
    Disturbance("device", file_put, posix_shells, Trait.ORDINARY, reach=TRANSFER_BYTES),
    Disturbance("device", file_got, posix_shells, Trait.ORDINARY, reach=TRANSFER_BYTES // 2),
]
