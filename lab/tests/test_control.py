"""The order and timing of line changes, as pyserial's RFC 2217 server sees them."""

import pytest

from rig.recorder import recording_port
from rig.waiting import eventually

BOOT_LOG = b"boot: start\r\nboot: press any key\r\n"


@pytest.fixture
def remote():
    with recording_port() as port:
        yield port


@pytest.fixture
def port(remote, agent):
    agent.ok("serial_connect", port=remote.url, web_port=0)
    assert remote.history() == [("baudrate", 115200)]
    remote.changes.clear()
    return remote


def gaps(port):
    return [later.time - earlier.time for earlier, later in zip(port.changes, port.changes[1:], strict=False)]


def boots_on_reset(port):
    port.react = lambda name, value: BOOT_LOG if (name, value) == ("dtr", True) else b""


def test_connecting_sets_the_settings_and_the_lines_that_were_asked_for(remote, agent):
    settings = {"baudrate": 9600, "bytesize": 7, "parity": "E", "stopbits": 2, "flow_control": "xonxoff"}
    agent.ok("serial_connect", port=remote.url, web_port=0, dtr=False, rts=False, **settings)
    assert remote.history()[0] == ("baudrate", 9600)
    # The other order would hold an ESP32 kit in reset for a moment.
    assert remote.history()[1:] == [("rts", False), ("dtr", False)]
    assert (remote.bytesize, remote.parity, remote.stopbits, remote.xonxoff) == (7, "E", 2, True)


def test_lines_are_set_and_read(port, agent):
    port.cts = port.ri = True
    result = agent.ok("serial_control", action="lines", rts=False)
    assert port.history() == [("rts", False)]
    levels = {"dtr": True, "rts": False, "cts": True, "dsr": False, "ri": True, "cd": False}
    assert result.items() >= levels.items()
    port.cts, port.cd = False, True
    assert agent.ok("serial_control", action="lines").items() >= {**levels, "cts": False, "cd": True}.items()
    assert port.history() == [("rts", False)]


@pytest.mark.parametrize(
    ("arguments", "name", "active", "seconds"),
    [
        ({"action": "reset"}, "dtr", False, 0.1),
        ({"action": "reset", "line": "dtr", "ms": 400}, "dtr", False, 0.4),
        ({"action": "break"}, "break_condition", True, 0.25),
    ],
)
def test_a_pulse_lasts_its_time(port, agent, arguments, name, active, seconds):
    agent.ok("serial_control", **arguments)
    assert port.history() == [(name, active), (name, not active)]
    assert gaps(port)[0] >= seconds


def test_a_reset_by_rts_holds_a_kits_enable_low_and_lets_it_go_with_its_boot_pin_high(port, agent):
    agent.ok("serial_control", action="reset", line="rts", ms=400)
    assert port.history() == [("dtr", False), ("rts", False), ("dtr", True), ("rts", True)]
    assert min(gaps(port)[:2]) >= 0.4


def test_the_esp32_leaves_reset_with_its_boot_pin_low(port, agent):
    agent.ok("serial_control", action="bootloader", board="esp32")
    assert port.history() == [("dtr", False), ("rts", True), ("dtr", True), ("rts", False), ("dtr", False)]
    assert gaps(port)[1] >= 0.1 and gaps(port)[3] >= 0.05


def test_the_arduino_touch_drops_both_lines_at_1200_baud(port, agent):
    agent.ok("serial_control", action="bootloader", board="arduino")
    touch = [("baudrate", 1200), ("dtr", True), ("rts", False), ("dtr", False)]
    assert port.history() == [*touch, ("baudrate", 115200), ("dtr", True), ("rts", True)]
    assert gaps(port)[3] >= 0.5


@pytest.mark.parametrize("cause", [("baudrate", 1200), ("dtr", False)], ids=["at the rate", "at DTR"])
def test_a_board_that_drops_off_at_the_touch_comes_back_at_its_old_rate(port, agent, cause):
    def drop_off(name, value):
        if (name, value) == cause:
            raise ConnectionResetError
        return b""

    port.react = drop_off
    agent.ok("serial_control", action="bootloader", board="arduino")
    eventually(lambda: agent.ok("serial_status")["state"] != "unplugged")
    assert [value for name, value in port.history() if name == "baudrate"] == [1200, 115_200]
    assert agent.ok("serial_status")["baudrate"] == 115_200


