"""A faster rate for a transfer's data, and finding a rate, over a cable on which each end has a rate of its own."""

import json
import os
import random
import signal
import time
import zlib
from contextlib import contextmanager

import pytest

from rig.boards import await_login, log_in, stop_autoboot
from rig.cable import OWN_RATES
from rig.consoles import CONSOLES
from rig.rates import rate_of
from rig.rounds import ROUNDS
from rig.shell_board import at_prompt
from rig.talker import talker
from rig.transfers import Courier, random_bytes
from rig.uart_boards import UBOOT_RAM, uart_board
from rig.uartist import Uartist
from rig.waiting import eventually

SLOW, FAST = 9600, 115200


def rates(courier):
    return rate_of(courier.cable.to_host.sink), rate_of(courier.cable.to_device.sink)


@contextmanager
def slowed(kind, folder):
    uartist = Uartist(folder)
    with uart_board(kind, folder / "cable") as cable, uartist.agent() as agent:
        if kind == "uboot":
            stop_autoboot(agent, cable.port)
        else:
            await_login(agent, cable.port)
            log_in(agent, cable.port)
        slowing = f"setenv baudrate {SLOW}" if kind == "uboot" else f"sleep 1; stty {SLOW}; read -r line"
        agent.run(slowing, timeout=0.3, on_timeout="leave")
        eventually(lambda: rate_of(cable.to_device.sink) == SLOW)
        agent.ok("serial_control", action="baud", baudrate=SLOW)
        time.sleep(0.2)
        agent.ok("serial_raw", data="\\r")
        yield Courier(uartist, agent, cable)
    uartist.stop()


@pytest.fixture(scope="module", params=["linux", "uboot"])
def board(request, tmp_path_factory):
    with slowed(request.param, tmp_path_factory.mktemp(request.param)) as courier:
        courier.remote = UBOOT_RAM if request.param == "uboot" else "/tmp/file"
        yield courier


def assert_back(board):
    assert board.output("echo back") == "back"
    assert rates(board) == (SLOW, SLOW)


def test_the_data_goes_fast_both_ways_and_the_console_returns(board):
    data, seen = random_bytes(20_000), set()
    board.cable.to_device.damage = lambda chunk: seen.add(rates(board)) or chunk
    assert "warning" not in board.put(data, board.remote, baudrate=FAST)
    board.cable.to_device.damage = None
    assert (FAST, FAST) in seen
    assert_back(board)
    size = {"size": 3000} if board.remote == UBOOT_RAM else {}
    assert board.get(board.remote, baudrate=FAST, **size) == data[: size.get("size")]
    assert_back(board)


def test_a_rate_that_the_board_lacks_falls_back_and_says_so(board):
    data = random_bytes(1500, seed=1)
    assert "not at 1500000" in board.put(data, board.remote, baudrate=1_500_000)["warning"]
    assert_back(board)
    if board.remote == UBOOT_RAM:
        assert board.output(f"printenv baudrate; crc32 {UBOOT_RAM} 5dc").split()[::7] == [
            f"baudrate={SLOW}",
            f"{zlib.crc32(data):08x}",
        ]


def cancel(board, call):
    call.cancel()
    board.await_end()


def kill_hub(board, call):
    os.kill(json.loads((board.uartist.home / "hub.json").read_text())["pid"], signal.SIGKILL)
    call.result()
    # A shell comes back by itself, after a silence.
    if board.remote != UBOOT_RAM:
        eventually(lambda: rates(board)[1] == SLOW and time.monotonic() - board.cable.to_device.delivered_at > 6)
    board.agent.ok("serial_connect", port=board.cable.port, baudrate=SLOW, web_port=0)


def unplug(board, call):
    with board.cable.unplugged():
        call.result()
    eventually(lambda: board.agent.ok("serial_status")["state"] == "prompt" and rates(board) == (SLOW, SLOW))
    board.await_end()


@pytest.mark.parametrize("interruption", [cancel, kill_hub, unplug])
@pytest.mark.parametrize("number", range(max(1, ROUNDS // 2)))
def test_the_console_returns_after_an_interruption_at_any_moment(board, interruption, number):
    call = board.start_put(random_bytes(60_000, seed=number), board.remote, baudrate=FAST)
    eventually(lambda: rates(board)[1] == FAST)
    time.sleep(random.Random(f"{interruption.__name__} {number}").uniform(0, 3))
    interruption(board, call)
    assert_back(board)


def test_a_named_device_has_a_rate_for_its_transfers(uartist, agent, tmp_path):
    with at_prompt(CONSOLES["dash"], tmp_path) as shell:
        uartist.configure(f"[devices.kit]\nport = '{shell.cable.port}'\nbaudrate = 38400\ntransfer_baudrate = 921600")
        shell.cable.baud, seen = OWN_RATES, set()
        shell.cable.to_device.damage = lambda chunk: seen.add(rate_of(shell.cable.to_device.sink)) or chunk
        agent.ok("serial_connect", port="kit", web_port=0)
        Courier(uartist, agent, shell.cable).put(data := random_bytes(50_000), "file")
        assert (shell.folder / "file").read_bytes() == data and seen == {38400, 921600}


@pytest.mark.parametrize("rate", [9600, 74880, 115200, 250_000, 1_500_000])
def test_the_rate_is_found_by_listening_alone(agent, tmp_path, rate):
    with talker(rate, tmp_path / "port") as cable:
        agent.ok("serial_connect", port=cable.port, baudrate=57600, web_port=0)
        eventually(lambda: "finds it" in agent.ok("serial_status").get("warning", ""))
        sent = len(cable.to_device.carried)
        assert agent.ok("serial_control", action="baud", timeout=30)["baudrate"] == rate
        assert rate_of(cable.to_host.sink) == rate and len(cable.to_device.carried) == sent


@pytest.mark.parametrize(("text", "cause"), [(b"", "said nothing"), (random_bytes(5000), "reads as text")], ids=len)
def test_a_rate_that_cannot_be_told_stays(agent, tmp_path, text, cause):
    with talker(115200, tmp_path / "port", text) as cable:
        agent.ok("serial_connect", port=cable.port, baudrate=57600, web_port=0)
        result = agent.call("serial_control", action="baud", timeout=1.5)
        assert result["code"] == "mismatch" and cause in result["message"], result
        assert rate_of(cable.to_host.sink) == 57600
