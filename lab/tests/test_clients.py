"""`uartist setup` with the real Claude Code, Codex and Gemini CLI, in a home of their own, with no account and no prompt."""

import json
import os
import subprocess
import tomllib

import pytest

from rig.images import CACHE
from rig.uartist import BINARY

MODULES = CACHE / "clients/node_modules"
SETTINGS = {
    ".claude.json": '{"mcpServers": {"other": {"command": "true"}}}',
    ".codex/config.toml": "# Mine.\ncheck_for_update_on_startup = false\n\n[analytics]\nenabled = false\n",
    ".gemini/settings.json": """{
  // Mine.
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false},
  "mcpServers": {
    "other": {"command": "true", "env": {"SECRET": "$BOARD_PASSWORD"}}
  }
}
""",
}


class User:
    def __init__(self, home):
        self.home, self.project = home, home / "project"
        self.project.mkdir()
        programs = [*MODULES.glob("@anthropic-ai/claude-code-linux-*"), MODULES / ".bin", os.environ["PATH"]]
        self.env = {
            "HOME": str(home),
            "PATH": os.pathsep.join(map(str, programs)),
            "BOARD_PASSWORD": "demo",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def write(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def run(self, *command):
        run = subprocess.run(command, env=self.env, cwd=self.project, capture_output=True, text=True, check=False)
        assert run.returncode == 0, run
        return run.stdout + run.stderr

    def ask_codex(self, method, **params):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen(["codex", "app-server"], env=self.env, cwd=self.project, **pipes) as server:
            hello = {"clientInfo": {"name": "lab", "version": "1"}}
            for number, (name, arguments) in enumerate([("initialize", hello), (method, params)]):
                print(json.dumps({"id": number, "method": name, "params": arguments}), file=server.stdin, flush=True)
                answer = next(answer for answer in map(json.loads, server.stdout) if answer.get("id") == number)
        return answer["result"]["data"]


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path)
    yield user
    user.run(BINARY, "stop")


def test_each_client_starts_the_server_and_has_the_skill(user):
    for name in [".codex/config.toml", ".gemini/settings.json"]:
        user.write(name, SETTINGS[name])
    # It starts no server in a folder that its user has not trusted.
    user.write(".claude.json", json.dumps({"projects": {str(user.project): {"hasTrustDialogAccepted": True}}}))
    user.run(BINARY, "setup")
    assert "Connected" in next(line for line in user.run("claude", "mcp", "list").splitlines() if "uartist:" in line)
    user.run("claude", "plugin", "validate", "--strict", user.home / ".claude/skills")
    assert "- Connected" in next(line for line in user.run("gemini", "mcp", "list").splitlines() if "uartist:" in line)
    assert "uartist" in user.run("gemini", "skills", "list")
    (server,) = (server for server in user.ask_codex("mcpServerStatus/list") if server["name"] == "uartist")
    assert "serial_send" in server["tools"]
    assert "uartist" in [skill["name"] for skill in user.ask_codex("skills/list")[0]["skills"]]


def test_a_second_run_changes_nothing_and_removing_leaves_the_other_settings(user):
    for name, text in SETTINGS.items():
        user.write(name, text)
    user.write(".config/uartist/config.toml", "[devices.a]\nport = 'demo'\nlogin_pass_env = 'BOARD_PASSWORD'\n")
    user.run(BINARY, "setup")
    codex = tomllib.loads((user.home / ".codex/config.toml").read_text())
    assert codex["mcp_servers"]["uartist"]["env_vars"] == ["BOARD_PASSWORD"]
    assert user.run(BINARY, "setup").count("nothing to change") == 3
    user.run(BINARY, "setup", "--remove")
    after = {name: (user.home / name).read_text() for name in SETTINGS}
    # Claude Code adds notes of its own to its file.
    assert json.loads(after.pop(".claude.json"))["mcpServers"] == {"other": {"command": "true"}}
    assert after == {name: SETTINGS[name] for name in after}
    assert not list(user.home.glob(".*/skills/uartist"))
