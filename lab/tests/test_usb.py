"""uartist inside the Linux board, on the kernel's own USB serial drivers and QEMU's FTDI adapters."""

import os
import shutil
import termios

import pytest

from rig.cable import cable_to_program
from rig.terminal import terminal
from rig.usb_board import usb_board
from rig.waiting import eventually

EVERY_BYTE = bytes(range(256))


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    with usb_board(tmp_path_factory.mktemp("usb")) as board:
        yield board


@pytest.fixture
def board(booted):
    yield booted
    for listed in booted.agent.ok("serial_list_ports")["ports"]:
        if listed.get("open_by"):
            booted.agent.call("close", port=listed["port"])
            booted.agent.call("serial_disconnect", port=listed["port"])
    for serial_number in list(booted.adapters):
        booted.unplug(serial_number)


@pytest.fixture
def agent(board):
    return board.agent


@pytest.fixture
def device():
    with terminal() as device:
        yield device


@pytest.fixture
def other_device():
    with terminal() as device:
        yield device


@pytest.fixture
def port(device, board):
    return board.plug("FT42", device.path)


@pytest.fixture
def shell(tmp_path, board, agent):
    """The cable of a dash, which the agent has connected to through an adapter."""
    (tmp_path / "files").mkdir()
    env = {"PATH": "/usr/bin:/bin", "PS1": "board $ "}
    with cable_to_program([shutil.which("dash"), "-i"], tmp_path / "cable", tmp_path / "files", env) as cable:
        agent.ok("serial_connect", port=board.plug("FT42", cable.port), web_port=0)
        assert agent.run("echo hello", timeout=60)["output"] == "hello"
        yield cable


def assert_bytes_cross(agent, port, device, data=EVERY_BYTE):
    agent.ok("write", port=port, hex=data.hex())
    assert device.read(len(data)) == data
    device.write(data)
    assert bytes.fromhex(agent.ok("read", port=port, size=len(data), exact=True, timeout=60)["data"]) == data


def test_an_adapter_is_listed_first_and_a_platform_uart_too(board, agent, port):
    ports = agent.ok("serial_list_ports")["ports"]
    adapter = {"port": port, "description": "QEMU QEMU USB SERIAL", "vid": "0403", "pid": "6001"}
    assert ports[0] == {**adapter, "serial_number": "FT42"}
    assert board.run("basename $(readlink /sys/class/tty/ttyS1/device/subsystem)") == "platform"
    assert "/dev/ttyS1" in [listed["port"] for listed in ports]


def test_every_byte_value_crosses_with_low_latency(board, agent, port, device):
    latency = f"cat /sys/bus/usb-serial/devices/{os.path.basename(port)}/latency_timer"
    assert board.run(latency) != "1"
    assert "warning" not in agent.ok("open", port=port, baudrate=57_600)
    assert (board.run(latency), device.speed()) == ("1", termios.B57600)
    assert_bytes_cross(agent, port, device)


def test_lines_and_break_reach_the_adapter(board, agent, port):
    agent.ok("open", port=port)
    board.shims.forget_line_changes()
    result = agent.ok("serial_control", action="lines", dtr=False)
    assert (result["cts"], result["dsr"], result["cd"]) == (True, False, False)
    agent.ok("serial_control", action="reset", line="rts")
    assert board.shims.line_changes() == ["DTR off", "RTS off", "RTS on"]
    before = len(board.breaks())
    agent.ok("serial_control", action="break")
    assert board.breaks()[before:] == [True, False]


def test_opening_and_resuming_with_both_lines_off_never_leaves_rts_on_alone(board, agent, port):
    board.shims.forget_line_changes()
    agent.ok("open", port=port, dtr=False, rts=False)
    assert board.shims.line_changes()[-2:] == ["RTS off", "DTR off"]
    agent.ok("serial_control", action="release")
    board.shims.forget_line_changes()
    agent.ok("serial_control", action="resume")
    assert board.shims.line_changes() == ["DTR on", "RTS on", "RTS off", "DTR off"]


