"""Puts a real console on a pseudo-terminal until this process is stopped. Run it in lab/, after install.sh."""

import argparse
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from rig.consoles import CONSOLES, drain, start, switch_on


def main() -> None:
    parser = argparse.ArgumentParser("python -m rig.consoles", description=__doc__)
    parser.add_argument("name", choices=CONSOLES)
    parser.add_argument("link", type=Path)
    parser.add_argument("--silent", action="store_true", help="drop what it printed up to its first prompt")
    parser.add_argument("--baud", type=int, default=0, help="pace the cable; unpaced by default")
    options = parser.parse_args()
    console = CONSOLES[options.name]

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory() as folder,
        start(console, Path(folder), options.link) as cable,
    ):
        cable.baud = options.baud
        switch_on(console, cable)
        if options.silent:
            drain(cable)
        print(f"{console.name} on {options.link}, in {folder}", flush=True)
        signal.pause()


main()
