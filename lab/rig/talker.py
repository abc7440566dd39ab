"""A device that prints a boot log over and over, at a rate of its own."""

import os
import pty
import threading
import tty
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from serial import Serial

from rig.cable import OWN_RATES, Cable, cable_from

COMMON_RATES = [9600, 19200, 38400, 57600, 74880, 115200, 230400, 460800, 921600, 1500000]
LOG = Path(__file__).parents[1] / "printouts/samples/bring-up.txt"
# A boot prints in bursts.
LINE_PAUSE_SECONDS = 0.01


@contextmanager
def talker(rate: int, link: Path, text: bytes | None = None) -> Iterator[Cable]:
    device, terminal = pty.openpty()
    tty.setraw(terminal)
    lines, is_over = (LOG.read_bytes() if text is None else text).splitlines(), threading.Event()
    with (
        open(terminal),
        Serial(os.ttyname(terminal), rate) as uart,
        cable_from(device, link, OWN_RATES, usb=True) as cable,
    ):

        def talk() -> None:
            while lines:
                for line in lines:
                    uart.write(line + b"\r\n")
                    if is_over.wait(LINE_PAUSE_SECONDS + len(line) * 10 / rate):
                        return

        (thread := threading.Thread(target=talk)).start()
        try:
            yield cable
        finally:
            is_over.set()
            thread.join()
