"""A capture of 10,000 lines a second, saved as CSV."""

import time

from bench.cable import Cable
from bench.hub import private_hub
from bench.report import figure, table, verdict
from bench.usage import cpu_seconds, peak_mib

RATE, SECONDS, BATCH = 10_000, 10, 20


def run() -> str:
    with Cable() as cable, private_hub() as hub, hub.client() as client:
        client.ok("serial_connect", port=cable.port, baudrate=3_000_000, web_port=0)
        client.start("serial_capture", seconds=SECONDS + 2, save="data.csv")
        time.sleep(0.5)
        start, memory = time.perf_counter(), []
        for first in range(0, RATE * SECONDS, BATCH):
            time.sleep(max(0, start + first / RATE - time.perf_counter()))
            cable.write(b"".join(b"n:%d,x:%.3f\r\n" % (n, n % 977 / 7) for n in range(first, first + BATCH)))
            if first == RATE * SECONDS // 4:
                memory.append(peak_mib(hub.pid))
        rate, result = RATE * SECONDS / (time.perf_counter() - start), client.success()
        memory.append(peak_mib(hub.pid))
        load = (cpu_seconds(hub.pid) + cpu_seconds(client.process.pid)) / SECONDS
        saved = [line.split(",")[1] for line in (hub.folder / "data.csv").read_text().splitlines()[1:]]
    is_whole = saved == [str(number) for number in range(RATE * SECONDS)] and result["lines"] == len(saved)
    rows = [
        ["Lines counted and saved", f"{result['lines']:,} of {RATE * SECONDS:,}", f"all: {verdict(is_whole)}"],
        ["Memory at the end", f"{figure(memory[1] / memory[0])}x that after a quarter of the time", "none"],
        ["CPU, with the hub's", figure(load * 100, "% of a core"), "none"],
    ]
    return table([f"`serial_capture` of {rate:,.0f} lines a second", "", "Target"], rows)
