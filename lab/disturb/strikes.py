"""Disturbances that strike from outside, at any moment of the agent's call. Each runs in a thread of its own."""

import os
import re
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from random import Random

from bench.client import Gone
from disturb import commands
from disturb.cable import ANY_BYTE, Lane
from disturb.disturbance import Disturbance, Stop, Trait, marked, shells
from disturb.facts import wait_until
from disturb.world import World

QUERIES = ["\x1b[6n", "\x1b[c", "\x1b[5n", "\x1b[>c", "\x1b[18t", "\x1b]11;?\a"]
UNFINISHED_REPLY = re.compile(rb"\x1b[^A-Za-z]*\Z")
MARK_BYTES = [rb"(?<=133;D;)\d", rb"\d(?=;aid=)", rb"(?<=;n=)\d", rb"\d(?=\a)", rb"\x1b(?=\]133;D)", rb"(?<=\d)\a"]
KERNEL_LINES = ["usb 1-1: new high-speed USB device number 3", "eth0: Link is Up - 1Gbps/Full", "mmc0: error -110"]
ALARMING_KERNEL_LINES = ["eth0: tx timeout, resetting ...", "wlan0: firmware built on Linux version 4.9", "fw: login:"]
DAEMON_LINES = ["udhcpc: lease of 10.0.0.7 obtained", "ntpd: clock set", "backup: 100%", "watchdog: still there?"]


def daemon_line(world: World, chance: Random) -> None:
    text = f"{world.tag()} {chance.choice(DAEMON_LINES)}"
    world.cable.print_noise("daemon", (f"{text}\r\n" if world.console.shell else f"[MSG:{text}]\r\n").encode())


def daemon_chatter(world: World, chance: Random) -> None:
    for _ in range(chance.randint(3, 12)):
        daemon_line(world, chance)
        time.sleep(chance.uniform(0, 0.1))


def daemon_query(world: World, chance: Random) -> None:
    world.cable.print_noise("daemon", chance.choice(QUERIES).encode())


def kernel_line(world: World, chance: Random) -> None:
    world.board.print_kernel_line(chance.choice(KERNEL_LINES))


def kernel_burst(world: World, chance: Random) -> None:
    for _ in range(chance.randint(3, 12)):
        kernel_line(world, chance)
        time.sleep(chance.uniform(0, 0.05))


def alarming_kernel_line(world: World, chance: Random) -> None:
    world.board.print_kernel_line(chance.choice(ALARMING_KERNEL_LINES))


def watchdog_reset(world: World, chance: Random) -> None:
    world.device.restart("reset")


def sudden_panic(world: World, chance: Random) -> None:
    world.device.restart("panic")


def persons_line(world: World) -> str:
    line = commands.probe(world.console, world.tag()).text
    world.ledger.ask(line)
    return line


def press(world: World, keys: str) -> None:
    """From a new page, since the last may have gone with its hub. Until someone connects again there is none."""
    if world.connection:
        world.new_person().type(keys)


def half_line_finished(world: World, chance: Random) -> Stop:
    line, person = persons_line(world), world.people[-1]
    cut = chance.randrange(1, len(line))
    # A transfer refuses a person's keys.
    return partial(person.type, f"{line[cut:]}\r") if person.type(line[:cut]) else None


def half_line_erased(world: World, chance: Random) -> Stop:
    world.people[-1].type(f"echo {world.tag()} ")
    return partial(press, world, chance.choice("\x15\x03"))


def half_line_backspaced(world: World, chance: Random) -> Stop:
    text = f"echo {world.tag()} "
    world.people[-1].type(text)
    return partial(world.people[-1].type, "\x7f" * len(text))


def open_quote(world: World, chance: Random) -> Stop:
    line = f"echo '{world.tag()}"
    world.ledger.ask(line)
    world.people[-1].type(f"{line}\r")
    return partial(world.people[-1].type, "\x03")


def type_ahead(world: World, chance: Random) -> None:
    world.people[-1].type(f"{persons_line(world)}\r")


def paste(world: World, chance: Random) -> None:
    world.people[-1].type(f"{persons_line(world)}\r{persons_line(world)}\r", how="paste")


def bare_enter(world: World, chance: Random) -> None:
    world.ledger.ask("")
    world.people[-1].type("\r")


def editing_keys(world: World, chance: Random) -> Stop:
    world.people[-1].type(chance.choice(["\x1b[A", "\x1b[A\x1b[A\x1b[D", "ab\x1b[D", "ab\x01", "\x12e", "ec\t"]))
    return partial(press, world, "\x03")


