"""Gives the Uno a DTR line: pyserial's RFC 2217 server opens its port anew, and so resets it, when DTR comes on."""

import os
import select
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any

from serial.rfc2217 import PortManager

from rig.recorder import RecordingPort


class ResettingPort(RecordingPort):
    def __init__(self, path: str) -> None:
        super().__init__()
        self.path, self.device = path, os.open(path, os.O_RDWR | os.O_NOCTTY)

    def record(self, name: str, value: Any) -> None:
        if name == "dtr" and value and not self.dtr:
            os.close(self.device)
            self.device = os.open(self.path, os.O_RDWR | os.O_NOCTTY)


def carry(listener: socket.socket, path: str) -> None:
    with suppress(OSError), listener.accept()[0] as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        port = ResettingPort(path)
        manager = PortManager(port, SimpleNamespace(write=client.sendall))
        while True:
            if client.fileno() not in select.select([client.fileno(), port.device], [], [])[0]:
                client.sendall(b"".join(manager.escape(os.read(port.device, 4096))))
            elif received := client.recv(4096):
                for byte in manager.filter(received):
                    os.write(port.device, byte)
            else:
                return os.close(port.device)


@contextmanager
def with_dtr(path: str) -> Iterator[str]:
    """Yields the URL, which serves one client."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=carry, args=[listener, path], daemon=True).start()
        yield f"rfc2217://127.0.0.1:{listener.getsockname()[1]}"
