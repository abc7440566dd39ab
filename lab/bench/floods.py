"""A summary of a large log, and how true the times of lines and of a boot's pauses are."""

import random
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import quantiles

from bench.cable import Cable
from bench.client import Client
from bench.hub import private_hub
from bench.neighbours import reactions
from bench.report import figure, milliseconds, table, verdict
from bench.usage import peak_mib
from rig.boards import BOOT_SECONDS, board
from rig.images import CACHE, KERNEL_OPTIONS, linux, sh

ERROR = "E (77) i2c: no answer from 0x3c"
RANDOM = random.Random(0)
EXCHANGES, BOOTS, STEP_MS = 200, 3, 200
# It takes the place of the board's own, and the kernel's clock tells how long the step really was.
SLOW_INIT = f"""#!/bin/busybox sh
/bin/busybox mount -t devtmpfs dev /dev
/bin/busybox usleep 1
echo "<0>step: begins" >/dev/kmsg
/bin/busybox usleep {STEP_MS * 1000}
echo "<0>step: has ended" >/dev/kmsg
exec /init
"""


def usual_line(number: int) -> str:
    return f"I ({number}) adc: channel {number % 8} raw {number * 7 % 4096} at 0x{number * 977:08x}"


def named_line(number: int) -> str:
    return f"I ({number}) fs: opened {''.join(RANDOM.choices('ghijklmnopqrstuvwxyz', k=9))}.dat for reading"


def fill_log(client: Client, port: str, megabytes: int, line: Callable[[int], str]) -> None:
    stamp, number = time.strftime("%Y-%m-%d %H:%M:%S  "), 0
    with Path(client.ok("serial_connect", port=port, web_port=0)["log_file"]).open("a") as file:
        file.write(f"{stamp}{ERROR}\n")
        while file.tell() < megabytes * 1_000_000:
            file.write("".join(f"{stamp}{line(number + index)}\n" for index in range(10_000)))
            number += 10_000


def summary(megabytes: int, line: Callable[[int], str]) -> tuple[float, float, bool]:
    """Its seconds, the hub's peak memory, and whether it has found the error in the log's first line."""
    with Cable() as cable, private_hub() as hub, hub.client() as client:
        fill_log(client, cable.port, megabytes, line)
        start = time.perf_counter()
        result = client.ok("serial_log", summary=True)
        return time.perf_counter() - start, peak_mib(hub.pid), result["kinds"][0]["example"].endswith(ERROR)


def summary_rows(name: str, line: Callable[[int], str]) -> list[list[str]]:
    (short, small, _), (long, large, is_found) = summary(25, line), summary(100, line)
    # A search that has stopped early has not found the error, and its time shows nothing.
    is_linear = is_found and long < 5 * short
    return [
        [f"A summary of 100 MB {name}", figure(long, " s"), f"the error, under 3 s: {verdict(is_found and long < 3)}"],
        ["Its time beside that of 25 MB", f"{figure(long / short)}x", f"under 5x: {verdict(is_linear)}"],
        ["The hub's memory beside that", f"{figure(large / small)}x", f"under 1.2x: {verdict(large < 1.2 * small)}"],
    ]


def neighbour_row() -> list[str]:
    with Cable() as cable, private_hub() as hub, hub.client() as client:
        fill_log(client, cable.port, 100, usual_line)
        quiet = quantiles(reactions(hub, None), n=100)[98]
        busy = quantiles(reactions(hub, lambda: client.ok("serial_log", port=cable.port, summary=True)), n=100)[98]
    name = "Another port's reaction meanwhile, 99th percentile"
    return [name, milliseconds(busy), f"within 5 ms of {milliseconds(quiet)}: {verdict(busy - quiet <= 0.005)}"]


def two_ports_row() -> list[str]:
    with Cable() as one, Cable() as other, private_hub() as hub, hub.client() as client:
        for cable in [one, other]:
            client.ok("serial_connect", port=cable.port, web_port=0)
        sent, times = [], []
        for number in range(EXCHANGES):
            time.sleep(RANDOM.uniform(0.005, 0.03))
            cable = RANDOM.choice([one, other])
            times.append(time.perf_counter())
            cable.write(b"line %d\r\n" % number)
            sent.append(f"[{cable.port}] line {number}")
        both = {"ports": [one.port, other.port], "times": True, "max_output": 100_000}
        output = client.ok("serial_read", wait_for=f"line {EXCHANGES - 1}", timeout=10, **both)["output"]
    lines = [line.split(" ", 2) for line in output.splitlines()]
    is_in_order = [text for _, _, text in lines] == sent
    worst = max(abs(float(lines[at][1]) - (times[at] - times[at - 1])) for at in range(1, EXCHANGES))
    target = f"in order, and within 5 ms: {verdict(is_in_order and worst <= 0.005)}"
    return [f"The worst of {EXCHANGES} gaps between two ports' lines is off by", milliseconds(worst), target]


def planted_step(folder: Path) -> tuple[float, float, float | None]:
    """Its milliseconds by the board's own clock, by `times`, and by `slowest` if it is among those."""
    linux.qemu_command()
    (folder / "slow").write_text(SLOW_INIT)
    (folder / "slow").chmod(0o755)
    sh("sh", "-c", '(cat "$0"; echo slow | cpio --quiet -o -H newc) >image', str(CACHE / "initramfs"), cwd=folder)
    qemu = ["--qemu", "-initrd", str(folder / "image"), "-append", f"{KERNEL_OPTIONS} rdinit=/slow"]
    with private_hub() as hub, hub.client(BOOT_SECONDS) as client, board("linux", folder / "tty", *qemu) as port:
        client.ok("serial_connect", port=port, web_port=0)
        output = client.ok("serial_read", wait_for="login: ", timeout=BOOT_SECONDS, times=True, grep="step: ")["output"]
        slowest = client.ok("serial_log", boots=True)["boots"][-1]["slowest"]
    (_, began), (gap, ended) = re.findall(r"\+(\S+) \[ *([0-9.]+)\]", output)
    named = next((pause["ms"] for pause in slowest if pause["before"].endswith("step: has ended")), None)
    return (float(ended) - float(began)) * 1000, float(gap) * 1000, named


def boot_rows() -> list[list[str]]:
    steps = []
    for _ in range(BOOTS):
        with tempfile.TemporaryDirectory() as folder:
            steps.append(planted_step(Path(folder)))
    worst = max(abs(timed - true) for true, timed, _ in steps)
    errors = [abs(named - true) for true, _, named in steps if named is not None]
    listed = f"{len(errors)} of {BOOTS} boots" + (f", off by {figure(max(errors), ' ms')}" if errors else "")
    is_named = len(errors) == BOOTS and max(errors) <= 20
    name = f"`times` for a step of {STEP_MS} ms in Linux's boot is off by"
    return [
        [name, figure(worst, " ms"), f"20 ms: {verdict(worst <= 20)}"],
        ["`slowest` has that step in", listed, f"all, to 20 ms: {verdict(is_named)}"],
    ]


def run() -> str:
    rows = [*summary_rows("of one kind", usual_line), *summary_rows("with a new name in each line", named_line)]
    return table(["Floods and times", "", "Target"], [*rows, neighbour_row(), two_ports_row(), *boot_rows()])
