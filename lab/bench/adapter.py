"""Each kind of work over a USB adapter with a 16 ms timer, against the time that its payload needs on the wire."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from bench.adapter_timing import HEADER, RATE, Board, Work, board_of, command, row, some_source, timed
from bench.hub import private_hub
from bench.interfaces import Caller
from bench.report import table, verdict
from rig.consoles import CONSOLES, start, switch_on
from rig.talker import COMMON_RATES, talker

FAST_RATE = 1_500_000


def writing(text: str) -> Work:
    def work(board: Board, call: Caller) -> Callable[[], object]:
        def run() -> None:
            call("serial_send", command=f"cat >written <<'EOF'\n{text}EOF")
            assert (board.folder / "written").read_text() == text

        return run

    return work


def transfer(direction: str, content: Callable[[], bytes], **options: object) -> Work:
    def work(board: Board, call: Caller) -> Callable[[], object]:
        ends, data = [board.host / "file", board.folder / "file"], content()
        source, target = ends if direction == "put" else reversed(ends)
        source.write_bytes(data)

        def run() -> None:
            result = call("serial_transfer", direction=direction, local="file", remote="file", timeout=600, **options)
            assert result["verified"] and target.read_bytes() == data, result

        return run

    return work


def shell_rows(name: str) -> Iterator[list[str]]:
    script = "".join(f'echo "step {number} of the job: $(date)" >>log\n' for number in range(40))
    makefile = "".join(f"t{number}: t{number + 1}\n\t$(CC) -c -o $@ $<\n" for number in range(20))
    with board_of(name) as board:
        yield row(board, f"A command, {name}", command("uname -s", "Linux"), 16, 2)
        yield row(board, f"A heredoc of 40 lines, {name}", writing(script), len(script), 3)
        yield row(board, f"A Makefile of 40 lines, {name}", writing(makefile), len(makefile), 3)
        for direction in ["put", "get"]:
            yield row(board, f"`{direction}` 1 KB, {name}", transfer(direction, lambda: os.urandom(1024)), 1024, 2.5)
        if name == "bash":
            return
        yield row(board, "Long output", command("seq 10001 14000", "14000"), 28_000, 1.1)
        for direction in ["put", "get"]:
            random_bytes, source = (lambda: os.urandom(51_200)), (lambda: some_source(51_200))
            yield row(board, f"`{direction}` 50 KB of random bytes", transfer(direction, random_bytes), 51_200, 1.2)
            yield row(board, f"`{direction}` 50 KB of source", transfer(direction, source), 51_200, None)
            fast = transfer(direction, lambda: os.urandom(1 << 20), baudrate=FAST_RATE)
            yield row(board, f"`{direction}` 1 MB of random bytes, `baudrate` {FAST_RATE}", fast, 1 << 20, 1 / 8)


def mpremote_times(data: bytes) -> dict[str, float]:
    console = CONSOLES["micropython"]
    # Its raw REPL needs line feeds as they are.
    console = replace(console, script=f"stty {RATE} -opost\n{console.script}")
    with private_hub() as hub:
        (folder := hub.folder / "device").mkdir()
        (hub.folder / "file").write_bytes(data)
        with start(console, folder, hub.folder / "tty", usb=True) as cable:
            cable.baud = RATE
            switch_on(console, cable)

            def run(*words: str) -> float:
                command = [sys.executable, "-m", "mpremote", "connect", cable.port, "resume", *words]
                return timed(lambda: subprocess.run(command, cwd=hub.folder, check=True, capture_output=True))

            # Starting Python is no part of a transfer.
            starting = timed(
                lambda: subprocess.run([sys.executable, "-m", "mpremote", "version"], check=True, capture_output=True)
            )
            times = {"put": run("cp", "file", ":file") - starting, "get": run("cp", ":file", "back") - starting}
        assert (hub.folder / "back").read_bytes() == data
        return times


def python_rows() -> Iterator[list[str]]:
    size = 20 * 1024
    peers, floor = mpremote_times(some_source(size)), size * 10 / RATE
    with board_of("micropython") as board:
        for direction, seconds in peers.items():
            label = f"`{direction}` 20 KB of source, MicroPython (mpremote: {seconds:.1f} s)"
            yield row(board, label, transfer(direction, lambda: some_source(size)), size, round(seconds / 2 / floor, 2))


def finding_rates() -> str:
    times, wrong, untold = [], 0, 0
    for rate in COMMON_RATES:
        with private_hub() as hub, hub.client() as client, talker(rate, hub.folder / "tty") as cable:
            client.ok("serial_connect", port=cable.port, baudrate=9600 if rate == 115200 else 115200, web_port=0)
            began = time.perf_counter()
            result = client.call("serial_control", action="baud")
            times.append(time.perf_counter() - began)
            untold += result["status"] != "ok"
            wrong += result["status"] == "ok" and result["baudrate"] != rate
    found = f"{len(times) - wrong - untold} right, {untold} not told, {wrong} wrong"
    target = f"never wrong, under 5 s: {verdict(not wrong and max(times) < 5)}"
    return table(
        ["Finding the rate from a boot log", "Slowest", "Target"],
        [[f"Ten rates: {found}", f"{max(times):.1f} s", target]],
    )


def run() -> str:
    return f"{table(HEADER, [*shell_rows('ash'), *shell_rows('bash'), *python_rows()])}\n\n{finding_rates()}"