def ctrl_c(world: World, chance: Random) -> None:
    world.people[-1].type("\x03")


def ctrl_s(world: World, chance: Random) -> None:
    world.people[-1].type("\x13")


def take_over(world: World, chance: Random) -> Stop:
    world.people[-1].call("take_over", taken=True)
    return partial(world.people[-1].call, "take_over", taken=False)


def other_commands(world: World, chance: Random) -> None:
    for _ in range(chance.randint(1, 5)):
        world.send(commands.quick(world.console, chance, world.tag()), world.agents[-1])


def other_job(world: World, chance: Random) -> None:
    world.send(commands.slow(world.console, 1, world.tag()), world.agents[-1], timeout=0.3, on_timeout="leave")


def other_half_line(world: World, chance: Random) -> Stop:
    world.agents[-1].call("serial_raw", data=f"echo {world.tag()} ")
    return partial(press, world, "\x03")


def other_ctrl_c(world: World, chance: Random) -> None:
    world.agents[-1].call("serial_raw", data="\\x03")


def other_reconnects(world: World, chance: Random) -> None:
    world.agents[-1].call("serial_disconnect")
    world.connect(world.agents[-1])


def replug(world: World, chance: Random) -> Stop:
    # A short line to a controller travels in one packet. Half of one could be neither erased nor ended.
    world.cable.unplug(cuts_input=world.console.shell is not None)
    time.sleep(chance.choice([0.05, 0.3, 1]))
    world.cable.plug()
    return partial(wait_until, world.hub_has_port, 10)


def damage_next(world: World, lane: Lane, damage: Callable[[int], bytes], aim: re.Pattern[bytes] = ANY_BYTE) -> Stop:
    def damage_fairly(byte: int) -> bytes:
        damaged, unchanged = damage(byte), bytes([byte])
        # With no echo, a line that was split or joined would shift all later answers unseen.
        if not world.console.shell and set(b"\r\n") & {byte, *damaged}:
            return unchanged
        # A terminal's reply belongs to no call, so no result could say that it ran.
        is_reply = lane is world.cable.to_device and UNFINISHED_REPLY.search(world.facts.received[-20:] + lane.wire)
        if (is_reply or unchanged == b"\x1b") and set(b"\r\n") & set(damaged):
            return unchanged
        return damaged

    lane.aim, lane.damage = aim, damage_fairly
    return partial(setattr, lane, "damage", None)


def flipped(chance: Random, byte: int) -> bytes:
    # Ctrl+D and Ctrl+O hand a line to the shell as Enter does, which `sent_byte_to_enter` covers.
    return bytes([chance.choice([byte ^ 1 << bit for bit in range(8) if byte ^ 1 << bit not in b"\x04\x0f"])])


def sent_byte_lost(world: World, chance: Random) -> Stop:
    return damage_next(world, world.cable.to_device, lambda byte: b"")


def sent_byte_doubled(world: World, chance: Random) -> Stop:
    return damage_next(world, world.cable.to_device, lambda byte: bytes([byte, byte]))


def sent_bit_flipped(world: World, chance: Random) -> Stop:
    return damage_next(world, world.cable.to_device, partial(flipped, chance))


def sent_byte_to_key(world: World, chance: Random) -> Stop:
    key = chance.choice(b"\x01\x02\x03\b\t\x0b\x10\x13\x15\x16\x17\x1b")
    return damage_next(world, world.cable.to_device, lambda byte: bytes([key]))


def sent_byte_to_enter(world: World, chance: Random) -> Stop:
    return damage_next(world, world.cable.to_device, lambda byte: bytes([chance.choice(b"\r\n")]))


def printed_byte_lost(world: World, chance: Random) -> Stop:
    return damage_next(world, world.cable.to_host, lambda byte: b"")


def printed_bit_flipped(world: World, chance: Random) -> Stop:
    return damage_next(world, world.cable.to_host, partial(flipped, chance))


def mark_damaged(world: World, chance: Random) -> Stop:
    """A digit that stays a digit leaves the mark well formed, and a random byte would seldom be that one."""
    aim = re.compile(chance.choice(MARK_BYTES))
    ways: list[Callable[[int], bytes]] = [lambda byte: b"", lambda byte: bytes([byte ^ 1]), partial(flipped, chance)]
    return damage_next(world, world.cable.to_host, chance.choice(ways), aim)


