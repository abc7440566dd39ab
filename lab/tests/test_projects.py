"""From a project's folder and an empty configuration to the new boot, on an Uno and through a debug probe."""

import os

import pytest

from rig import probe, uno
from rig.rounds import ROUNDS
from rig.uartist import Uartist
from rig.waiting import eventually


@pytest.fixture
def uartist(tmp_path):
    uartist = Uartist(tmp_path / "pump")
    uartist.folder.mkdir()
    uartist.env["PATH"] = os.pathsep.join([str(uno.SOURCES), os.environ["PATH"]])
    yield uartist
    uartist.stop()


def set_up(uartist, agent, port):
    uartist.cli("init", "--port", port).check_returncode()
    agent.ok("serial_connect", port="pump", web_port=0)


def flash(agent):
    return agent.call("serial_control", action="flash", wait_for="READY", timeout=120)


def test_an_uno_is_flashed_and_its_first_command_is_answered_after_a_flash_and_after_a_connect(
    uartist, agent, tmp_path
):
    uno.write_sketch(uartist.folder, 0)
    with uno.uno(tmp_path) as port:
        set_up(uartist, agent, port)
        assert agent.ok("serial_status")["baudrate"] == 57600
        for version in range(ROUNDS):
            uno.write_sketch(uartist.folder, version)
            booted = flash(agent)
            assert booted.get("output") == f"pump {version}\nREADY", booted
            assert agent.run("first")["output"] == "got first"
            agent.ok("serial_disconnect")
            agent.ok("serial_connect", port="pump", web_port=0)
            answer = agent.run("again")
            assert (answer["output"], answer["unseen"]) == ("got again", f"pump {version}\nREADY"), answer

        agent.ok("serial_control", action="flash", timeout=120)
        assert agent.run("unawaited")["output"] == "got unawaited"

        uno.write_sketch(uartist.folder, 99, is_looping=True)
        agent.ok("serial_control", action="flash", timeout=120)
        eventually(lambda: str(agent.ok("serial_log")["lines"]).count("pump 99") >= 4)
        assert '"pump 99" keeps coming' in agent.call("serial_read", wait_for="READY")["message"]


def test_a_probe_flashes_with_the_port_open_and_the_first_command_is_answered(uartist, agent):
    with probe.board_with_probe(uartist.folder) as port:
        set_up(uartist, agent, port)
        for version in range(ROUNDS):
            probe.build(uartist.folder, version)
            booted = flash(agent)
            assert f"pump version {chr(97 + version % 26)}\nup and READY" in booted.get("output", ""), booted
            assert agent.run("first")["output"] == "got first"

        # The old firmware says READY until gdb stops it.
        probe.build(uartist.folder, 24, "-DHEARTBEAT")
        flash(agent)
        agent.ok("serial_read", wait_for="READY 2", timeout=60)
        probe.build(uartist.folder, 25, "-DBROKEN")
        crashed = flash(agent)
        assert crashed["code"] == "crashed" and "READY" not in crashed["output"], crashed
        assert crashed["alerts"][0]["line"].startswith('assertion "( pxQueue )" failed: file'), crashed