def test_odd_rates_reach_the_divisor_and_one_beyond_the_chip_is_refused(board, agent, port):
    assert "warning" not in agent.ok("open", port=port, baudrate=74_880)
    assert board.rates()[-1] == pytest.approx(74_880, rel=0.005)
    agent.ok("serial_control", action="baud", baudrate=250_000)
    assert board.rates()[-1] == 250_000
    assert agent.call("serial_control", action="baud", baudrate=12_000_000)["code"] == "unsupported"
    assert board.rates()[-1] == agent.ok("serial_status")["baudrate"] == 250_000


def test_a_released_adapter_serves_another_program_and_comes_back(board, agent, port, device):
    agent.ok("open", port=port, baudrate=57_600)
    flash = f"su admin -c 'stty -F {port} 9600 && printf image >{port}' 2>&1"
    assert "busy" in board.run(f"chmod 666 {port}; {flash}; true")
    agent.ok("serial_control", action="release")
    board.run(flash)
    assert (device.read(5), device.speed()) == (b"image", termios.B9600)
    agent.ok("serial_control", action="resume")
    assert device.speed() == termios.B57600
    assert_bytes_cross(agent, port, device)


def test_a_command_ends_at_an_unplug_and_the_console_returns_under_another_name(board, agent, shell, device):
    waiting = agent.start("serial_send", command="echo $((6 * 7)); sleep 1000", timeout=300)
    eventually(lambda: "42" in agent.ok("serial_screen")["screen"])
    board.unplug("FT42")
    result = waiting.result()
    assert (result["code"], result["output"]) == ("unplugged", "42")
    assert board.plug("FT99", device.path) == "/dev/ttyUSB0"
    assert board.plug("FT42", shell.port, usb_socket=2) == "/dev/ttyUSB1"
    board.await_state("/dev/ttyUSB0", is_unplugged=False)
    agent.ok("serial_raw", data="\\x03")
    assert agent.run("echo again", timeout=60)["output"] == "again"


def test_a_transfer_fails_at_an_unplug_and_works_after_the_return(board, agent, shell, tmp_path):
    board.run("seq 200000 >large; seq 500 >small")
    put = {"direction": "put", "remote": "file", "timeout": 300}
    with shell.paced(115_200):
        sending = agent.start("serial_transfer", local="large", protocol="shell", **put)
        eventually(lambda: agent.ok("serial_status").get("transfer", {}).get("bytes"))
        board.unplug("FT42")
    assert sending.result()["code"] == "unplugged"
    assert not (tmp_path / "files/file").exists()
    board.await_state(board.plug("FT42", shell.port), is_unplugged=False)
    # The shell may still be waiting for the rest of a piece.
    agent.ok("serial_raw", data="\\x03")
    assert agent.ok("serial_transfer", local="small", **put)["verified"]
    assert (tmp_path / "files/file").read_text().split() == [str(number) for number in range(1, 501)]


def test_named_adapters_that_swap_names_and_sockets_keep_their_devices(board, agent, device, other_device):
    board.configure('devices = { a = { usb = "0403:6001:FT42" }, b = { usb = "0403:6001:FT99" } }')
    assert agent.call("open", port="a")["code"] == "no_such_port"
    names = [board.plug("FT42", device.path), board.plug("FT99", other_device.path, usb_socket=2)]
    for name, serial_number in [("a", "FT42"), ("b", "FT99")]:
        agent.ok("open", port=name)
        board.unplug(serial_number)
        board.await_state(name, is_unplugged=True)
    assert [board.plug("FT99", other_device.path), board.plug("FT42", device.path, usb_socket=2)] == names
    for name, far_end in [("a", device), ("b", other_device)]:
        board.await_state(name, is_unplugged=False)
        assert_bytes_cross(agent, name, far_end, f"for {name}".encode())
    board.configure("")


