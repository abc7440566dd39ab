"""One round: disturbances at their moments, their end, and the console's recovery."""

import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

from disturb import commands
from disturb.cable import Trigger
from disturb.disturbance import Disturbance, Stop, Trait
from disturb.facts import wait_until
from disturb.laws import Law, Row, shorten
from disturb.promise import must_be_sure, row_of
from disturb.scenes import SCENES
from disturb.world import World

RECOVERY_CALLS = 3
# How long the command after the strikes waits for a console that they have left busy.
BUSY_TIMEOUT = 1
RELOGIN_SECONDS = 10
# Keys need a hub, and the hub needs a cable.
STOP_ORDER = ["device", "cable", "host", "agent", "person"]


def arm(world: World, chance: Random, typed: int, printed: int) -> tuple[Trigger, float]:
    """Picks a moment: a byte of about so many in either direction, and a delay after it."""
    moment = chance.choice(["before", "typing", "typing", "last key", "enter", "running", "output", "output", "prompt"])
    trigger, lane = Trigger(0), world.cable.to_device
    if moment == "before":
        trigger.reached.set()
    elif moment == "typing":
        trigger.bytes_left = chance.randrange(typed)
    elif moment == "last key":
        trigger.bytes_left = typed - chance.randint(0, 1)
    elif moment in ("enter", "running"):
        trigger.bytes_left = typed + 1
    else:
        lane = world.cable.to_host
        trigger.bytes_left = chance.randrange(printed) if moment == "output" else printed + chance.randrange(40)
    world.facts.note("round", f"armed for {moment}, after {trigger.bytes_left} bytes")
    with world.cable.lock:
        lane.triggers.append(trigger)
    return trigger, chance.uniform(0.02, 0.4) if moment == "running" else 0


def strike(world: World, disturbance: Disturbance, chance: Random, trigger: Trigger, delay: float) -> Stop:
    trigger.reached.wait()
    if delay:
        trigger.holds_until = 0
        time.sleep(delay)
    world.facts.note("strike", disturbance.name)
    stop = disturbance.act(world, chance)
    trigger.holds_until = 0
    return stop


def disturb(world: World, together: list[Disturbance], chance: Random) -> None:
    scene = next((one for one in together if one in SCENES), None)
    strikes = [one for one in together if one is not scene]
    target = commands.target(world.console, chance, world.tag())
    typed, printed = len(target.text), len(target.prints or "") + len(target.text) * bool(world.console.shell)
    if scene:
        typed, printed = chance.randint(15, scene.reach), 2 * scene.reach
    moments = [arm(world, chance, typed, printed) for _ in strikes]
    with ThreadPoolExecutor() as pool:
        jobs = [
            pool.submit(strike, world, one, Random(chance.random()), *moment)
            for one, moment in zip(strikes, moments, strict=True)
        ]
        # What strikes before the command needs a moment to take hold.
        if any(trigger.reached.is_set() for trigger, _ in moments):
            time.sleep(chance.choice([0, 0.05, 0.3]))
        asks_code = bool(world.console.shell) and chance.random() < 0.5
        try:
            if scene:
                world.facts.note("scene", scene.name)
                scene.act(world, chance)
            else:
                world.send(target, exit_code=asks_code)
        finally:
            # A moment that never came is now.
            for trigger, _ in moments:
                trigger.reached.set()
        stops = [job.result() for job in jobs]
    world.cable.to_device.triggers, world.cable.to_host.triggers = [], []
    # A program that is still asking would rightly take the next line for its answer.
    if strikes and not (scene and Trait.UNCHECKED in scene.traits):
        world.send(commands.probe(world.console, world.tag()), timeout=BUSY_TIMEOUT, exit_code=asks_code)
    for one, stop in sorted(zip(strikes, stops, strict=True), key=lambda pair: STOP_ORDER.index(pair[0].source)):
        if stop:
            if one.source in ("agent", "person"):
                world.await_rest()
            stop()


def await_relogin(world: World) -> None:
    if not wait_until(lambda: not world.device.is_at_login(), RELOGIN_SECONDS):
        world.violate(Law.RECOVERY, "the board restarted in plain sight, and `relogin` did not log in")


def recover(world: World) -> None:
    """As an agent would, it answers `busy` with Ctrl+C, which is one of its calls."""
    failures: list[object] = []
    while len(failures) < RECOVERY_CALLS:
        must_connect = not world.is_connected or world.device.is_at_login()
        if must_connect and (result := world.connect())["status"] != "ok":
            failures.append(f"serial_connect gave {shorten(result)}")
        else:
            call = world.send(commands.probe(world.console, world.tag()), timeout=10)
            if call.is_sure:
                return
            failures.append(call)
            result = call.result
        if world.console.shell and result.get("code") == "busy" and len(failures) + 1 < RECOVERY_CALLS:
            world.interrupt()
            failures.append("the agent sent Ctrl+C")
    world.violate(Law.RECOVERY, "; then ".join(map(str, failures)))


def play_round(world: World, together: list[Disturbance], chance: Random) -> None:
    if any(one.source == "agent" for one in together):
        world.connect(world.new_agent("other"))
    if any(one.source == "person" for one in together):
        world.new_person()
    world.row = row_of(together, world.has_mark)
    world.must_be_sure = must_be_sure(together, world.row) and not world.may_doubt
    restarts = len(world.facts.restarts)
    disturb(world, together, chance)
    world.await_rest()
    for one in together:
        world.counts["Disturbances", f"{one.source}: {one.name}"] += 1
    world.facts.note("round", "the disturbances have stopped")
    if world.console.has_relogin and len(together) == 1 and len(world.facts.restarts) > restarts:
        await_relogin(world)
    recover(world)
    world.may_doubt |= world.row is not Row.UNDISTURBED and not world.console.is_marked
    world.row = Row.UNDISTURBED
    world.audit_lines()
