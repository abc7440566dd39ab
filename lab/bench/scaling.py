"""Cost against size: output before a prompt, and the log."""

import random
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from bench.cable import Cable
from bench.client import Client
from bench.hub import private_hub
from bench.report import figure, milliseconds, table, verdict
from bench.usage import cpu_seconds, peak_mib

BLOCK_BYTES = 500_000
SIZES = [2_500_000, 25_000_000, 250_000_000]
PROMPT = b"board:~# "
LINE = b"drwxr-xr-x    2 root     root          4096 Jan  4 09:15 /usr/share/doc/package"
OUTPUTS = {
    "Lines": LINE + b"\r\n",
    "A line that never ends": LINE,
    "A progress bar": b"\r\x1b[32m[=========>          ]\x1b[0m 47% 1.2 MB/s\x1b[K",
    "Random bytes": random.Random(0).randbytes(BLOCK_BYTES),
}


def start_command(client: Client, cable: Cable, command: str) -> None:
    client.start("serial_send", command=command, timeout=110)
    cable.expect(command.encode())
    cable.write(command.encode())
    cable.expect(b"\r")
    cable.write(b"\r\n")


def check_command(client: Client, cable: Cable) -> None:
    start_command(client, cable, "true")
    cable.write(b"fine\r\n" + PROMPT)
    result = client.success()
    assert result["output"] == "fine", result


def flood(unit: bytes, size: int) -> tuple[float, float]:
    """The hub's CPU seconds and peak memory. The console has to work afterwards."""
    block = unit * (BLOCK_BYTES // len(unit))
    with Cable() as cable, private_hub() as hub, hub.client() as client:
        client.ok("serial_connect", port=cable.port, web_port=0, mark=False)
        cable.write(PROMPT)
        client.ok("serial_read", wait_for=PROMPT.decode(), timeout=10)
        check_command(client, cable)
        start_command(client, cable, "dump")
        before = cpu_seconds(hub.pid)
        for _ in range(size // BLOCK_BYTES):
            cable.write(block)
        cable.write(b"\r\nthe end\r\n" + PROMPT)
        result = client.success()
        seconds = cpu_seconds(hub.pid) - before
        assert result["output"].endswith("the end") and result["state"] == "prompt", result
        check_command(client, cable)
        return seconds, peak_mib(hub.pid)


def floods() -> Iterator[list[str]]:
    for name, unit in OUTPUTS.items():
        costs = [flood(unit, size) for size in SIZES]
        (middle_time, middle_memory), (last_time, last_memory) = costs[1:]
        cells = [f"{figure(seconds, ' s')}, {figure(memory, ' MiB')}" for seconds, memory in costs]
        yield [name, *cells, verdict(last_time < 15 * middle_time and last_memory < 1.5 * middle_memory)]


def log_times() -> list[list[str]]:
    def timed(count: int, **arguments: Any) -> float:
        start = time.perf_counter()
        result = client.ok("serial_log", **arguments)
        elapsed = time.perf_counter() - start
        assert len(result["lines"]) == count, result
        return elapsed

    with Cable() as cable, private_hub() as hub, hub.client() as client:
        path = Path(client.ok("serial_connect", port=cable.port, web_port=0)["log_file"])
        client.ok("serial_log")
        line = time.strftime("%Y-%m-%d %H:%M:%S  ").encode() + LINE + b"\n"
        block, columns = line * (100_000 // len(line)), []
        for size in [100_000, 10**9]:
            with path.open("ab") as file:
                while file.tell() < size:
                    file.write(block)
            queries: list[tuple[int, dict[str, str]]] = [(20, {}), (20, {"grep": "share"}), (0, {"grep": "absent"})]
            columns.append([median(timed(count, lines=20, **query) for _ in range(21)) for count, query in queries])
    labels = ["The last 20 lines", "The last 20 that match", "A search that finds nothing, and so reads it all"]
    return [[label, *map(milliseconds, times)] for label, *times in zip(labels, *columns, strict=True)]


def run() -> str:
    header = [
        "Before the prompt: CPU time, peak memory",
        *(figure(size / 1e6, " MB") for size in SIZES),
        "Linear, flat",
    ]
    return table(header, floods()) + "\n\n" + table(["`serial_log`", "100 kB file", "1 GB file"], log_times())
