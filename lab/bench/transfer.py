"""A file to and from real Linux and U-Boot, as a share of what a 115200 baud line can carry."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bench.report import figure, milliseconds, table, verdict
from rig.transfers import RAM, Courier, courier_to, random_bytes
from rig.uartist import ROOT

BAUD = 115_200
# With a start bit and a stop bit each.
BYTES_PER_SECOND = BAUD / 10
DATA = random_bytes(200 * 1024)
TARGETS = {"ymodem": 0.9, "shell": 0.6}


@contextmanager
def paced_board(kind: str) -> Iterator[Courier]:
    with tempfile.TemporaryDirectory(prefix="uartist-bench-") as folder, courier_to(kind, Path(folder)) as courier:
        courier.cable.baud = BAUD
        yield courier


def row(board: str, courier: Courier, protocol: str, direction: str, remote: str) -> list[str]:
    """Times the whole call, with starting the far side and the checksum on the board."""
    start = time.perf_counter()
    if direction == "put":
        courier.put(DATA, remote, protocol=protocol)
    else:
        assert courier.get(remote, protocol=protocol) == DATA, "the file came back changed"
    elapsed = time.perf_counter() - start
    share, target = len(DATA) / BYTES_PER_SECOND / elapsed, TARGETS[protocol]
    return [
        f"{board}, `{protocol}` {direction}",
        f"{elapsed:.1f} s",
        # With a decimal, or a near miss would be rounded up to its target.
        f"{share:.1%}",
        f"{target:.0%}: {verdict(share >= target)}",
    ]


def timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def packed_rows(linux: Courier) -> Iterator[list[str]]:
    sources = b"".join(path.read_bytes() for path in sorted((ROOT / "src").rglob("*.rs")))
    program = Path("/usr/bin/make").read_bytes()
    for name, data, target in [("A program, GNU make", program, 1.5), ("Source text", sources[: 512 * 1024], 3)]:
        times = {"put": timed(partial(linux.put, data, "/tmp/packed")), "get": timed(partial(linux.get, "/tmp/packed"))}
        assert linux.download.read_bytes() == data, "the file came back changed"
        for direction, elapsed in times.items():
            ratio = len(data) / BYTES_PER_SECOND / elapsed
            label = f"{name}, {len(data) // 1024} KiB, {direction}"
            yield [label, f"{elapsed:.1f} s", f"{ratio:.2f}x", f"{target}x: {verdict(ratio >= target)}"]
    again = timed(partial(linux.put, data, "/tmp/packed"))
    checksum = timed(partial(linux.output, "sha256sum /tmp/packed"))
    yield ["The same text again", milliseconds(again), f"{figure(again / checksum)}x a `sha256sum` command", "none"]


def run() -> str:
    with paced_board("uboot") as uboot:
        rows = [row("U-Boot", uboot, "ymodem", "put", RAM)]
    with paced_board("linux") as linux:
        rows += [row("Linux", linux, name, way, f"/tmp/{name}") for name in TARGETS for way in ["put", "get"]]
        packed = table(
            ["To and from Linux, `auto`", "Time", "File bytes against the line rate", "Target"], packed_rows(linux)
        )
    header = [f"{len(DATA) // 1024} KiB of random bytes at {BAUD} baud", "Time", "Share of the line rate", "Target"]
    return f"{table(header, rows)}\n\n{packed}"
