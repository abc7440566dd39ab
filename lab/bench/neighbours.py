"""One port's reaction while another gets the costliest work that we know of."""

import multiprocessing
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median, quantiles

from bench.cable import Cable
from bench.client import Client
from bench.hub import Hub, private_hub
from bench.report import milliseconds, table, verdict

SAMPLES = 1000
# 3 Mbaud, in the pieces that a driver hands over.
PIECE_BYTES, PIECE_SECONDS = 3000, 0.01
RANDOM = random.Random(0)

Work = Callable[[], object]


@contextmanager
def repeating(work: Work | None) -> Iterator[None]:
    """In a process of its own, so that it takes no turns with the one that measures."""

    def repeat() -> None:
        while work and not is_over.is_set():
            work()

    context = multiprocessing.get_context("fork")
    is_over = context.Event()
    process = context.Process(target=repeat, daemon=True)
    process.start()
    try:
        yield
    finally:
        is_over.set()
        process.join()
    assert process.exitcode == 0, "the neighbour failed"


def reactions(hub: Hub, neighbour: Work | None) -> list[float]:
    times = []
    with Cable() as cable, hub.client(name="reacting") as client, repeating(neighbour):
        client.ok("serial_connect", port=cable.port, web_port=0)
        for _ in range(SAMPLES):
            client.start("serial_wait_send", port=cable.port, trigger="?", wait_for="!", send_data="y", enter=False)
            cable.expect(b"?")
            time.sleep(RANDOM.uniform(0.002, 0.004))
            start = time.perf_counter()
            cable.write(b"!\r\n")
            cable.expect(b"y")
            times.append(time.perf_counter() - start)
            client.success()
        client.ok("serial_disconnect", port=cable.port)
    return times


def pour(cable: Cable, data: bytes) -> None:
    """At the line's pace. What the port has no room for is dropped, as by a UART."""
    os.set_blocking(cable.device, False)
    for start in range(0, len(data), PIECE_BYTES):
        with suppress(BlockingIOError):
            os.write(cable.device, data[start : start + PIECE_BYTES])
        time.sleep(PIECE_SECONDS)


def progress_bar(cable: Cable, _: Client) -> Work:
    bar = b"\r\x1b[32m[=========>          ]\x1b[0m 47% 1.2 MB/s\x1b[K" * 5000
    messages = b"".join(b"[  100.%06d] mmc0: retrying a block\r\n" % number for number in range(2000))
    return lambda: pour(cable, bar + messages + b"\r\n")


def random_bytes(cable: Cable, _: Client) -> Work:
    data = RANDOM.randbytes(100_000)
    return lambda: pour(cable, data)


def costly_regex(cable: Cable, client: Client) -> Work:
    data = bytes(RANDOM.choices(b"ab", k=100_000))

    def work() -> None:
        client.start("serial_read", port=cable.port, wait_for="a[ab]{250}[^ab]", regex=True, timeout=0.3)
        pour(cable, data)
        assert client.result()["code"] == "timeout"

    return work


def log_search(cable: Cable, client: Client) -> Work:
    line = time.strftime("%Y-%m-%d %H:%M:%S  ").encode() + b"drwxr-xr-x 2 root root 4096 /usr/share/doc\n"
    with Path(client.ok("serial_status", port=cable.port)["log_file"]).open("ab") as file:
        file.write(line * 4_000_000)
    return lambda: client.ok("serial_log", port=cable.port, grep=r"\w{20}\s+\w{20}")


NEIGHBOURS = {
    "A progress bar of 240 kB, then kernel lines": progress_bar,
    "Random bytes": random_bytes,
    "The regex `a[ab]{250}[^ab]` on a flood": costly_regex,
    "Searches of a log of 250 MB": log_search,
}


def run() -> str:
    with private_hub() as hub:
        quiet = reactions(hub, None)
        usual = quantiles(quiet, n=100)[98]
        rows = [["None", milliseconds(median(quiet)), milliseconds(usual), ""]]
        for name, prepare in NEIGHBOURS.items():
            with Cable() as cable, hub.client() as client:
                client.ok("serial_connect", port=cable.port, web_port=0)
                times = reactions(hub, prepare(cable, client))
                client.ok("serial_disconnect", port=cable.port)
            slowest = quantiles(times, n=100)[98]
            target = f"within 5 ms of that: {verdict(slowest - usual <= 0.005)}"
            rows.append([name, milliseconds(median(times)), milliseconds(slowest), target])
    return table([f"The neighbour, for {SAMPLES} reactions", "Median", "99th percentile", "Target"], rows)
