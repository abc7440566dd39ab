"""What the peers can't do: a command on a real shell, and a byte's way to the browser."""

import os
import time
from collections.abc import Callable
from functools import partial
from statistics import median, quantiles

from bench.cable import SHELL_PROMPT, Cable, read_until, shell
from bench.hub import private_hub
from bench.page import Page
from bench.peers import SAMPLES, medians, pause
from bench.report import milliseconds, table, verdict

COMMAND = "echo $((6 * 7))"
BYTES_TIMED = 2000


def command_times() -> list[float]:
    """Typed directly; the same with Enter only after the echo; a call that does nothing; and `serial_send`."""
    with private_hub() as hub, shell(hub.folder) as bare, shell(hub.folder) as cable, hub.client() as client:
        client.ok("serial_connect", port=cable.port, device="shell", web_port=0)

        def direct(awaits_echo: bool) -> float:
            pause()
            start = time.perf_counter()
            if awaits_echo:
                os.write(bare.host, COMMAND.encode())
                read_until(bare.host, COMMAND.encode())
            os.write(bare.host, b"\r" if awaits_echo else COMMAND.encode() + b"\r")
            shown = read_until(bare.host, SHELL_PROMPT)
            elapsed = time.perf_counter() - start
            assert b"42\r\n" in shown, shown
            return elapsed

        def sent() -> float:
            pause()
            start = time.perf_counter()
            result = client.ok("serial_send", command=COMMAND)
            elapsed = time.perf_counter() - start
            assert (result["output"], result["exit_code"]) == ("42", 0), result
            return elapsed

        def idle_call() -> float:
            pause()
            start = time.perf_counter()
            client.ok("version")
            return time.perf_counter() - start

        return medians([partial(direct, False), partial(direct, True), idle_call, sent], SAMPLES)


def to_viewer(number: int, cable: Cable, page: Page) -> None:
    byte = bytes([ord("a") + number % 26])
    cable.write(byte)
    page.drawn_until(byte)


def to_device(number: int, cable: Cable, page: Page) -> None:
    key = "abc\r"[number % 4]
    page.send(type="keys", port=cable.port, text=key)
    cable.expect(key.encode())


def page_times(cross: Callable[[int, Cable, Page], None]) -> list[float]:
    times = []
    with Cable() as cable, private_hub() as hub, hub.client() as client:
        web_url = client.ok("serial_connect", port=cable.port, web_port=0)["web_url"]
        with Page(web_url, cable.port) as page:
            for number in range(BYTES_TIMED):
                time.sleep(0.003)
                start = time.perf_counter()
                cross(number, cable, page)
                times.append(time.perf_counter() - start)
    return times


def run() -> str:
    (direct, checked, idle_call, sent), times = command_times(), page_times(to_viewer)
    keys = page_times(to_device)
    slowest, slowest_key = quantiles(times, n=100)[98], quantiles(keys, n=100)[98]
    rows = [
        [
            "`serial_send` on bash, with its exit code",
            f"{milliseconds(sent)}; typed directly, {milliseconds(direct)}",
            f"within 1 ms: {verdict(sent - direct <= 0.001)}",
        ],
        ["Typed directly, with Enter only after the echo", milliseconds(checked), "none"],
        ["An MCP call to the hub that does nothing", milliseconds(idle_call), "none"],
        [
            "Device's byte to the browser's socket",
            f"{milliseconds(median(times))}; 99th percentile, {milliseconds(slowest)}",
            f"99th under 5 ms: {verdict(slowest < 0.005)}",
        ],
        [
            "A key, from the browser's socket to the device",
            f"{milliseconds(median(keys))}; 99th percentile, {milliseconds(slowest_key)}",
            f"99th under 5 ms: {verdict(slowest_key < 0.005)}",
        ],
    ]
    return table(["", "Median", "Target"], rows)
