"""What the lab's boards print as they boot, saved as a terminal program would save it."""

import re
import tempfile
from pathlib import Path

import serial

from rig.boards import BOOT_SECONDS, board
from rig.images import CACHE

FOLDER = CACHE / "boot-logs"
LAST_WORDS = {"uboot": b"=> ", "linux": b"login: ", "debian": b"login: "}
CONTROL = re.compile(r"\x1b\[[0-9;?!]*[A-Za-z]|\x1b\][^\x07]*\x07|\x1b.|[\x00-\x08\x0b-\x1f\x7f]")


def record(kind: str) -> str:
    with (
        tempfile.TemporaryDirectory() as folder,
        board(kind, Path(folder, "board")) as link,
        serial.Serial(link, timeout=BOOT_SECONDS) as port,
    ):
        printed = bytes(port.read_until(LAST_WORDS[kind]))
    assert printed.endswith(LAST_WORDS[kind]), f"{kind} did not boot: {printed[-500:]!r}"
    return CONTROL.sub("", printed.decode(errors="ignore")) + "\n"


def boot_logs() -> list[Path]:
    FOLDER.mkdir(parents=True, exist_ok=True)
    logs = {kind: FOLDER / f"{kind}.log" for kind in LAST_WORDS}
    for kind, log in logs.items():
        if not log.exists():
            log.write_text(record(kind))
    return list(logs.values())
