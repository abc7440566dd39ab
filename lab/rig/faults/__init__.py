"""Firmware that fails by a seed, on Cortex-M and on RISC-V under QEMU, and gdb's backtrace of each failure."""

import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from random import Random

from rig import cortex_m, probe
from rig.faults.program import GROWING_FRAME, INTERRUPT, program

SOURCES = Path(__file__).parent
LEVELS = ["-O0", "-Og", "-O1", "-O2", "-Os", "-O3"]
PROCESSORS = [["-mcpu=cortex-m0"], ["-mcpu=cortex-m3"], ["-mcpu=cortex-m4", "-mfloat-abi=hard"]]
QUIET = ["-nic", "none", "-display", "none", "-monitor", "none"]


@dataclass
class Failure:
    report: bytes
    # The innermost first, as uartist spells them.
    frames: list[str]


def run(folder: Path, *command: str | Path) -> str:
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done
    return done.stdout


def backtrace(folder: Path, target: list[str], *commands: str) -> list[str]:
    steps = ["set print frame-arguments none", f"target remote | exec {shlex.join(target)}", *commands]
    gdb = ["gdb-multiarch", "--batch", "-nx", *(f"-ex={step}" for step in steps), "app.elf"]
    # Its exit code only tells whether QEMU has answered `kill` before it went.
    done = subprocess.run(gdb, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    return done.stdout.splitlines()


def frames_in(lines: list[str]) -> list[str]:
    found = (re.match(r"#\d+ +(?:0x\w+ in )?(\w+) \(.*\) at (?:.*/)?(\S+)", line) for line in lines)
    return [f"{frame[1]} at {frame[2]}" for frame in found if frame]


def fail_on_cortex_m(folder: Path, seed: int) -> Failure:
    """gdb looks at the processor itself."""
    random = Random(seed)
    style = random.randrange(4)
    # A frame that grows can't be left without R7.
    (folder / "app.c").write_text(program(random, [INTERRUPT, GROWING_FRAME] if style < 2 else [INTERRUPT]))
    options = [LEVELS[seed % len(LEVELS)], f"-DSTYLE={style}", f"-I{cortex_m.SOURCES}", *probe.NEWLIB, probe.LINK]
    run(folder, *probe.GCC, *random.choice(PROCESSORS), *options, "app.c", SOURCES / "cortex_m.c", "-o", "app.elf")
    qemu = ["qemu-system-arm", "-M", "mps2-an386", *QUIET, "-kernel", "app.elf", "-serial", "file:report"]
    steps = ["break *hard_fault", "continue", "bt", "break reported", "continue", "kill"]
    lines = backtrace(folder, [*qemu, "-S", "-gdb", "stdio"], *steps)
    return Failure((folder / "report").read_bytes(), frames_in(lines)[1:])


def fail_on_riscv(folder: Path, seed: int) -> Failure:
    """gdb sees the report through Espressif's decoder."""
    random = Random(seed)
    (folder / "app.c").write_text(program(random, [GROWING_FRAME]))
    gcc = ["riscv64-unknown-elf-gcc", "-march=rv32imac", "-misa-spec=2.2", "-mabi=ilp32", "-g", "-nostdlib"]
    options = [LEVELS[seed % len(LEVELS)], *random.sample(["-mno-relax", "-msave-restore", "-ffreestanding"], 1)]
    link = ["-Wl,--defsym=BASE=0x80000000", "-T", str(cortex_m.SOURCES / "link.ld")]
    run(folder, *gcc, *options, *link, "app.c", SOURCES / "riscv.c", "-lgcc", "-o", "app.elf")
    run(
        folder,
        "qemu-system-riscv32",
        "-M",
        "virt",
        "-bios",
        "none",
        *QUIET,
        "-kernel",
        "app.elf",
        "-serial",
        "file:report",
    )
    lines = backtrace(folder, [sys.executable, "-m", "esp_idf_panic_decoder", "report"], "bt")
    return Failure((folder / "report").read_bytes(), frames_in(lines))
