"""Stack dumps of seeded faults and asserts are unwound as gdb and Espressif's decoder unwind them."""

import os
import pty
import re
import tty

import pytest

from rig.faults import fail_on_cortex_m, fail_on_riscv, run
from rig.rounds import ROUNDS

GUESSED = " (guessed)"


@pytest.fixture
def board(uartist, agent):
    """The board's end of a port."""
    device, port = pty.openpty()
    tty.setraw(port)
    agent.ok("serial_connect", port=os.ttyname(port), elf="app.elf", web_port=0)
    with open(device, "wb") as file:
        yield file
    os.close(port)


def agree(ours, gdbs, source):
    """gdb misses some tail calls, and may give an inlined function its caller's line. The source decides there."""
    lines = source.read_text().splitlines()

    def function_at(frame):
        heads = re.findall(r"^\S.* (\w+)\(.*\{$", "\n".join(lines[: int(frame.split(":")[1])]), re.MULTILINE)
        return heads[-1]

    def is_possible(frame):
        return " app.c:" not in frame or function_at(frame) == frame.split()[0]

    def is_tail_call(frame, callee):
        return " app.c:" in frame and f"return {callee.split()[0]}(" in lines[int(frame.split(":")[1]) - 1]

    rest = list(gdbs)
    for callee, frame in zip(["none", *ours], ours, strict=False):
        if rest and (frame == rest[0] or not is_possible(rest[0]) and frame.split()[0] == rest[0].split()[0]):
            rest.pop(0)
        elif not is_tail_call(frame, callee):
            return False
    return not rest and all(map(is_possible, ours))


@pytest.mark.parametrize("fail", [fail_on_cortex_m, fail_on_riscv])
def test_every_frame_is_gdbs(uartist, agent, board, fail):
    differences, frames, guesses = {}, 0, 0
    for seed in range(ROUNDS * 3):
        failure = fail(uartist.folder, seed)
        assert len(failure.frames) >= 3, (seed, failure)
        board.write(failure.report + b"rst:0xc (SW_CPU_RESET)\r\n")
        board.flush()
        alerts = agent.ok("serial_read", wait_for="SW_CPU_RESET", timeout=60)["alerts"]
        ours = next(alert for alert in alerts if alert["kind"] == "crash").get("backtrace", [])
        frames, guesses = frames + len(ours), guesses + sum(frame.endswith(GUESSED) for frame in ours)
        if not agree([frame.removesuffix(GUESSED) for frame in ours], failure.frames, uartist.folder / "app.c"):
            differences[seed] = (ours, failure.frames)
    print(f"{frames} frames, of which {guesses} are guessed")
    assert not differences, "\n".join(f"{seed}:\n{ours}\n{gdbs}" for seed, (ours, gdbs) in differences.items())
    assert guesses * 10 <= frames


def test_without_call_frame_information_the_callers_are_marked_as_guesses(uartist, agent, board):
    failure = fail_on_riscv(uartist.folder, 0)
    run(uartist.folder, "riscv64-unknown-elf-objcopy", "-R", ".debug_frame", "-R", ".eh_frame", "app.elf")
    board.write(failure.report)
    board.flush()
    first, *callers = agent.call("serial_read", on_crash="stop", timeout=60)["alerts"][0]["backtrace"]
    assert first == failure.frames[0] and all(caller.endswith(GUESSED) for caller in callers), callers
    assert callers[-1] == failure.frames[-1] + GUESSED
