"""One episode from start to end, and the evidence that a failed one leaves."""

import shutil
import subprocess
import tempfile
import time
import traceback
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from random import Random

from disturb import commands
from disturb.judge_secrets import find_secrets, json_lines
from disturb.laws import Law, Violation, shorten
from disturb.plan import CALM_COMMANDS, plan
from disturb.round import RECOVERY_CALLS, play_round
from disturb.world import World
from rig.uartist import BINARY


@dataclass(frozen=True)
class Outcome:
    seed: int
    violations: list[Violation]
    counts: Counter[tuple[str, str]]
    # Why there is no recording, if there is none.
    recording_error: str
    seconds: float


def play_calmly(world: World, chance: Random, count: int) -> None:
    world.must_be_sure = not world.may_doubt
    failures = []
    for _ in range(count):
        asks_code = bool(world.console.shell) and chance.random() < 0.2
        call = world.send(commands.quick(world.console, chance, world.tag()), exit_code=asks_code)
        if not call.is_sure:
            failures.append(str(call))
        if len(failures) == RECOVERY_CALLS:
            world.violate(Law.RECOVERY, f"on a calm console, {'; and '.join(failures)}")
        if world.violations:
            break
    world.audit_lines()


def play(world: World, seed: int) -> None:
    rounds = plan(seed).rounds
    calm = CALM_COMMANDS // (len(rounds) + 1)
    world.await_rest()
    if (result := world.connect())["status"] != "ok":
        world.violate(Law.DOUBT, f"on a calm console, serial_connect gave {shorten(result)}")
        return
    # Sometimes none, so that a disturbance also meets a console of which nothing is known yet.
    first = Random(f"{seed} first").choice([0, 1, calm, calm, calm])
    play_calmly(world, Random(f"{seed} start"), first)
    for number, together in enumerate(rounds):
        if not world.violations:
            play_round(world, together, Random(f"{seed} round {number}"))
        if not world.violations:
            play_calmly(world, Random(f"{seed} calm {number}"), calm + (calm - first) // len(rounds))


def run_command(world: World, *arguments: str) -> str:
    """Returns its complaint, if it fails."""
    done = subprocess.run(
        [BINARY, *arguments], env=world.hub.env, capture_output=True, text=True, timeout=60, check=False
    )
    return f"`uartist {arguments[0]}` failed: {done.stderr.strip().partition(chr(10))[0]}" if done.returncode else ""


def finish(world: World, recording: Path) -> str:
    """Has uartist show all that it kept, and searches that for secrets."""
    if world.secrets and world.is_connected:
        world.agent.call("serial_screen")
        world.agent.call("serial_read", **{"from": 0})
        world.new_person()
    recording_error = run_command(world, "record", str(recording), "--port", str(world.cable.link))
    # Stopping writes the rest of the log.
    if complaint := run_command(world, "stop"):
        world.violate(Law.RECOVERY, complaint)
    errors = world.hub.home / "hub.err"
    if errors.exists() and errors.read_text():
        world.violate(Law.RECOVERY, f"the hub reported {shorten(errors.read_text())}")
    places = {f"a result of the {agent.name}": json_lines(agent.results) for agent in world.agents}
    for number, person in enumerate(world.people, 1):
        places |= {f"page {number}": json_lines(person.look()), f"page {number}'s terminal": bytes(person.drawn)}
    places |= {file.name: file.read_bytes() for file in [recording, *world.hub.home.rglob("*")] if file.is_file()}
    for evidence in find_secrets(world.secrets, places):
        world.violate(Law.SECRETS, evidence)
    return recording_error


def run_episode(seed: int, programs: Path, evidence: Path, keeps_all: bool) -> Outcome:
    began, recording_error = time.monotonic(), "the episode ended early"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=programs.parent)))
        folder.chmod(0o755)
        recording = folder / "recording"
        world = World(plan(seed).console, folder, programs, commands.rare_letters(Random(seed)), stack)
        try:
            play(world, seed)
            recording_error = finish(world, recording)
        except (TimeoutError, subprocess.TimeoutExpired) as error:
            world.violate(Law.RECOVERY, f"uartist hangs: {error}")
        except Exception:  # noqa: BLE001 (it fails the run, with the seed and the trace)
            world.violate(Law.ADVERSARY, traceback.format_exc())
        if world.violations or keeps_all:
            kept = evidence / str(seed)
            kept.mkdir(parents=True, exist_ok=True)
            (kept / "trace.txt").write_text("\n".join([str(plan(seed)), *world.facts.trace, ""]))
            (kept / "lines-run.txt").write_text("\n".join([*world.device.lines_run(), ""]))
            for file in [recording, *world.hub.home.rglob("*.log")]:
                if file.exists():
                    shutil.copy(file, kept)
    return Outcome(seed, world.violations, world.counts, recording_error, time.monotonic() - began)
