"""Scenes in which a program waits for keys, so that any key of uartist's own would have an effect."""

import time
from random import Random

from disturb import commands
from disturb.commands import Command
from disturb.disturbance import Disturbance, Trait, logins, shells
from disturb.strikes import replug
from disturb.world import World


def leave(world: World, program: str) -> bool:
    """Whether the program has started."""
    call = world.send(Command(f"{program} {world.tag()}", kind="asks"), timeout=0.5, on_timeout="leave")
    return bool(call.result["status"] == "ok")


def lose_sight(world: World, chance: Random) -> None:
    way = chance.choice(["none", "reconnect", "replug"])
    if way == "reconnect":
        world.agent.call("serial_disconnect")
        world.connect()
    elif way == "replug" and (await_port := replug(world, chance)):
        await_port()


def interrupt_later(world: World) -> None:
    """A command would be taken for the answer, so the agent can't leave this to the recovery."""
    time.sleep(1)
    world.interrupt()


def reader_left(world: World, chance: Random) -> None:
    """The recovery finds it still reading."""
    leave(world, chance.choice(["collect", "ask quietly"]))


def reader_out_of_sight(world: World, chance: Random) -> None:
    if leave(world, chance.choice(["collect", "ask quietly", "anykey works"])):
        world.await_rest()
        lose_sight(world, chance)
        world.send(commands.probe(world.console, world.tag()), timeout=2)


def question_left(world: World, chance: Random) -> None:
    leave(world, chance.choice(["anykey asks", "ask yes-or-no"]))
    world.await_rest()
    lose_sight(world, chance)
    interrupt_later(world)


def other_hosts_login(world: World, chance: Random) -> None:
    leave(world, "ask login")
    interrupt_later(world)


READER_SCENES = [
    Disturbance("device", reader_left, shells, Trait.TYPES),
    Disturbance("device", reader_out_of_sight, shells, Trait.ALONE | Trait.SEVERAL),
    Disturbance("device", question_left, shells, Trait.ALONE | Trait.SEVERAL),
    Disturbance("device", other_hosts_login, logins, Trait.ALONE),
]
