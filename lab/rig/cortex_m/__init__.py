"""A Cortex-M3 under QEMU, with a loader and firmware of our own."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig.cable import cable_from

SOURCES = Path(__file__).parent
FLASHER = SOURCES / "flasher.py"


def build(name: str, base: int, folder: Path, *options: str) -> Path:
    """Makes NAME.elf, and NAME.bin beside it."""
    elf = folder / f"{name}.elf"
    target = ["-mcpu=cortex-m3", "-mthumb", "-O2", "-g", "-ffreestanding", "-nostdlib", *options]
    link = [f"-Wl,--defsym=BASE={base}", "-T", str(SOURCES / "link.ld")]
    subprocess.run(["arm-none-eabi-gcc", *target, *link, SOURCES / f"{name}.c", "-o", elf], check=True)
    subprocess.run(["arm-none-eabi-objcopy", "-O", "binary", elf, elf.with_suffix(".bin")], check=True)
    return elf


def build_app(folder: Path, sensor: int) -> Path:
    return build("app", 0x10000, folder, f"-DSENSOR={sensor}u")


@contextmanager
def cortex_m(folder: Path) -> Iterator[str]:
    """Yields the port."""
    uart, guest_end = socket.socketpair()
    machine = ["qemu-system-arm", "-M", "mps2-an385", "-kernel", str(build("loader", 0, folder)), "-nic", "none"]
    console = ["-display", "none", "-chardev", f"socket,id=uart,fd={guest_end.fileno()}", "-serial", "chardev:uart"]
    with (
        guest_end,
        subprocess.Popen([*machine, *console], pass_fds=[guest_end.fileno()], stdin=subprocess.DEVNULL) as qemu,
        cable_from(uart.detach(), folder / "board", 0) as cable,
    ):
        try:
            yield cable.port
        finally:
            qemu.kill()
