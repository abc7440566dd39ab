"""Resets through esptool's RFC 2217 server, which confirms no change of a line and runs sequences of its own."""

import pytest

from rig.esp_server import esp_server
from rig.waiting import eventually


@pytest.fixture
def server(tmp_path, agent):
    with esp_server(tmp_path) as server:
        agent.ok("open", port=server.url)
        server.shims.forget_line_changes()
        yield server


def await_end(server, mode):
    """Each of the server's sequences ends with both lines off."""
    eventually(lambda: server.boots()[-1:] == [mode] and not any(server.levels().values()), seconds=30)


@pytest.mark.parametrize("arguments", [{}, {"line": "rts"}], ids=["default", "rts"])
def test_a_reset_starts_the_firmware(agent, server, arguments):
    for _ in range(2):
        before = len(server.boots())
        agent.ok("serial_control", action="reset", **arguments)
        eventually(lambda before=before: server.boots()[before:], seconds=30)
        await_end(server, "firmware")
    agent.ok("write", port=server.url, ascii="still open")
    assert server.device.read(10) == b"still open"
    assert "download" not in server.boots()


def test_download_mode_is_entered_and_a_reset_leaves_it(agent, server):
    agent.ok("serial_control", action="bootloader", board="esp32")
    await_end(server, "download")
    agent.ok("serial_control", action="reset")
    await_end(server, "firmware")
