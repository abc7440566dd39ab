"""Real Linux and U-Boot on an emulated 16550, whose rate reaches the cable as a real UART's would."""

import os
import pty
import subprocess
import tty
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig.cable import OWN_RATES, Cable, cable_from
from rig.images import linux

UBOOT = ["qemu-system-x86_64", "-m", "256", "-bios", "/usr/lib/u-boot/qemu-x86_64/u-boot.rom"]
UBOOT_RAM = "0x2000000"


@contextmanager
def uart_board(kind: str, link: Path) -> Iterator[Cable]:
    """It starts at 115200 baud, behind a USB adapter."""
    program, *options = UBOOT if kind == "uboot" else linux.qemu_command()
    device, terminal = pty.openpty()
    tty.setraw(terminal)
    alone = ["-nic", "none", "-display", "none", "-monitor", "none"]
    console = ["-chardev", f"serial,id=uart,path={os.ttyname(terminal)}", "-serial", "chardev:uart"]
    with (
        open(terminal),
        cable_from(device, link, OWN_RATES, usb=True) as cable,
        subprocess.Popen([program, *alone, *console, *options], stdin=subprocess.DEVNULL) as qemu,
    ):
        try:
            yield cable
        finally:
            qemu.kill()