def test_a_script_can_still_be_cancelled_after_the_touch(port, agent):
    steps = [{"op": "bootloader", "board": "arduino"}, {"op": "write", "data": "01"}, {"op": "wait", "ms": 600_000}]
    call = agent.start("script", port=port.url, steps=steps)
    eventually(lambda: ("data", b"\x01") in port.history())
    call.cancel()
    eventually(lambda: "busy" not in agent.ok("serial_status"), seconds=30)


def test_a_rate_is_changed_or_refused(port, agent):
    assert agent.ok("serial_control", action="baud", baudrate=57_600)["baudrate"] == 57_600
    assert agent.call("serial_control", action="baud", baudrate=12_000_000)["code"] == "unsupported"
    assert agent.ok("serial_status")["baudrate"] == port.baudrate == 57_600


def test_a_reset_returns_the_boot_log(port, agent):
    boots_on_reset(port)
    result = agent.ok("serial_control", action="reset", wait_for="any key")
    assert result["matched"] and result["output"].startswith("boot: start\nboot: press any key")
    missed = agent.call("serial_control", action="reset", wait_for="login:", timeout=2)
    assert missed["code"] == "timeout" and "boot: start" in missed["output"]


def test_a_reset_triggers_a_wait_and_send(port, agent):
    boots_on_reset(port)
    assert agent.ok("serial_wait_send", reset="dtr", wait_for="any key", send_data=" ")["matched"]
    eventually(lambda: len(port.changes) == 3)
    assert port.history() == [("dtr", False), ("dtr", True), ("data", b" ")]


@pytest.mark.parametrize(("action", "name"), [("reset", "dtr"), ("break", "break_condition")])
def test_a_cancelled_pulse_puts_the_line_back(port, agent, action, name):
    before = getattr(port, name)
    call = agent.start("serial_control", action=action, ms=600_000)
    eventually(lambda: port.changes)
    call.cancel()
    eventually(lambda: len(port.changes) == 2, seconds=30)
    assert port.history() == [(name, not before), (name, before)]


def test_the_actions_are_script_steps_in_order_with_the_data(port, agent):
    steps = [
        {"op": "write", "data": "FF"},
        {"op": "baud", "baudrate": 9600},
        {"op": "break", "ms": 20},
        {"op": "lines", "rts": False},
        {"op": "reset", "line": "rts", "ms": 20},
        {"op": "write", "data": "02"},
        {"op": "read", "expect": "FF02", "timeout": 30},
    ]
    assert [result["status"] for result in agent.call("script", port=port.url, steps=steps)] == ["ok"] * len(steps)
    assert port.history() == [
        ("data", b"\xff"),
        ("baudrate", 9600),
        ("break_condition", True),
        ("break_condition", False),
        ("rts", False),
        ("rts", True),
        ("rts", False),
        ("data", b"\x02"),
    ]


@pytest.mark.parametrize(
    "arguments",
    [{"action": "bootloader"}, {"action": "reset", "dtr": False}, {"action": "break", "ms": -1}],
)
def test_an_unclear_request_touches_nothing(port, agent, arguments):
    assert agent.call("serial_control", **arguments)["code"] == "invalid_argument"
    assert port.history() == []


def test_garbled_output_brings_a_warning_until_the_rate_is_right(port, agent):
    # At 115200 baud, each bit of a 9600 baud sender spans more than a whole byte.
    stretched = b"\x00\x80\x00\xf8\x00\xfe\x80\xe0" * 20
    port.react = lambda name, _: b"" if name != "data" else BOOT_LOG if port.baudrate == 9600 else stretched
    result = agent.call("serial_wait_send", trigger="\\r", wait_for="any key", timeout=2)
    assert "wrong baud rate" in result["warning"] and "baud with no `baudrate`" in result["warning"]
    agent.ok("serial_control", action="baud", baudrate=9600)
    assert "warning" not in agent.ok("serial_wait_send", trigger="\\r", wait_for="any key")
