"""pymodbus's RTU server, as unit 17."""

import os
import pty
import subprocess
import sys
import tty
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig.cable import Cable, cable_from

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


@contextmanager
def modbus_device(link: Path, baud: int = 0, usb: bool = False) -> Iterator[Cable]:
    device, terminal = pty.openpty()
    tty.setraw(terminal)
    command = [sys.executable, "-c", SERVER, os.ttyname(terminal)]
    with (
        open(terminal),
        cable_from(device, link, baud, usb) as cable,
        subprocess.Popen(command, stdout=subprocess.PIPE) as server,
    ):
        try:
            assert server.stdout and server.stdout.readline() == b"True\n"
            yield cable
        finally:
            server.kill()
