"""What a byte that was damaged on its way to the host excuses: its own line of the output, and no more."""

import re

from disturb.screen import trimmed

MARK = re.compile(rb"\x1b\]133;[^\a]*\a")


def damaged_lines(printed: bytes, at: int) -> set[int]:
    """`printed` begins in the line of the echo. We know what an echo and a mark must be, so those excuse nothing."""
    number = printed.count(b"\n", 0, at) - 1
    if number < 0 or any(mark.start() <= at < mark.end() for mark in MARK.finditer(printed)):
        return set()
    return {number, number + 1} if printed[at] in b"\r\n" else {number}


def differs_only_in(damaged: set[int], lines: list[str], output: str) -> bool:
    """A damaged line may have become two, or none."""
    if not damaged:
        return False
    pattern = "".join(
        r"(.*\n){0,2}" if number in damaged else re.escape(f"{line.rstrip()}\n") if line.strip() else r"\n?"
        for number, line in enumerate(lines)
    )
    return bool(re.fullmatch(pattern, f"{trimmed(output)}\n"))
