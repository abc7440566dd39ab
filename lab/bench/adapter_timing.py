"""Times one kind of work over a USB adapter with a 16 ms timer, through each interface."""

import os
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from bench.hub import private_hub
from bench.interfaces import Caller, Interfaces
from bench.report import figure, verdict
from rig.cable import OWN_RATES, Cable
from rig.consoles import CONSOLES, start, switch_on
from rig.uartist import ROOT

RATE = int(os.environ.get("BENCH_BAUD", "115200"))
HEADER = [f"At {RATE} baud", "Floor", "MCP", "HTTP", "Command line", "Slowest, less 0.1 s, to the floor", "Target"]
# What each call may take beside its share of the floor.
ALLOWANCE_SECONDS = 0.1
SAMPLES = 3
SOURCES = b"".join(path.read_bytes() for path in sorted((ROOT / "lab").glob("*/*.py")))


@dataclass
class Board:
    interfaces: Interfaces
    cable: Cable
    folder: Path

    @property
    def host(self) -> Path:
        return self.interfaces.hub.folder


# Prepares one sample, and returns the call that is timed. That call checks its result.
Work = Callable[[Board, Caller], Callable[[], object]]


@contextmanager
def board_of(name: str) -> Iterator[Board]:
    console = CONSOLES[name]
    console = replace(console, script=f"stty {RATE}\n{console.script}")
    with private_hub() as hub, hub.client(patience=600) as client:
        (folder := hub.folder / "device").mkdir()
        with start(console, folder, hub.folder / "tty", usb=True) as cable:
            cable.baud = OWN_RATES
            connected = client.ok("serial_connect", port=cable.port, baudrate=RATE, web_port=0)
            switch_on(console, cable)
            client.ok("serial_send", command="0")
            yield Board(Interfaces(hub, client, connected["web_url"]), cable, folder)


def timed(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def some_source(size: int) -> bytes:
    start = random.randrange(len(SOURCES) - size)
    return SOURCES[start : start + size].decode(errors="ignore").encode()


def command(text: str, output: str) -> Work:
    def work(_: Board, call: Caller) -> Callable[[], object]:
        def run() -> None:
            result = call("serial_send", command=text, timeout=300)
            assert result["output"].endswith(output) and "uncertain" not in result, result

        return run

    return work


def median_time(board: Board, work: Work, call: Caller, samples: int) -> float:
    return statistics.median(timed(work(board, call)) for _ in range(samples))


def row(board: Board, label: str, work: Work, payload: int, target: float | None) -> list[str]:
    """Work of over two seconds is timed once through each interface, and the slowest decides."""
    floor = payload * 10 / RATE
    times = [median_time(board, work, call, SAMPLES if floor < 2 else 1) for call in board.interfaces.all().values()]
    ratio = max(0, max(times) - ALLOWANCE_SECONDS) / floor
    goal = f"{target:g}x: {verdict(ratio <= target)}" if target else "none"
    cells = [label, figure(floor, " s"), *(f"{seconds:.2f} s" for seconds in times), f"{ratio:.2f}x", goal]
    print(*cells, sep=" | ", file=sys.stderr)
    return cells
