"""Beside the two peers and the floor. The servers take turns sample by sample, so that load falls on all alike."""

import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from statistics import median

from bench.cable import Cable, copying
from bench.hub import private_hub
from bench.report import figure, milliseconds, table, verdict
from bench.servers import Carrot, Crate, OurConsole, Ours, Server
from bench.usage import MIB, cpu_seconds, pss_mib

SAMPLES = 60
# These times differ by less than they vary.
REACTION_SAMPLES = 200
SLOW_SAMPLES = 9
IDLE_SECONDS = 10
MANY_PORTS = 64
RANDOM = random.Random(0)

Plugged = tuple[Server, Cable]
Row = list[str]


@contextmanager
def plugged(*kinds: type[Server]) -> Iterator[list[Plugged]]:
    with ExitStack() as stack:
        pairs = []
        for kind in kinds:
            cable, server = stack.enter_context(Cable()), kind(stack.enter_context(private_hub()))
            server.client = stack.enter_context(server.launch())
            server.open(cable.port)
            pairs.append((server, cable))
        yield pairs


def medians(measures: Sequence[Callable[[], float]], samples: int) -> list[float]:
    """The first round only warms up."""
    rounds = [[measure() for measure in measures] for _ in range(samples + 1)]
    return [median(column) for column in zip(*rounds[1:], strict=True)]


def pause() -> None:
    """Lets everything fall asleep, and lands anywhere in a peer's polling cycle."""
    time.sleep(RANDOM.uniform(0.005, 0.055))


def bare_reaction(cable: Cable) -> float:
    pause()
    start = time.perf_counter()
    cable.write(b"!")
    cable.expect(b"!")
    return time.perf_counter() - start


def reaction(server: Server, cable: Cable) -> float:
    react = server.arm("?", "!", "y")
    cable.expect(b"?")
    pause()
    start = time.perf_counter()
    cable.write(b"!")
    react()
    cable.expect(b"y")
    elapsed = time.perf_counter() - start
    server.client.success()
    if isinstance(server, OurConsole):
        cable.write(b"\r\n")
    return elapsed


def round_trip(server: Server, cable: Cable) -> float:
    pause()
    start = time.perf_counter()
    server.ask("ping", "pong")
    cable.expect(b"ping")
    cable.write(b"pong")
    answer = server.answer()
    elapsed = time.perf_counter() - start
    assert answer == "pong", answer
    return elapsed


def bulk_read(server: Server, cable: Cable) -> float:
    data = RANDOM.randbytes(MIB)
    device = threading.Thread(target=cable.write, args=[data], daemon=True)
    server.start_reading(MIB)
    pause()
    start = time.perf_counter()
    device.start()
    pieces, left = [], MIB
    while left:
        result = server.client.success()
        pieces.append(result["data"])
        count = result.get("length", result.get("bytes_read"))
        assert count, f"{server.name} lost the last {left} bytes"
        if left := left - count:
            server.start_reading(left)
    elapsed = time.perf_counter() - start
    assert bytes.fromhex("".join(pieces)) == data, f"{server.name} changed the data"
    return elapsed


def start_up(kind: type[Server], opens_port: bool) -> float:
    with Cable() as cable, private_hub() as hub:
        server = kind(hub)
        start = time.perf_counter()
        with server.launch() as server.client:
            assert server.client.tools()
            if opens_port:
                server.open(cable.port)
            return time.perf_counter() - start


def idle_percent(servers: Sequence[Server]) -> list[float]:
    time.sleep(1)
    before = [cpu_seconds(*server.pids()) for server in servers]
    time.sleep(IDLE_SECONDS)
    used = [cpu_seconds(*server.pids()) - earlier for server, earlier in zip(servers, before, strict=True)]
    return [100 * seconds / IDLE_SECONDS for seconds in used]


def lead(label: str, costs: Sequence[float], show: Callable[[float], str], factor: int | None) -> Row:
    """`costs` are the peers' and then ours. Ours is to be `factor` times lower than the better one."""
    ratio = min(costs[:-1]) / costs[-1]
    target = "none" if factor is None else f"{f'{factor}x' if factor > 1 else 'the best'}: {verdict(ratio >= factor)}"
    return [label, *map(show, costs), f"{figure(ratio)}x better", target]


def timings() -> Iterator[Row]:
    with plugged(Carrot, Crate, Ours, OurConsole) as pairs, Cable() as bare, copying(bare.host, bare.host):
        measures = [partial(reaction, *pair) for pair in pairs]
        floor, *peers, script, console = medians([partial(bare_reaction, bare), *measures], REACTION_SAMPLES)
        for tool, ours in [("script", script), ("serial_wait_send", console)]:
            ratio = f"{figure(ours / floor)}x the floor of {milliseconds(floor)}"
            times = map(milliseconds, [*peers, ours])
            yield [
                f"Device's byte to our reply, `{tool}`",
                *times,
                ratio,
                f"within 2x: {verdict(ours <= 2 * floor)}",
            ]
        costs = medians([partial(round_trip, *pair) for pair in pairs[:3]], SAMPLES)
        yield lead("One call: write, then read the reply", costs, milliseconds, 10)
        costs = medians([partial(bulk_read, *pair) for pair in pairs[:3]], SLOW_SAMPLES)
        yield lead("1 MiB read as hex", costs, lambda seconds: figure(MIB / seconds / 1e6, " MB/s"), 5)
    for label, opens_port in [("Start to tool list", False), ("Start to an open port, with no hub running", True)]:
        costs = medians([partial(start_up, kind, opens_port) for kind in (Carrot, Crate, Ours)], SLOW_SAMPLES)
        yield lead(label, costs, milliseconds, None if opens_port else 1)


def footprints() -> Iterator[Row]:
    with plugged(Carrot, Crate, OurConsole) as pairs:
        for pair in pairs:
            pair[0].client.tools()
            reaction(*pair)
        servers = [server for server, _ in pairs]
        # Before a second hub starts, which would share the binary's pages and so halve their count.
        sizes = [pss_mib(*server.pids()) for server in servers]
        yield lead("Memory (PSS), one port", sizes, lambda size: figure(size, " MiB"), 1)
        with plugged(OurConsole) as [(crowded, _)], ExitStack() as stack:
            for _ in range(MANY_PORTS - 1):
                crowded.open(stack.enter_context(Cable()).port)
            *peers, one, many = idle_percent([*servers, crowded])
    for label, others, ours in [("one port", [figure(p, "%") for p in peers], one), ("64 ports", ["", ""], many)]:
        yield [f"Idle CPU, {label}", *others, f"{ours:.3f}%", "", f"under 0.05%: {verdict(ours < 0.05)}"]


def run() -> str:
    return table(["", Carrot.name, Crate.name, Ours.name, "Ratio", "Target"], [*timings(), *footprints()])
