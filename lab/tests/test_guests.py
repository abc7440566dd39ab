"""Real programs on a shared port. After each, the log has the console's text and the agent's next command is right."""

import os
import random
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
import serial
from esptool.reset import ClassicReset

from rig import uno
from rig.cable import cable_to_program
from rig.consoles import CONSOLES
from rig.dtr_bridge import with_dtr
from rig.loopback import await_listener, free_port
from rig.recorder import recording_port
from rig.shell_board import at_prompt, outcome
from rig.waiting import eventually


def device_lines(agent):
    lines = (line[21:] for line in agent.ok("serial_log", lines=1000)["lines"])
    return [line for line in lines if not line.startswith(">>> ") and line]


def share(uartist, *command):
    run = uartist.cli("share", "--", *map(str, command))
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


@contextmanager
def mock_esp32(folder, link):
    number, file = free_port(), folder / "esp32"
    where = ["--pty", f"--port-file={file}"] if link == "serial" else [f"--port={number}"]
    command = [Path(sys.executable).with_name("esp32-mock-bootloader"), "run", "--chip=esp32", *where]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as rom:
        try:
            if link == "serial":
                eventually(lambda: file.exists() and file.read_text())
                yield file.read_text().strip()
            else:
                await_listener(number)
                yield f"socket://127.0.0.1:{number}"
        finally:
            rom.kill()


@pytest.mark.parametrize(("link", "place"), [("serial", "{url}"), ("serial", "{port}"), ("socket", "{url}")])
def test_esptool_flashes_at_a_rate_of_its_own(uartist, agent, link, place):
    (uartist.folder / "app.bin").write_bytes(random.Random(1).randbytes(100_000))
    resets = ["--before=no-reset", "--after=no-reset"] if place == "{port}" else []
    with mock_esp32(uartist.folder, link) as port:
        agent.ok("serial_connect", port=port, web_port=0)
        esptool = [sys.executable, "-m", "esptool", "--chip=esp32", "--port", place, "--baud=921600", *resets]
        assert "Hash of data verified" in share(uartist, *esptool, "write-flash", "0x10000", "app.bin")
        eventually(lambda: "guests" not in agent.ok("serial_status"))
        assert agent.ok("serial_status")["baudrate"] == 115200
        assert device_lines(agent) == []


def test_esptools_reset_reaches_the_lines_as_an_esp32_kit_needs_it(agent):

    with recording_port() as port:
        url = agent.ok("serial_connect", port=port.url, web_port=0, share=True)["shared_url"]
        port.changes.clear()
        port.cts = True
        with serial.serial_for_url(url, 115200) as guest:
            ClassicReset(guest)()
            eventually(lambda: len(port.changes) == 4 and guest.cts)
        eventually(lambda: len(port.changes) == 6)
    away, back = [("dtr", False), ("dtr", True), ("rts", False), ("dtr", False)], [("dtr", True), ("rts", True)]
    assert port.history() == away + back


@pytest.mark.parametrize("place", ["{url}", "{port}"])
def test_mpremote_copies_a_file(uartist, agent, tmp_path, place):
    console = CONSOLES["micropython"]
    data = random.Random(2).randbytes(3000)
    (tmp_path / "file").write_bytes(data)
    # Its raw REPL needs line feeds as they are.
    with at_prompt(replace(console, script=f"stty -opost\n{console.script}"), tmp_path) as board:
        board.connect(agent)
        assert outcome(agent.run("kept = 6 * 7"))[:2] == ("", "prompt")
        mpremote = [sys.executable, "-m", "mpremote", "connect", place, "resume"]
        share(uartist, *mpremote, "cp", "file", ":copy", "+", "cp", ":copy", "back")
        assert (board.folder / "copy").read_bytes() == (tmp_path / "back").read_bytes() == data
        assert outcome(agent.run("kept"))[:2] == ("42", "prompt")


def test_avrdude_flashes_the_uno(uartist, agent, tmp_path):
    uartist.folder = tmp_path / "pump"
    with uno.uno(tmp_path) as path, with_dtr(path) as port:
        agent.ok("serial_connect", port=port, baudrate=57600, device="arduino", web_port=0)
        for version in range(2):
            uno.write_sketch(uartist.folder, version)
            arguments = [
                "compile",
                "--upload",
                "--port",
                "{port}",
                "--output-dir",
                "build",
                "--fqbn",
                "arduino:avr:uno",
            ]
            share(uartist, uno.SOURCES / "arduino-cli", *arguments)
            assert outcome(agent.run("first"))[0] == "got first"
        assert device_lines(agent) == ["pump 0", "READY", "got first", "pump 1", "READY", "got first"]


def sees(person, text):
    shown = person.read_until(text)
    assert shown.endswith(text), shown


@pytest.mark.parametrize("shell", ["ash", "bash", "dash"])
def test_picocom_types_between_the_agents_commands(agent, tmp_path, shell):
    with at_prompt(CONSOLES[shell], tmp_path) as board:
        picocom = ["picocom", "--baud=115200", board.connect(agent, share=True)["shared_path"]]
        with (
            cable_to_program(picocom, tmp_path / "keyboard", tmp_path, dict(os.environ)) as cable,
            serial.Serial(cable.port, timeout=20) as person,
        ):
            sees(person, b"Terminal ready")
            eventually(lambda: "picocom" in str(agent.ok("serial_status").get("guests")))
            assert outcome(agent.run("echo $((6 * 7))")) == ("42", "prompt", 0)
            sees(person, b"42\r\n")
            person.write(b"mine=$((8 * 8)); echo $mine\r")
            sees(person, b"64\r\n")
            assert outcome(agent.run("echo $mine")) == ("64", "prompt", 0)
            person.write(b">ran")
            eventually(lambda: agent.ok("serial_status").get("typing"))
            person.write(b"\x01\x18")
            eventually(lambda: "guests" not in agent.ok("serial_status"))
        assert outcome(agent.run("ls")) == ("terminal", "prompt", 0)
        assert device_lines(agent).count("64") == 2
