"""Our binary, with a hub of its own in a folder that is thrown away."""

import json
import os
import select
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from bench.client import Client
from rig.uartist import BINARY, Uartist


class Hub(Uartist):
    def client(self, patience: float = 120, name: str = "bench") -> Client:
        return Client([BINARY, "mcp"], self.folder, self.env, patience, name)

    def address(self) -> Any:
        return json.loads((self.home / "hub.json").read_text())

    @property
    def pid(self) -> int:
        return int(self.address()["pid"])

    def kill(self) -> None:
        """Ends the hub as a crash would, unless it has gone and its number is another process's by now."""
        with suppress(ProcessLookupError, FileNotFoundError):
            if Path(f"/proc/{self.pid}/cwd").resolve() == self.home.resolve():
                with os.fdopen(os.pidfd_open(self.pid)) as process:
                    signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)
                    # The signal takes a moment, in which the hub may still read.
                    select.select([process], [], [])


@contextmanager
def private_hub() -> Iterator[Hub]:
    with tempfile.TemporaryDirectory(prefix="uartist-bench-") as folder:
        hub = Hub(Path(folder))
        try:
            yield hub
        finally:
            hub.stop()
