"""labgrid://, against a real coordinator and exporter, through labgrid's own client."""

import os
import termios

import pytest

from rig.boards import BOOT_SECONDS, PASSWORDS, board
from rig.labgrid import COLLEAGUE, NAMESAKE, US, labgrid
from rig.terminal import terminal
from rig.uartist import Uartist
from rig.waiting import eventually

SENSOR, LINUX = "labgrid://sensor", "labgrid://linux"


@pytest.fixture(scope="module")
def sensor():
    with terminal() as device:
        yield device


@pytest.fixture(scope="module")
def lab(tmp_path_factory, sensor):
    folder = tmp_path_factory.mktemp("labgrid")
    with board("linux", folder / "board", baud=0) as linux:
        consoles = {"sensor": (sensor.path, 57_600), "linux": (os.path.realpath(linux), 115_200)}
        with labgrid(folder, consoles) as lab:
            yield lab


@pytest.fixture
def uartist(tmp_path, lab):
    uartist = Uartist(tmp_path)
    uartist.env |= lab.env
    yield uartist
    uartist.stop()


def places(agent):
    return {listed["port"]: listed for listed in agent.ok("serial_list_ports")["ports"] if "labgrid" in listed["port"]}


def await_state(agent, is_unplugged):
    eventually(lambda: (agent.ok("serial_status")["state"] == "unplugged") == is_unplugged)


def assert_bytes_cross(agent, sensor):
    data = bytes(range(256))
    agent.ok("write", port=SENSOR, hex=data.hex())
    assert sensor.read(len(data)) == data
    sensor.write(data)
    assert bytes.fromhex(agent.ok("read", port=SENSOR, exact=True, timeout=30)["data"]) == data


def test_a_free_place_is_acquired_opened_at_its_rate_and_released(agent, lab, sensor):
    assert agent.ok("open", port=SENSOR)["baudrate"] == 57_600
    assert (lab.holder("sensor"), sensor.speed()) == (US, termios.B57600)
    assert_bytes_cross(agent, sensor)
    agent.ok("serial_control", action="reset")
    assert lab.shims.line_changes()[-2:] == ["DTR off", "DTR on"]
    assert "warning" not in agent.ok("close", port=SENSOR)
    assert lab.holder("sensor") is None


def test_a_place_that_the_user_had_acquired_stays_theirs(agent, lab):
    lab.client("-p", "sensor", "acquire")
    agent.ok("serial_connect", port=SENSOR, web_port=0)
    agent.ok("serial_disconnect")
    assert lab.holder("sensor") == US
    lab.client("-p", "sensor", "release")


def test_a_taken_place_is_listed_and_refused_with_its_holder_who_can_let_us_in(agent, lab):
    lab.client("-p", "sensor", "set-comment", "By the window")
    lab.client("-p", "sensor", "acquire", user=COLLEAGUE)
    assert places(agent) == {
        LINUX: {"port": LINUX, "description": "labgrid place"},
        SENSOR: {"port": SENSOR, "description": "By the window", "open_by": [COLLEAGUE]},
    }
    refused = agent.call("open", port=SENSOR)
    assert refused["code"] == "busy" and COLLEAGUE in refused["message"]
    lab.client("-p", "sensor", "allow", US, user=COLLEAGUE)
    agent.ok("open", port=SENSOR)
    agent.ok("close", port=SENSOR)
    assert lab.holder("sensor") == COLLEAGUE
    lab.client("-p", "sensor", "release", user=COLLEAGUE)


def test_a_place_that_is_taken_from_us_is_acquired_again_only_by_a_connect(agent, uartist, lab):
    agent.ok("serial_connect", port=SENSOR, web_port=0)
    lab.client("-p", "sensor", "release", "--kick", user=COLLEAGUE)
    await_state(agent, is_unplugged=True)
    eventually(lambda: "was released" in agent.call("serial_raw", data="x")["message"])
    assert agent.ok("serial_connect", port=SENSOR, web_port=0)["state"] != "unplugged"
    assert lab.holder("sensor") == US
    uartist.stop()
    assert lab.holder("sensor") is None


def test_a_disconnect_leaves_a_place_that_has_gone_to_our_user_name_on_another_host(agent, lab):
    agent.ok("open", port=SENSOR)
    lab.client("-p", "sensor", "release")
    lab.client("-p", "sensor", "acquire", user=NAMESAKE)
    assert "warning" not in agent.ok("close", port=SENSOR)
    assert lab.holder("sensor") == NAMESAKE
    lab.client("-p", "sensor", "release", user=NAMESAKE)


def test_only_a_whole_name_that_is_allowed_is_acquired(agent, uartist, lab):
    uartist.configure("allowed_ports = ['labgrid://sens*', 'labgrid://lin']")
    assert agent.call("open", port=LINUX)["code"] == "forbidden"
    lab.client("-p", "linux", "add-alias", "sensors")
    # labgrid's client would take the first two for "linux".
    for port in ["labgrid://lin", "labgrid://sensors", "labgrid://sensitive"]:
        result = agent.call("open", port=port)
        assert result["code"] == "no_such_port" and "whole name" in result["message"]
    assert lab.client("who").splitlines()[1:] == []


def test_without_labgrid_the_error_says_what_to_install_and_all_else_works(uartist):
    uartist.env["PATH"] = str(uartist.folder)
    with uartist.agent() as agent:
        refused = agent.call("serial_connect", port=SENSOR, web_port=0)
        assert refused["code"] == "unsupported" and "pip install labgrid" in refused["message"]
        assert "pip install labgrid" in agent.ok("serial_list_ports")["warning"]
        agent.ok("serial_connect", port="demo", web_port=0)


def test_an_agent_logs_in_to_linux_and_outlives_a_restart_of_the_exporter(agent, lab):
    agent.ok("serial_connect", port=LINUX, web_port=0)
    agent.ok("serial_wait_send", trigger="\\r", wait_for="login: ", timeout=BOOT_SECONDS)
    agent.ok("serial_connect", port=LINUX, web_port=0, login_user="root", login_pass=PASSWORDS["root"])
    assert agent.run("kept=42; uname", timeout=60)["output"] == "Linux"
    lab.stop("labgrid-exporter")
    await_state(agent, is_unplugged=True)
    assert agent.call("serial_send", command="kept=lost")["code"] == "unplugged"
    lab.start_exporter()
    await_state(agent, is_unplugged=False)
    result = agent.run("echo $kept", timeout=60)
    assert (result["output"], result["exit_code"]) == ("42", 0)
    agent.ok("serial_disconnect")
    assert lab.holder("linux") is None
