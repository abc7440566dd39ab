"""The other features over the same adapter: login, questions, REPLs, U-Boot, folders, Modbus, crashes and scenarios."""

import os
from collections.abc import Callable, Iterator

from bench.adapter_timing import HEADER, RATE, Board, board_of, command, row, some_source, timed
from bench.hub import private_hub
from bench.interfaces import Caller, Interfaces
from bench.report import table
from rig.agetty import ACCOUNT, AGETTY, LOGIN
from rig.modbus import REGISTERS, modbus_device
from rig.shell_board import at_prompt

POLLS = 20
FILES, FILE_BYTES = 20, 1000
STEPS = 20
UBOOT_BYTES = 20 * 1024
OOPS = "[   12.000001] Kernel panic - not syncing: simulated\r\n[   12.000002] ---[ end Kernel panic ]---\r\n"


def answering(_: Board, call: Caller) -> Callable[[], object]:
    def run() -> None:
        assert call("serial_send", command="read -p 'Erase? [y/N] ' key; echo $key")["state"] == "question"
        assert call("serial_send", command="n")["output"] == "n"

    return run


def to_uboot(board: Board, call: Caller) -> Callable[[], object]:
    (board.host / "file").write_bytes(os.urandom(UBOOT_BYTES))

    def run() -> None:
        assert call("serial_transfer", direction="put", local="file", remote="0x40200000", timeout=600)["verified"]

    return run


def polling(board: Board, call: Caller) -> Callable[[], object]:
    call("open", port=board.cable.port, baudrate=RATE)

    def run() -> None:
        step = {"op": "modbus", "unit": 17, "function": 3, "address": 100, "count": len(REGISTERS)}
        replies = call("script", port=board.cable.port, steps=[step] * POLLS)
        assert [reply["values"] for reply in replies] == [REGISTERS] * POLLS, replies

    return run


def modbus_row() -> list[str]:
    with private_hub() as hub, hub.client() as client, modbus_device(hub.folder / "tty", RATE, usb=True) as cable:
        url = client.ok("serial_connect", port="loop://", web_port=0)["web_url"]
        board = Board(Interfaces(hub, client, url), cable, hub.folder)
        return row(board, f"{POLLS} Modbus polls", polling, POLLS * 21, None)


def alone(label: str, payload: int, column: str, seconds: float) -> list[str]:
    """For work that has one interface, or that a board does only once."""
    cells = {name: f"{seconds:.2f} s" if name == column else "" for name in HEADER[2:5]}
    return [label, f"{payload * 10 / RATE:.3f} s", *cells.values(), "", "none"]


def login_row() -> list[str]:
    with private_hub() as hub, hub.client() as client, at_prompt(AGETTY, hub.folder, {"login": LOGIN}) as board:
        board.cable.baud = RATE
        seconds = timed(
            lambda: client.ok("serial_connect", port=board.cable.port, baudrate=RATE, web_port=0, **ACCOUNT)
        )
        assert board.read("attempts") == "root/s3cret!\n"
    return alone("A login at an agetty that was waiting", 60, "MCP", seconds)


def folder_row(board: Board) -> list[str]:
    (folder := board.host / "tree").mkdir()
    for number in range(FILES):
        (folder / f"{number}.py").write_bytes(some_source(FILE_BYTES))
    seconds = timed(lambda: board.interfaces.mcp("serial_transfer", direction="put", local="tree", remote="tree"))
    assert all((board.folder / "tree" / file.name).read_bytes() == file.read_bytes() for file in folder.iterdir())
    return alone(f"`put` a folder of {FILES} source files", FILES * FILE_BYTES, "MCP", seconds)


def scenario_row(board: Board) -> list[str]:
    steps = '[[step]]\ncommand = "uname -s"\nexpect = "Linux"\n' * STEPS
    (board.host / "steps.toml").write_text(f'port = "{board.cable.port}"\nbaudrate = {RATE}\nweb_port = 0\n{steps}')
    seconds = timed(lambda: board.interfaces.hub.cli("test", "steps.toml").check_returncode())
    return alone(f"A scenario of {STEPS} commands", STEPS * 16, "Command line", seconds)


def crash_row(board: Board) -> list[str]:
    def run() -> None:
        with open(board.folder / "terminal", "w", newline="") as terminal:
            terminal.write(OOPS)
        assert board.interfaces.client.call("serial_read", on_crash="stop", timeout=30)["code"] == "crashed"

    board.interfaces.mcp("serial_send", command='ln -s "$(tty)" terminal')
    return alone("A kernel's panic, until the wait ends", len(OOPS), "MCP", timed(run))


def rows() -> Iterator[list[str]]:
    yield login_row()
    with board_of("bash") as board:
        yield row(board, "A question and its answer", answering, 60, None)
        yield folder_row(board)
        yield scenario_row(board)
        yield crash_row(board)
    function = "def f():\n" + "".join(f"    x{number} = {number} * 2\n" for number in range(38)) + "    return x37\n"
    work = command(f"{function}\nprint(f())", "74")
    for name in ["micropython", "python3.13"]:
        with board_of(name) as board:
            yield row(board, f"A block of 40 lines, {name}", work, len(function), None)
    with board_of("uboot-arm32") as board:
        yield row(board, "A command, U-Boot", command("echo ready", "ready"), 22, None)
        yield row(board, "`put` 20 KB, U-Boot", to_uboot, UBOOT_BYTES, None)
    yield modbus_row()


def run() -> str:
    return table(HEADER, list(rows()))
