"""The byte tools against pymodbus's RTU server."""

import pytest

from rig.modbus import INPUTS, REGISTERS, modbus_device


@pytest.fixture
def cable(agent, tmp_path):
    with modbus_device(tmp_path / "cable") as plugged:
        agent.ok("open", port=plugged.port, baudrate=19200)
        yield plugged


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
