"""128 consoles at 921600 baud each, all logged and one watched."""

import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.cable import Cable
from bench.hub import private_hub
from bench.page import Page
from bench.report import figure, table, verdict
from bench.usage import cpu_seconds, peak_mib

PORTS = int(os.environ.get("BENCH_PORTS", "128"))
BYTES_PER_SECOND = 92_160
SECONDS = 15
TICK = 0.004
# A pseudo-terminal makes its writer wait, where a UART would drop bytes once its driver's buffer is full.
DRIVER_BYTES = 64 * 1024
STAMP_BYTES = len("2027-01-04 09:15:02  ")


def play(cables: list[Cable], stream: bytes) -> int:
    """Sends the stream on every cable at the line's pace. Returns the most bytes that one had to hold back."""
    sent, backlog, view, start = [0] * len(cables), 0, memoryview(stream), time.perf_counter()
    for cable in cables:
        os.set_blocking(cable.device, False)
    while min(sent) < len(stream):
        elapsed = time.perf_counter() - start
        assert elapsed < SECONDS * 10, "the hub has stopped reading"
        due = min(len(stream), int(elapsed * BYTES_PER_SECOND))
        for index, cable in enumerate(cables):
            with contextlib.suppress(BlockingIOError):
                sent[index] += os.write(cable.device, view[sent[index] : due])
        backlog = max(backlog, due - min(sent))
        time.sleep(TICK - (time.perf_counter() - start) % TICK)
    return backlog


def device_lines(folder: Path) -> list[bytes]:
    lines = (line[STAMP_BYTES:] for file in sorted(folder.iterdir()) for line in file.read_bytes().splitlines())
    return [line for line in lines if not line.startswith(b">>> ")]


def run() -> str:
    template = b"%08d sensor=imu0 ax=+0.0132 ay=-0.9981 az=+0.0410 temp=41.25 status=ok"
    lines = [template % number for number in range(BYTES_PER_SECOND * SECONDS // len(template % 0 + b"\r\n"))]
    stream = b"\r\n".join([*lines, b""])
    with contextlib.ExitStack() as stack:
        cables = [stack.enter_context(Cable()) for _ in range(PORTS)]
        hub = stack.enter_context(private_hub())
        client = stack.enter_context(hub.client())
        consoles = [client.ok("serial_connect", port=cable.port, baudrate=921_600, web_port=0) for cable in cables]
        page = stack.enter_context(Page(consoles[0]["web_url"], cables[0].port))
        drawing = stack.enter_context(ThreadPoolExecutor()).submit(page.drawn_until, lines[-1] + b"\r\n")
        cpu_before, start = cpu_seconds(hub.pid), time.perf_counter()
        backlog = play(cables, stream)
        load = (cpu_seconds(hub.pid) - cpu_before) / (time.perf_counter() - start)
        is_drawn = drawing.result().endswith(stream)
        for cable in cables:
            while client.ok("serial_status", port=cable.port)["rx_bytes"] < len(stream):
                assert time.perf_counter() - start < SECONDS * 11, "bytes were lost before the hub counted them"
        memory = peak_mib(hub.pid, client.process.pid)
        hub.stop()
        whole = sum(device_lines(Path(console["log_file"]).parent) == lines for console in consoles)
    rows = [
        ["Logs that hold every line", f"{whole} of {PORTS}", f"all: {verdict(whole == PORTS)}"],
        ["The viewer got every byte", "yes" if is_drawn else "no", verdict(is_drawn)],
        ["Most held back on one port", figure(backlog / 1024, " KiB"), f"under 64: {verdict(backlog < DRIVER_BYTES)}"],
        ["Peak memory (RSS)", figure(memory, " MiB"), f"under 256: {verdict(memory < 256)}"],
        ["The hub's CPU", figure(load * 100, "% of a core"), "none"],
    ]
    return table([f"{PORTS} ports at 921600 baud for {SECONDS} s", "", "Target"], rows)
