"""Runs the parts of the benchmark that are named, or all."""

import argparse
import os
import platform
import sys
import time
from pathlib import Path

from bench import (
    adapter,
    backtrace,
    capture,
    console,
    consoles,
    crowd,
    features,
    floods,
    guest,
    limits,
    neighbours,
    peers,
    scaling,
)

PARTS = {
    "adapter": adapter,
    "features": features,
    "guest": guest,
    "peers": peers,
    "console": console,
    "consoles": consoles,
    "crowd": crowd,
    "neighbours": neighbours,
    "backtrace": backtrace,
    "capture": capture,
    "floods": floods,
    "scaling": scaling,
    "limits": limits,
}


def machine() -> str:
    fields = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    model = next((value.strip() for name, _, value in fields if name.strip() == "model name"), platform.machine())
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    return f"{cores} cores of {model}, Linux {platform.release()}, load average {load:.1f} at the start."


def main() -> None:
    summaries = "\n".join(f"  {name:10} {str(part.__doc__).splitlines()[0]}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        "lab/benchmark", epilog=f"parts:\n{summaries}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="part", help="all of them by default")
    names = parser.parse_args().parts or list(PARTS)
    if unknown := set(names) - set(PARTS):
        parser.error(f"no part is called {', '.join(unknown)}; there are {', '.join(PARTS)}")
    print(machine(), flush=True)
    for name in names:
        start = time.monotonic()
        print(f"\n{PARTS[name].run()}", flush=True)
        print(f"({name} took {time.monotonic() - start:.0f} s)", file=sys.stderr)


main()
