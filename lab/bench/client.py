"""The thinnest MCP client. An SDK's own overhead is larger than the differences being measured."""

import contextlib
import json
import os
import select
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

# The newest that all three servers speak.
PROTOCOL = "2025-11-25"


class Gone(Exception):
    """The server ended without answering."""


class Refused(Exception):
    """A call failed that should not have."""


class Client:
    """Starting a call and awaiting its result are separate, so one thread can play the device in between."""

    def __init__(
        self, command: Sequence[str], folder: Path, env: Mapping[str, str], patience: float = 120, name: str = "bench"
    ) -> None:
        with (folder / "stderr").open("ab") as errors:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, cwd=folder, env=env
            )
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout
        self.patience = patience
        self.unread = bytearray()
        self.last_id = 0
        identity = {"name": name, "version": "1"}
        self.request("initialize", {"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": identity})
        self.response()
        self.send({"method": "notifications/initialized"})

    def send(self, message: dict[str, Any]) -> None:
        try:
            self.input.write(json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")).encode() + b"\n")
            self.input.flush()
        except BrokenPipeError:
            raise Gone from None

    def request(self, method: str, params: dict[str, Any]) -> None:
        self.last_id += 1
        self.send({"id": self.last_id, "method": method, "params": params})

    def line(self) -> bytearray:
        searched = 0
        while (end := self.unread.find(b"\n", searched)) < 0:
            searched = len(self.unread)
            if not select.select([self.output], [], [], self.patience)[0]:
                raise TimeoutError(f"no answer in {self.patience} s")
            if not (chunk := os.read(self.output.fileno(), 1 << 16)):
                raise Gone
            self.unread += chunk
        line = self.unread[:end]
        del self.unread[: end + 1]
        return line

    def response(self) -> Any:
        while (message := json.loads(self.line())).get("id") != self.last_id:
            pass
        if "error" in message:
            raise Refused(message["error"]["message"])
        return message["result"]

    def tools(self) -> Any:
        self.request("tools/list", {})
        return self.response()["tools"]

    def start(self, tool: str, **arguments: Any) -> None:
        self.request("tools/call", {"name": tool, "arguments": arguments})

    def result(self) -> Any:
        """The structured content where there is one, as a list or an object."""
        answer = self.response()
        if structured := answer.get("structuredContent"):
            return structured.get("result", structured)
        text = answer["content"][0]["text"]
        if answer.get("isError"):
            raise Refused(text)
        return json.loads(text)

    def success(self) -> Any:
        result = self.result()
        if any(part.get("status") == "error" for part in (result if isinstance(result, list) else [result])):
            raise Refused(result)
        return result

    def call(self, tool: str, **arguments: Any) -> Any:
        self.start(tool, **arguments)
        return self.result()

    def ok(self, tool: str, **arguments: Any) -> Any:
        self.start(tool, **arguments)
        return self.success()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self.output.close()
        with contextlib.suppress(BrokenPipeError):
            self.input.close()
