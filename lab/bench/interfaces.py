"""One tool call through each interface: MCP, HTTP and the command line."""

import http.client
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode, urlsplit

from bench.client import Client
from bench.hub import Hub

Caller = Callable[..., Any]


@dataclass
class Interfaces:
    hub: Hub
    client: Client
    web_url: str

    def mcp(self, tool: str, **arguments: Any) -> Any:
        return self.client.ok(tool, **arguments)

    def post(self, route: str, body: bytes) -> bytes:
        connection = http.client.HTTPConnection(urlsplit(self.web_url).netloc)
        connection.request("POST", route, body)
        response = connection.getresponse()
        assert response.status == 200, response.read()
        return response.read()

    def http(self, tool: str, **arguments: Any) -> Any:
        if tool != "serial_transfer":
            route = tool.removeprefix("serial_").replace("_", "-") if tool.startswith("serial_") else f"bytes/{tool}"
            result = json.loads(self.post(f"/api/{route}", json.dumps(arguments).encode()))
            assert tool == "script" or result["status"] == "ok", result
            return result
        direction, local = arguments.pop("direction"), self.hub.folder / arguments.pop("local")
        route = f"/api/{direction}?{urlencode(arguments)}"
        if direction == "put":
            return json.loads(self.post(route, local.read_bytes()))
        local.write_bytes(self.post(route, b""))
        return {"verified": True}

    def cli(self, tool: str, **arguments: Any) -> Any:
        run = self.hub.cli(
            "call",
            tool,
            *(f"{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in arguments.items()),
        )
        assert run.returncode == 0, run.stdout + run.stderr
        return json.loads(run.stdout)

    def all(self) -> dict[str, Caller]:
        return {"MCP": self.mcp, "HTTP": self.http, "Command line": self.cli}
