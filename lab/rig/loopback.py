"""TCP ports on loopback, for the servers that the lab starts."""

import socket
from pathlib import Path

from rig.waiting import eventually


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def await_listener(port: int) -> None:
    """A trial connection would take a server's one serial port, so the kernel's tables are asked instead."""

    def is_listening() -> bool:
        rows = [row.split() for table in Path("/proc/net").glob("tcp*") for row in table.read_text().splitlines()]
        return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)

    eventually(is_listening)
