"""Debian's ser2net on loopback, serving a pseudo-terminal."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig.loopback import await_listener, free_port
from rig.shims import Shims
from rig.terminal import Terminal, terminal

ACCEPTERS = {"socket": "tcp", "telnet": "telnet,tcp", "rfc2217": "telnet(rfc2217),tcp"}


class Ser2net:
    def __init__(self, scheme: str, device: Terminal, folder: Path) -> None:
        self.device, self.shims, self.tcp_port = device, Shims(folder), free_port()
        self.url = f"{scheme}://127.0.0.1:{self.tcp_port}"
        self.config = folder / "ser2net.yaml"
        self.config.write_text(
            "connection: &lab\n"
            f"  accepter: {ACCEPTERS[scheme]},127.0.0.1,{self.tcp_port}\n"
            f"  connector: serialdev,{device.path},9600n81,local\n"
        )

    def start(self) -> None:
        # In the foreground, and with no lock files.
        self.process = subprocess.Popen(["/usr/sbin/ser2net", "-n", "-u", "-c", self.config], env=self.shims.env)
        await_listener(self.tcp_port)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


@contextmanager
def ser2net(scheme: str, folder: Path) -> Iterator[Ser2net]:
    with terminal() as device:
        server = Ser2net(scheme, device, folder)
        try:
            server.start()
            yield server
        finally:
            server.stop()
