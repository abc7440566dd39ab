"""Three rounds on one hub folder: one that kills the hub too, one that warms the last hub up, and a long one."""

import argparse
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bench import usage
from bench.cable import Cable, copying, shell
from bench.hub import Hub, private_hub
from bench.report import table
from bench.soak.ledger import HUB, Fault, Ledger
from bench.soak.talker import Talker, numbers_in
from bench.soak.users import Listener, Operator, Prober, User, Viewer, World, check_tokens

LINGER_SECONDS = 5
# A killed agent's port lingers, and then the runtime keeps its spare threads for 10 s.
REST_SECONDS = LINGER_SECONDS + 12
MOST_GROWTH_MIB = 4


def cause_faults(world: World, users: list[User], seconds: float, kills_hub: bool) -> None:
    chance, end = random.Random(world.seed), time.monotonic() + seconds

    def cause(kind: str, target: str, action: Callable[[], object]) -> None:
        fault = Fault(target, time.monotonic())
        world.ledger.faults.append(fault)
        action()
        fault.end = time.monotonic()
        world.ledger.count(kind)

    def kill_hub() -> None:
        killed_at = time.monotonic()
        world.hub.kill()
        for talker in world.talkers.values():
            talker.note_kill(killed_at)

    # The last seconds are calm, so that all is connected again when the accounts are drawn up.
    while time.monotonic() + (pause := chance.uniform(0.5, 3)) < end - 3:
        time.sleep(pause)
        draw, user, talker = chance.random(), chance.choice(users), chance.choice(list(world.talkers.values()))
        if kills_hub and draw < 0.3:
            cause("Hubs killed", HUB, kill_hub)
        elif draw < 0.65 and user.client:
            cause("Agents killed", user.name, user.client.process.kill)
        else:
            cause("Replugs", talker.port, partial(talker.replug, chance.uniform(0, 0.5)))
    time.sleep(max(0, end - time.monotonic()))


def check_log(ledger: Ledger, talker: Talker, folder: Path) -> None:
    numbers = numbers_in("".join(file.read_text() for file in sorted(folder.iterdir())))
    ledger.account("logs", talker.port, range(talker.said), numbers, talker.may_be_unlogged)
    if talker.received:
        ledger.find(f"{talker.port} was sent {talker.received!r}")


def play_round(hub: Hub, ledger: Ledger, seed: str, seconds: float, kills_hub: bool) -> None:
    folder = hub.folder / seed
    folder.mkdir()
    with ExitStack() as stack:
        talkers = [Talker(folder / name) for name in "ab"]
        board, echo = stack.enter_context(shell(folder)), stack.enter_context(Cable())
        stack.enter_context(copying(echo.device, echo.device))
        world = World(hub, ledger, seed, {talker.port: talker for talker in talkers}, {})
        users: list[User] = [Operator(f"operator {n}", board.port, world) for n in (1, 2)]
        users.append(Prober("prober", echo.port, world))
        logs = []
        with hub.client() as opener:
            for n, talker in enumerate(talkers):
                stack.callback(talker.unplug)
                logs.append(Path(opener.ok("serial_connect", port=talker.port, web_port=0)["log_file"]).parent)
                users += [Listener(f"listener {n}", talker.port, world), Viewer(f"viewer {n}", talker.port, world)]
        silence, leaving = threading.Event(), threading.Event()
        pool = stack.enter_context(ThreadPoolExecutor(len(users) + len(talkers)))
        stack.callback(silence.set)
        stack.callback(leaving.set)
        talking = [pool.submit(talker.talk, random.Random(f"{seed} {n}"), silence) for n, talker in enumerate(talkers)]
        using = [pool.submit(user.run, leaving) for user in users]
        cause_faults(world, users, seconds, kills_hub)
        for event, jobs in [(silence, talking), (leaving, using)]:
            event.set()
            for job in jobs:
                job.result()
            time.sleep(1)
    for talker, log in zip(talkers, logs, strict=True):
        check_log(ledger, talker, log)
        if kills_hub:
            ledger.count("Lines printed in the round with hub kills", talker.said)
            ledger.count("Lines that the log was free to lose in that round", len(talker.cut_off | talker.unwritten))
    check_tokens(world, (folder / "ran").read_text())


def at_rest(pid: int) -> tuple[int, int, float]:
    time.sleep(REST_SECONDS)
    return usage.descriptors(pid), usage.threads(pid), usage.heap_mib(pid)


def main() -> None:
    parser = argparse.ArgumentParser("lab/soak", description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="of activity, 600 by default")
    parser.add_argument("--seed", type=int, default=1, help="fixes the faults and the data, though not the scheduling")
    options = parser.parse_args()
    ledger, quarter = Ledger(), max(5, options.seconds / 4)
    with private_hub() as hub:
        hub.home.mkdir(mode=0o700)
        (hub.home / "config.toml").write_text(f"linger_seconds = {LINGER_SECONDS}\n")
        play_round(hub, ledger, f"{options.seed}-kills", quarter, kills_hub=True)
        with hub.client() as keeper:
            keeper.ok("serial_status")
            pid = hub.pid
            play_round(hub, ledger, f"{options.seed}-warm", quarter, kills_hub=False)
            before = at_rest(pid)
            play_round(hub, ledger, f"{options.seed}-long", 2 * quarter, kills_hub=False)
            after = at_rest(pid)
    if after[:2] != before[:2] or after[2] > before[2] + MOST_GROWTH_MIB:
        ledger.find("the hub did not end where it began")
    rows = [[name, f"{count:,}"] for name, count in sorted(ledger.counts.items())]
    for name, first, last in zip(["descriptors", "threads", "heap, MiB"], before, after, strict=True):
        rows.append([f"The hub's {name}, before and after the long round", f"{round(first, 1)}, {round(last, 1)}"])
    rows.append(["Unexplained", str(len(ledger.findings))])
    print(table([f"{4 * quarter:.0f} s, seed {options.seed}", ""], rows))
    raise SystemExit(bool(ledger.findings))


main()