def test_read_only_guards_each_adapter_that_a_device_matches(board, agent, device, other_device):
    board.configure('devices = { kit = { usb = "0403:6001", read_only = true } }')
    for name in [board.plug("FT42", device.path), board.plug("FT99", other_device.path, usb_socket=2)]:
        assert agent.call("open", port=name, baudrate=1200)["code"] == "forbidden"
    board.configure("")


def test_a_modem_whose_driver_keeps_its_rate_opens_with_a_warning(board, agent, device):
    board.run("rmmod ftdi_sio; insmod /modules/usb_wwan.ko; insmod /modules/option.ko")
    try:
        board.run("echo 0403 6001 >/sys/bus/usb-serial/drivers/option1/new_id")
        port = board.plug("FT42", device.path)
        assert "keeps its own settings (9600 baud)" in agent.ok("open", port=port)["warning"]
        agent.ok("write", port=port, ascii="AT\\r")
        assert device.read(3) == b"AT\r"
        agent.ok("serial_control", action="release")
        agent.ok("serial_control", action="resume")
    finally:
        agent.call("close", port="/dev/ttyUSB0")
        board.run("rmmod option usb_wwan; insmod /modules/ftdi_sio.ko")


def test_a_stalled_adapter_can_be_released_and_never_takes_a_rate_that_timed_out(board, agent):
    port = "/dev/ttyUSB0"
    # It passes for an FT232R, and takes no bytes while its own end is not read.
    with board.gadget(port, "use_acm=0 idVendor=0x0403 idProduct=0x6001 bcdDevice=0x0600"):
        agent.ok("open", port=port, baudrate=57_600)
        agent.ok("write", port=port, ascii="dropped")
        agent.ok("serial_control", action="release")
        agent.ok("serial_control", action="resume")
        agent.ok("write", port=port, ascii="held")
        result = agent.call("serial_control", action="baud", baudrate=9600)
        assert result["code"] == "timeout" and "called off" in result["message"]
        assert board.run("(stty raw -echo; head -c 4) </dev/ttyGS0") == "held"
        assert board.run(f"stty -F {port} speed") == "57600"


def test_a_flash_needs_no_port_and_may_change_the_boards_ids(board, agent):
    # The flasher plugs in a gadget with the ids in a file, which says READY until the next flash.
    flasher = [
        "[ -e pid ] && kill $(cat pid) && usleep 500000 && rmmod g_serial",
        "insmod /modules/g_serial.ko idVendor=0x2e8a idProduct=$(cat product)",
        "(stty -echo; while echo READY $(cat product); do usleep 200000; done) <>/dev/ttyGS0 >&0 2>&0 & echo $! >pid",
    ]
    board.run("\n".join(["cat >flasher <<'END'", *flasher, "END"]))
    board.configure('devices = { pico = { usb = "2e8a:0005", flash = ["sh", "flasher"] } }')
    try:
        for product in ["0x0005", "0x000a"]:
            board.run(f"echo {product} >product")
            result = agent.ok("serial_control", port="pico", action="flash", wait_for=f"READY {product}", timeout=120)
            assert result["matched"], result
        assert "USB ids are now 2e8a:000a" in result["warning"]
    finally:
        agent.call("serial_disconnect", port="pico")
        board.run("kill $(cat pid); rm pid; usleep 500000; rmmod g_serial")
        board.configure("")
        board.await_shell("[ ! -e /dev/ttyACM0 ]")


def test_a_chip_with_usb_serial_jtag_gets_its_own_way_into_download_mode(board, agent):
    port = "/dev/ttyACM0"
    with board.gadget(port, "idVendor=0x303a idProduct=0x1001"):
        agent.ok("open", port=port)
        board.run("mount -t debugfs debug /sys/kernel/debug; exec 3</sys/kernel/debug/usb/usbmon/0u; (cat <&3 >bus &)")
        agent.ok("serial_control", action="bootloader", board="esp32")
        # The class's request that sets the lines has DTR in bit 0 and RTS in bit 1.
        levels = "awk '/ s 21 22 / { print $8 + 0 }' bus | xargs"
        eventually(lambda: board.run(levels) == "1 0 1 3 2 0", seconds=30)