def stall(world: World, chance: Random) -> None:
    lane, seconds = chance.choice([world.cable.to_device, world.cable.to_host]), chance.choice([0.15, 0.6, 1.5, 3.5])
    lane.busy_until = world.stalled_until = time.monotonic() + seconds
    time.sleep(seconds)


def slow_rate(world: World, chance: Random) -> Stop:
    world.cable.baud = chance.choice([2400, 9600, 19200])
    return partial(setattr, world.cable, "baud", 0)


def hub_killed(world: World, chance: Random) -> Stop:
    world.hub.kill()
    world.is_connected, world.connection = False, {}

    def come_back() -> None:
        # A new hub has no way to tell a controller's late `ok` from its own.
        if not world.console.shell or chance.random() < 0.5:
            world.await_rest()
        world.cable.forget()
        # At once, while a job may still be running. If that fails, the recovery connects again.
        if world.connect()["status"] == "ok":
            world.send(commands.probe(world.console, world.tag()))

    return come_back


def hub_stopped(world: World, chance: Random) -> None:
    pid = world.hub.pid
    os.kill(pid, signal.SIGSTOP)
    time.sleep(chance.choice([0.2, 1, 3.5]))
    os.kill(pid, signal.SIGCONT)


def agent_killed(world: World, chance: Random) -> Stop:
    world.agent.client.process.kill()
    world.is_connected = False
    return world.agent.restart


def call_cancelled(world: World, chance: Random) -> None:
    # The agent may have been killed in the same round.
    with suppress(Gone):
        world.agent.cancel()


def release_and_resume(world: World, chance: Random) -> None:
    other = world.agents[-1]
    if other.call("serial_control", action="release")["status"] == "ok":
        time.sleep(chance.choice([0.05, 0.5]))
        world.cable.forget()
        other.call("serial_control", action="resume")


CUTS, TYPES, DETACHES = Trait.CUTS, Trait.TYPES, Trait.DETACHES
ENTERS = Trait.TYPES | Trait.UNCHECKED
STRIKES = [
    Disturbance("device", daemon_line),
    Disturbance("device", daemon_chatter),
    Disturbance("device", daemon_query, shells, CUTS),
    Disturbance("device", kernel_line, shells, Trait.LOGS),
    Disturbance("device", kernel_burst, shells, Trait.LOGS),
    Disturbance("device", alarming_kernel_line, shells, Trait.LOGS),
    Disturbance("device", watchdog_reset, traits=CUTS),
    Disturbance("device", sudden_panic, shells, CUTS),
    Disturbance("person", half_line_finished, traits=ENTERS),
    Disturbance("person", half_line_erased, shells, TYPES),
    Disturbance("person", half_line_backspaced, shells, ENTERS),
    Disturbance("person", open_quote, shells, ENTERS),
    Disturbance("person", type_ahead, traits=ENTERS),
    Disturbance("person", paste, traits=ENTERS),
    Disturbance("person", bare_enter, traits=ENTERS),
    Disturbance("person", editing_keys, shells, TYPES),
    Disturbance("person", ctrl_c, shells, TYPES | CUTS),
    Disturbance("person", ctrl_s, shells, TYPES),
    Disturbance("person", take_over, traits=TYPES | DETACHES),
    Disturbance("agent", other_commands),
    Disturbance("agent", other_job),
    Disturbance("agent", other_half_line, shells, TYPES),
    Disturbance("agent", other_ctrl_c, shells, TYPES | CUTS),
    Disturbance("agent", other_reconnects, traits=Trait.UNCHECKED | DETACHES),
    Disturbance("agent", release_and_resume, traits=CUTS | DETACHES),
    Disturbance("cable", replug, traits=CUTS | DETACHES),
    Disturbance("cable", sent_byte_lost, traits=CUTS),
    Disturbance("cable", sent_byte_doubled, traits=CUTS),
    Disturbance("cable", sent_bit_flipped, traits=CUTS | TYPES),
    Disturbance("cable", sent_byte_to_key, shells, CUTS),
    Disturbance("cable", sent_byte_to_enter, shells, CUTS | TYPES),
    Disturbance("cable", printed_byte_lost, traits=CUTS),
    Disturbance("cable", printed_bit_flipped, traits=CUTS),
    Disturbance("cable", mark_damaged, marked, CUTS),
    Disturbance("cable", stall),
    Disturbance("cable", slow_rate),
    Disturbance("host", hub_killed, traits=CUTS | DETACHES),
    Disturbance("host", hub_stopped, traits=DETACHES),
    Disturbance("host", agent_killed, traits=CUTS | DETACHES),
    Disturbance("host", call_cancelled, traits=CUTS),
]
