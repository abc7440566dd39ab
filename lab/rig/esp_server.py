"""esptool's RFC 2217 server on a pseudo-terminal, and what an ESP32 kit would make of its lines."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rig.loopback import await_listener, free_port
from rig.shims import Shims
from rig.terminal import Terminal, terminal


@dataclass
class EspServer:
    url: str
    device: Terminal
    shims: Shims

    def levels(self) -> dict[str, bool]:
        changes = (change.split() for change in self.shims.line_changes())
        return {"DTR": True, "RTS": True} | {line: level == "on" for line, level in changes}

    def boots(self) -> list[str]:
        """How the chip has started, each time. RTS without DTR holds it in reset, and DTR then picks the mode."""
        is_on, boots = {"DTR": True, "RTS": True}, []
        for change in self.shims.line_changes():
            line, level = change.split()
            was_in_reset = is_on["RTS"] and not is_on["DTR"]
            is_on[line] = level == "on"
            if was_in_reset:
                boots.append("download" if is_on["DTR"] else "firmware")
        return boots


@contextmanager
def esp_server(folder: Path) -> Iterator[EspServer]:
    port, shims = free_port(), Shims(folder)
    with terminal() as device:
        command = [sys.executable, "-m", "esp_rfc2217_server", "--localport", str(port), device.path]
        with subprocess.Popen(command, env=shims.env, cwd=folder) as server:
            try:
                await_listener(port)
                yield EspServer(f"rfc2217://127.0.0.1:{port}", device, shims)
            finally:
                server.kill()
