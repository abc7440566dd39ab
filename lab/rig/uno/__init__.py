"""An Arduino Uno under simavr, with the real optiboot, Arduino core and avrdude."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig.waiting import eventually

SOURCES = Path(__file__).parent
PLATFORM = Path("/usr/share/arduino/hardware/arduino/avr")
CHIP = ["-mmcu=atmega328p", "-DF_CPU=16000000L", "-Os", "-w"]


def build_bootloader(folder: Path) -> Path:
    """At 0x7c00, since this compiler makes it larger than its usual 512 bytes."""
    elf, image = folder / "optiboot.elf", folder / "optiboot.bin"
    options = ["-DLED_START_FLASHES=3", "-DBAUD_RATE=115200", "-nostartfiles", "-nostdlib"]
    link = "-Wl,--section-start=.text=0x7c00,--section-start=.version=0x7ffe,--relax"
    source = PLATFORM / "bootloaders/optiboot/optiboot.c"
    subprocess.run(["avr-gcc", *CHIP, *options, link, source, "-o", elf], check=True)
    subprocess.run(["avr-objcopy", "-j", ".text", "-O", "binary", elf, image], check=True)
    return image


@contextmanager
def uno(folder: Path) -> Iterator[str]:
    """Yields the port."""
    program, port = folder / "uno", folder / "uno-port"
    subprocess.run(["cc", "-O2", "-w", SOURCES / "board.c", "-lsimavr", "-lutil", "-o", program], check=True)
    with subprocess.Popen([program, build_bootloader(folder), port], stdout=subprocess.DEVNULL) as board:
        try:
            eventually(port.exists)
            yield str(port)
        finally:
            board.kill()


def write_sketch(project: Path, version: int, is_looping: bool = False) -> None:
    project.mkdir(exist_ok=True)
    defines = f'#define VERSION "{version}"\n' + "#define WATCHDOG\n" * is_looping
    (project / "pump.ino").write_text(defines + (SOURCES / "pump.ino").read_text())
    (project / "sketch.yaml").write_text("default_fqbn: arduino:avr:uno\n")
