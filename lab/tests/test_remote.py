"""socket://, telnet:// and rfc2217://, against real ser2net and QEMU."""

import os
import termios

import pytest

from rig.boards import uboot_on_telnet
from rig.ser2net import ser2net
from rig.waiting import eventually

# Telnet treats 0xFF specially, and outside its binary mode a CR before NUL or LF too.
AWKWARD = bytes(range(256)) + b"\r\0\r\n\xff\xff\xff\xfa\x2c\xff\xf0\r"
each_mode = pytest.mark.parametrize("server", ["socket", "telnet", "rfc2217"], indirect=True)


@pytest.fixture
def server(request, tmp_path):
    with ser2net(getattr(request, "param", "rfc2217"), tmp_path) as server:
        yield server


def assert_bytes_cross(agent, server):
    agent.ok("write", port=server.url, hex=AWKWARD.hex())
    assert server.device.read(len(AWKWARD)) == AWKWARD
    server.device.write(AWKWARD)
    assert (
        bytes.fromhex(agent.ok("read", port=server.url, size=len(AWKWARD), exact=True, timeout=30)["data"]) == AWKWARD
    )


def await_state(agent, is_unplugged):
    eventually(lambda: (agent.ok("serial_status")["state"] == "unplugged") == is_unplugged)


@each_mode
def test_all_256_values_cross_both_ways(agent, server):
    assert "warning" not in agent.ok("open", port=server.url)
    assert_bytes_cross(agent, server)


@each_mode
def test_a_console_outlives_the_server(agent, server):
    agent.ok("serial_connect", port=server.url, web_port=0)
    server.stop()
    await_state(agent, is_unplugged=True)
    assert agent.call("serial_raw", data="lost")["code"] == "unplugged"
    server.start()
    await_state(agent, is_unplugged=False)
    waiting = agent.start("serial_wait_send", trigger="?", wait_for="back", send_data="hello")
    assert server.device.read(1) == b"?"
    server.device.write(b"back\r\n")
    assert waiting.result()["matched"]
    assert server.device.read(6) == b"hello\r"


def test_the_rate_is_set_changed_and_kept_over_a_reconnect(agent, server):
    agent.ok("open", port=server.url, baudrate=57_600)
    assert server.device.speed() == termios.B57600
    agent.ok("serial_control", action="baud", baudrate=230_400)
    assert server.device.speed() == termios.B230400
    server.stop()
    await_state(agent, is_unplugged=True)
    server.start()
    await_state(agent, is_unplugged=False)
    assert server.device.speed() == termios.B230400
    assert_bytes_cross(agent, server)


def test_lines_and_break_reach_the_port(agent, server):
    agent.ok("open", port=server.url)
    result = agent.ok("serial_control", action="lines", dtr=False)
    assert (result["cts"], result["dsr"], result["cd"]) == (True, False, False)
    agent.ok("serial_control", action="reset", line="rts")
    agent.ok("serial_control", action="break")
    assert server.shims.line_changes() == ["DTR off", "RTS off", "RTS on", "BREAK on", "BREAK off"]


def test_a_setting_that_the_server_lacks_is_an_error_and_frees_the_port(agent, server):
    result = agent.call("open", port=server.url, bytesize=5, stopbits=1.5)
    assert result["code"] == "unsupported" and "stop bits" in result["message"]
    eventually(lambda: agent.call("open", port=server.url)["status"] == "ok")
    assert_bytes_cross(agent, server)


@pytest.mark.parametrize("server", ["socket", "telnet"], indirect=True)
def test_a_port_without_rfc_2217_says_what_it_cannot_do(agent, server):
    assert agent.call("open", port=server.url, baudrate=9600)["code"] == "unsupported"
    agent.ok("open", port=server.url)
    for arguments in [{"action": "reset"}, {"action": "lines"}, {"action": "baud", "baudrate": 9600}]:
        result = agent.call("serial_control", **arguments)
        assert result["code"] == "unsupported" and "rfc2217://" in result["message"]


@each_mode
def test_a_server_that_is_down_is_named(agent, server):
    server.stop()
    result = agent.call("open", port=server.url)
    assert result["code"] == "no_such_port" and str(server.tcp_port) in result["message"]


@pytest.mark.parametrize("server", ["telnet"], indirect=True)
def test_a_break_crosses_telnet(agent, server):
    agent.ok("open", port=server.url)
    agent.ok("serial_control", action="break")
    eventually(lambda: server.shims.line_changes() == ["BREAK on", "BREAK off"], seconds=30)


@pytest.mark.parametrize("server", ["telnet"], indirect=True)
def test_a_telnet_port_under_another_scheme_is_named_for_what_it_is(agent, server):
    refused = agent.call("open", port=server.url.replace("telnet", "rfc2217"))
    assert refused["code"] == "unsupported" and server.url in refused["message"]
    server.stop()
    server.start()
    agent.ok("serial_connect", port=server.url.replace("telnet", "socket"), web_port=0)
    eventually(lambda: server.url in agent.ok("serial_status").get("warning", ""), seconds=30)


@pytest.mark.parametrize("server", ["socket"], indirect=True)
def test_telnet_to_a_raw_port_warns_and_sends_the_device_no_offers(agent, server):
    assert "socket://" in agent.ok("open", port=server.url.replace("socket", "telnet"))["warning"]
    agent.ok("write", port=server.url.replace("socket", "telnet"), ascii="first")
    assert server.device.read(5) == b"first"


@pytest.mark.parametrize("server", ["telnet"], indirect=True)
def test_allowed_ports_covers_telnet(agent, uartist, server):
    uartist.configure(f"allowed_ports = ['socket://127.0.0.1:{server.tcp_port}']")
    assert agent.call("open", port=server.url)["code"] == "forbidden"
    uartist.configure("allowed_ports = ['telnet://127.0.0.1:*']")
    agent.ok("open", port=server.url)


def test_u_boot_answers_on_qemus_telnet_port(agent):
    with uboot_on_telnet() as url:
        assert "warning" not in agent.ok("serial_connect", port=url, web_port=0)
        agent.ok("serial_wait_send", wait_for="=> ", repeat="\\x03", timeout=180)
        assert agent.run("echo one\necho two", timeout=60)["output"] == "one\ntwo"
        # Byte 0 of this UART is its data register.
        agent.ok("open", port=url)
        agent.ok("write", port=url, ascii="mw.b 9000000 ff; mw.b 9000000 2a\\r")
        assert agent.ok("read", port=url, until="FF2A", timeout=60)["data"].endswith("0D0AFF2A")


def test_a_paused_port_still_hears_the_servers_answers_and_loses_nothing(agent, server):
    data = os.urandom(20_000)
    agent.ok("open", port=server.url, buffer_size=1024)
    server.device.write(data)
    server.device.await_taken()
    agent.ok("serial_control", action="baud", baudrate=57_600)
    assert server.device.speed() == termios.B57600
    received = b""
    while len(received) < len(data):
        received += bytes.fromhex(agent.ok("read", port=server.url, size=len(data), timeout=30)["data"])
    assert received == data
