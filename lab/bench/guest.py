"""The share of the line rate that a guest of a shared port gets."""

import os
import threading
import time
from collections.abc import Iterator

import serial

from bench.adapter_timing import RATE
from bench.hub import private_hub
from bench.report import table, verdict
from rig.cable import cable_to_program

SECONDS = 4
TARGET = 0.95


def share_of_rate(place: str, rate: int) -> float:
    """Random bytes go out and come back at the same time, over a USB adapter."""
    data = os.urandom(rate // 10 * SECONDS)
    with private_hub() as hub, hub.client() as client:
        echo = ["/bin/sh", "-c", "stty raw -echo; touch ready; exec cat"]
        with cable_to_program(echo, hub.folder / "tty", hub.folder, dict(os.environ), usb=True) as cable:
            cable.baud = rate
            shared = client.ok("serial_connect", port=cable.port, baudrate=rate, web_port=0, share=True)
            while not (hub.folder / "ready").exists():
                time.sleep(0.01)
            with serial.serial_for_url(shared[place], rate, timeout=SECONDS * 5) as guest:
                began = time.perf_counter()
                threading.Thread(target=guest.write, args=[data]).start()
                assert guest.read(len(data)) == data
                return SECONDS / (time.perf_counter() - began)


def rows() -> Iterator[list[str]]:
    for rate in [RATE, 921_600]:
        shares = [share_of_rate(place, rate) for place in ["shared_url", "shared_path"]]
        yield [str(rate), *(f"{share:.1%}" for share in shares), f"{TARGET:.0%}: {verdict(min(shares) >= TARGET)}"]


def run() -> str:
    return table(
        ["A guest's share of the rate, both ways at once", "RFC 2217", "Pseudo-terminal", "Target"], list(rows())
    )
