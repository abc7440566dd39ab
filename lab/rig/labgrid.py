"""A real labgrid coordinator and exporter on loopback. Each place's console is a pseudo-terminal."""

import json
import os
import re
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig.loopback import await_listener, free_port
from rig.shims import Shims
from rig.waiting import eventually

PROGRAMS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "serial-lab/labgrid/bin"
US, COLLEAGUE, NAMESAKE = "desk/ada", "desk/grace", "runner/ada"


class Lab:
    """`env` is what one of its users has in their environment."""

    def __init__(self, folder: Path, consoles: dict[str, tuple[str, int]], power_url: str | None) -> None:
        self.folder, self.port, self.shims = folder, free_port(), Shims(folder)
        self.env = {"LG_COORDINATOR": f"127.0.0.1:{self.port}", "PATH": f"{PROGRAMS}:/usr/bin:/bin", **identity(US)}
        self.servers: dict[str, subprocess.Popen[bytes]] = {}
        self.resource_count = len(consoles) * (2 if power_url else 1)
        # JSON is YAML too.
        power = {"NetworkPowerPort": {"model": "rest", "host": power_url, "index": 0}} if power_url else {}
        exports = {
            name: {"RawSerialPort": {"port": path, "speed": baud}, **power} for name, (path, baud) in consoles.items()
        }
        (folder / "exports.yaml").write_text(json.dumps(exports))

    def client(self, *arguments: str, user: str = US) -> str:
        command = ["labgrid-client", *arguments]
        return subprocess.check_output(command, env=self.env | identity(user), cwd=self.folder, text=True)

    def holder(self, place: str) -> str | None:
        holder = re.findall(r"^  acquired: (.*)", self.client("-p", place, "show"), re.MULTILINE)[0]
        return None if holder == "None" else str(holder)

    def start_coordinator(self) -> None:
        self.start("labgrid-coordinator", "--listen", self.env["LG_COORDINATOR"])
        await_listener(self.port)

    def start_exporter(self) -> None:
        self.start("labgrid-exporter", "--name", "rack", "--hostname", "127.0.0.1", "exports.yaml")
        eventually(lambda: len(self.client("resources").splitlines()) == self.resource_count)

    def start(self, *command: str) -> None:
        env = self.env | self.shims.env
        with open(self.folder / f"{command[0]}.log", "a") as log:
            self.servers[command[0]] = subprocess.Popen(
                command, env=env, cwd=self.folder, stdout=log, stderr=log, start_new_session=True
            )

    def stop(self, program: str) -> None:
        """As a power cut would, so an exporter's ser2net goes with it."""
        server = self.servers.pop(program)
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def identity(user: str) -> dict[str, str]:
    host, name = user.split("/")
    return {"LG_HOSTNAME": host, "LG_USERNAME": name}


@contextmanager
def labgrid(folder: Path, consoles: dict[str, tuple[str, int]], power_url: str | None = None) -> Iterator[Lab]:
    """`consoles` has each place's pseudo-terminal and baud rate. `power_url` is a switch that all places share."""
    lab = Lab(folder, consoles, power_url)
    try:
        lab.start_coordinator()
        lab.start_exporter()
        for name in consoles:
            lab.client("-p", name, "create")
            lab.client("-p", name, "add-match", f"rack/{name}/*")
        yield lab
    finally:
        for program in list(lab.servers):
            lab.stop(program)
