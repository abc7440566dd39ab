"""A crash report decoded against a large ELF file, and what that costs another port."""

import subprocess
import time
from pathlib import Path
from statistics import median, quantiles

from bench.cable import Cable
from bench.hub import private_hub
from bench.neighbours import reactions
from bench.report import figure, milliseconds, table, verdict

FUNCTIONS = 400
TARGET_BYTES = 50e6
CRASHES = 7


def build(folder: Path) -> tuple[Path, list[int]]:
    """Links many copies of one unit, so that nearly all of the file is debug information. Returns places in it."""
    body = "".join(f"int v{n} = step(x + {n}); x ^= v{n} * v{n};\n" for n in range(12))
    functions = "".join(
        f"__attribute__((used)) static int f{n}(int x) {{\n{body}return x; }}\n" for n in range(FUNCTIONS)
    )
    (folder / "unit.c").write_text(f"static inline int step(int x) {{ return x * 7 + (x >> 3); }}\n{functions}")
    subprocess.run(["gcc", "-g", "-O1", "-fno-pic", "-c", "unit.c"], cwd=folder, check=True)
    link = ["ld", "-e", "0", "-o", "app.elf"]
    subprocess.run([*link, "unit.o"], cwd=folder, check=True)
    copies = int(TARGET_BYTES / (folder / "app.elf").stat().st_size * 1.05) + 1
    subprocess.run([*link, *["unit.o"] * copies], cwd=folder, check=True)
    symbols = subprocess.check_output(["nm", "-n", "app.elf"], cwd=folder, text=True).splitlines()
    code = [int(line.split()[0], 16) + 8 for line in symbols if " t f" in line]
    return folder / "app.elf", code[:: len(code) // 12][:12]


def run() -> str:
    with private_hub() as hub, Cable() as cable, hub.client() as client:
        elf, addresses = build(hub.folder)
        client.ok("serial_connect", port=cable.port, web_port=0, elf=elf.name)
        trace = " ".join(f"{address:#010x}:0x3ffb5c40" for address in addresses)
        # A hash in the report has the whole file hashed too.
        report = f"abort() was called\r\nBacktrace: {trace}\r\nELF file SHA256: 123456789\r\nrst:0xc (SW_CPU_RESET)\r\n"
        times: list[float] = []

        def crash() -> None:
            elf.touch()
            start = time.perf_counter()
            cable.write(report.encode())
            result = client.call("serial_read", on_crash="stop", timeout=60)
            times.append(time.perf_counter() - start)
            (alert,) = (alert for alert in result["alerts"] if alert["kind"] == "crash")
            assert len(alert["backtrace"]) >= len(addresses) and " at unit.c:" in alert["backtrace"][0], result

        for _ in range(CRASHES):
            crash()
        alone, size = max(times), elf.stat().st_size
        quiet, beside = reactions(hub, None), reactions(hub, crash)
    delay = quantiles(beside, n=100)[98] - quantiles(quiet, n=100)[98]
    rows = [
        [f"Report to backtrace, worst of {CRASHES}", milliseconds(alone), f"under 1 s: {verdict(alone < 1)}"],
        [
            "Another port's reaction meanwhile",
            f"median {figure(median(beside) / median(quiet))}x the quiet one; 99th percentile {delay * 1000:+.1f} ms",
            f"within 5 ms: {verdict(delay <= 0.005)}",
        ],
    ]
    return table([f"An ELF file of {size / 1e6:.0f} MB, read anew each time", "", "Target"], rows)
