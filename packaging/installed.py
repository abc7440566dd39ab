"""An installed uartist, used as an agent, a script and a browser use it."""

import asyncio
import json
import os
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import websockets
from mcp import Client, StdioServerParameters

DEADLINE = 120


class Agent:
    def __init__(self, client: Client) -> None:
        self.client = client

    async def call(self, tool: str, **arguments: Any) -> Any:
        return (await asyncio.wait_for(self.client.call_tool(tool, arguments), DEADLINE)).structured_content

    async def ok(self, tool: str, **arguments: Any) -> Any:
        result = await self.call(tool, **arguments)
        assert result["status"] == "ok", result
        return result


class Installed:
    def __init__(self, command: list[str], folder: Path, **variables: str) -> None:
        self.command, self.folder = command, folder
        # As a client would start the server.
        self.server = [*command, "mcp"]
        self.env = {**os.environ, "UARTIST_HOME": str(folder / "home"), **variables}

    def cli(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*self.command, *arguments],
            env=self.env,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=DEADLINE,
            check=False,
        )

    @asynccontextmanager
    async def agent(self) -> AsyncIterator[Agent]:
        server = StdioServerParameters(command=self.server[0], args=self.server[1:], env=self.env, cwd=self.folder)
        async with Client(server) as client:
            yield Agent(client)

    def stop(self) -> None:
        stopped = self.cli("stop")
        assert stopped.returncode == 0, stopped
        errors = (self.folder / "home/hub.err").read_text()
        assert errors == "", errors


def fetch(url: str) -> bytes:
    with build_opener(ProxyHandler({})).open(url, timeout=DEADLINE) as response:
        return bytes(response.read())


async def type_in_page(web_url: str, port: str, keys: str, expected: str) -> None:
    """Speaks to the hub as the page does, until the terminal has been sent `expected`."""
    address, shown = web_url.replace("http", "ws", 1) + "/ws", b""
    async with asyncio.timeout(DEADLINE), websockets.connect(address, proxy=None) as socket:
        await socket.send(json.dumps({"type": "watch", "port": port, "hex": False}))
        await socket.send(json.dumps({"type": "keys", "port": port, "text": keys}))
        while expected.encode() not in shown:
            if isinstance(message := await socket.recv(), bytes):
                shown += message
                await socket.send(json.dumps({"type": "ack"}))
