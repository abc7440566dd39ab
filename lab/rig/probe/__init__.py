"""A Cortex-M3 under QEMU that gdb flashes, as through a debug probe, with FreeRTOS and newlib."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig import cortex_m
from rig.cable import cable_from
from rig.loopback import await_listener, free_port

SOURCES = Path(__file__).parent
KERNEL = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "serial-lab/freertos"
TARGET = "thumbv7m-none-eabi"
GCC = ["arm-none-eabi-gcc", "-mcpu=cortex-m3", "-mthumb", "-g"]
NEWLIB = ["-nostartfiles", "--specs=nano.specs", "--specs=nosys.specs"]
LINK = "-Wl,--section-start=.vectors=0,-Ttext=0x100,--entry=reset"


def build(project: Path, version: int, *options: str) -> None:
    """Puts the program where Cargo would."""
    port, output = KERNEL / "portable/GCC/ARM_CM3", project / "target" / TARGET / "debug"
    gcc = [*GCC, "-O1", *(f"-I{folder}" for folder in [SOURCES, cortex_m.SOURCES, KERNEL / "include", port])]
    if not output.exists():
        output.mkdir(parents=True)
        kernel = [KERNEL / name for name in ["tasks.c", "queue.c", "list.c", "portable/MemMang/heap_4.c"]]
        subprocess.run([*gcc, "-c", *kernel, port / "port.c"], cwd=output, check=True)
    inputs = [SOURCES / "pump.c", *output.glob("*.o")]
    defines = [f"-DVERSION={version}", *options, *([] if "-DHEARTBEAT" in options else ["-DHEARTBEAT=0"])]
    subprocess.run([*gcc, *defines, *NEWLIB, LINK, *inputs, "-o", output / "pump"], check=True, capture_output=True)


@contextmanager
def board_with_probe(project: Path) -> Iterator[str]:
    """Makes a Cargo project whose runner is gdb, and yields the port."""
    probe = free_port()
    files = {
        "Cargo.toml": "[package]\nname = 'pump'\n",
        "src/main.rs": "",
        ".cargo/config.toml": f"build.target = '{TARGET}'\ntarget.{TARGET}.runner = 'gdb-multiarch -q -x load.gdb'\n",
        "load.gdb": f"target remote 127.0.0.1:{probe}\nload\nmonitor system_reset\ndetach\n",
    }
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    uart, guest_end = socket.socketpair()
    machine = ["qemu-system-arm", "-M", "mps2-an385", "-nic", "none", "-S", "-gdb", f"tcp:127.0.0.1:{probe}"]
    console = ["-display", "none", "-chardev", f"socket,id=uart,fd={guest_end.fileno()}", "-serial", "chardev:uart"]
    with (
        guest_end,
        subprocess.Popen([*machine, *console], pass_fds=[guest_end.fileno()], stdin=subprocess.DEVNULL) as qemu,
        cable_from(uart.detach(), project / "board", 0, usb=True) as cable,
    ):
        try:
            await_listener(probe)
            yield cable.port
        finally:
            qemu.kill()
