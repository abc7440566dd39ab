"""The byte tools against pymodbus's RTU server."""

import os
import pty
import subprocess
import sys
import tty

import pytest

from rig.cable import cable_from

REGISTERS = [0x1234, 0xFFFF, 0x0D0A, 0x1113]
INPUTS = [number % 3 == 0 for number in range(16)]
SERVER = f"""
import sys
from pymodbus.server import StartSerialServer
from pymodbus.simulator import DataType, SimData, SimDevice

bits = [[SimData(0, values=values, datatype=DataType.BITS)] for values in [[False] * 32, {INPUTS}]]
registers = [[SimData(100, values=values, datatype=DataType.REGISTERS)] for values in [{REGISTERS}, [7, 8]]]
device = SimDevice(id=17, simdata=(*bits, *registers))
StartSerialServer(device, port=sys.argv[1], baudrate=19200, trace_connect=lambda is_up: print(is_up, flush=True))
"""


@pytest.fixture
def cable(agent, tmp_path):
    device, terminal = pty.openpty()
    tty.setraw(terminal)
    command = [sys.executable, "-c", SERVER, os.ttyname(terminal)]
    with (
        open(terminal),
        cable_from(device, tmp_path / "cable", 0) as plugged,
        subprocess.Popen(command, stdout=subprocess.PIPE) as server,
    ):
        try:
            assert server.stdout.readline() == b"True\n"
            agent.ok("open", port=plugged.port, baudrate=19200)
            yield plugged
        finally:
            server.kill()


def read_registers(agent, cable):
    steps = [
        {"op": "write", "data": "11 03 0064 0004", "checksum": "crc16-modbus"},
        {"op": "read", "size": 13, "exact": True, "checksum": "crc16-modbus", "timeout": 30},
    ]
    return agent.call("script", port=cable.port, steps=steps)


def test_one_script_reads_holding_registers(agent, cable):
    request, reply = read_registers(agent, cable)
    assert (request["bytes_written"], reply["status"], reply["checksum_ok"]) == (8, "ok", True)
    assert reply["data"][:-4] == "110308" + "".join(f"{value:04X}" for value in REGISTERS)


def test_a_damaged_reply_fails_its_checksum(agent, cable):
    cable.to_host.damage = lambda chunk: chunk.replace(b"\x34", b"\x35")
    _, reply = read_registers(agent, cable)
    assert (reply["status"], reply["code"], reply["checksum_ok"]) == ("error", "mismatch", False)


def test_every_function_and_an_exception(agent, cable):
    def run(function, address, **arguments):
        step = {"op": "modbus", "unit": 17, "function": function, "address": address, "timeout": 30, **arguments}
        return agent.call("script", port=cable.port, steps=[step])[0]

    coils = [1, 0, 1, 1, 0, 0, 1, 0, 1, 1]
    writes = [run(5, 1, values=[True]), run(15, 4, values=coils), run(6, 100, values=[-2]), run(16, 102, values=[5, 6])]
    assert [write["status"] for write in writes] == ["ok"] * 4, writes
    assert run(1, 0, count=14)["values"] == [0, 1, 0, 0, *coils]
    assert run(2, 2, count=11)["values"] == INPUTS[2:13]
    assert run(3, 100, count=4)["values"] == [0xFFFE, 0xFFFF, 5, 6]
    assert run(4, 100, count=2)["values"] == [7, 8]
    refused = run(3, 5000)
    assert (refused["code"], refused["exception"], refused["exception_name"]) == ("mismatch", 2, "illegal data address")
    cable.to_host.damage = lambda chunk: chunk.replace(b"\x07", b"\x09")
    assert run(4, 100, count=2)["code"] == "mismatch"
    assert run(4, 101)["values"] == [8]
