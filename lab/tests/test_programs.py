"""Real shells and a real MicroPython REPL, each on a pseudo-terminal."""

import os
from contextlib import contextmanager

import pytest

from rig.cable import cable_to_program


@contextmanager
def console(agent, folder, command, **options):
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "TERM": "vt100", "LANG": "C.UTF-8"}
    with cable_to_program(command, folder / "tty", folder, env):
        agent.ok("serial_connect", port="tty", web_port=0, **options)
        yield


@pytest.mark.parametrize("shell", ["dash -i", "bash --norc -i", "zsh -f -i", "busybox ash -i"])
def test_each_shell_gives_exit_codes(agent, tmp_path, shell):
    with console(agent, tmp_path, shell.split(), device="shell"):
        for command, output, code in [
            ("printf abc", "abc", 0),
            ("cd /; (exit 42)", "", 42),
            ("echo " + "x" * 300, "x" * 300, 0),
            (r"printf '# '; sleep 1; printf '\344\270\255'", "# 中", 0),
            ("if true; then\necho a\nfi", "a", 0),
            ("cat <<E\nb\nE", "b", 0),
        ]:
            result = agent.run(command, timeout=30)
            assert (result["output"], result["exit_code"], result.get("uncertain")) == (output, code, None)
        assert agent.run("echo 中文")["output"] == "中文"
        assert agent.call("serial_send", command="sleep 99", timeout=2)["exit_code"] == 130
        assert agent.run("echo 'a")["state"] == "continuation"
        assert agent.run("'")["output"] == "a\n"


@pytest.mark.parametrize("device", ["micropython", "auto"])
def test_micropython_runs_a_block_and_is_interrupted(agent, tmp_path, device):
    with console(agent, tmp_path, ["micropython"], device=device):
        assert agent.run("1 + 1")["output"] == "2"
        block = "def twice(n):\n    if n:\n        return 2 * n\n\n    return 'none'\nfor n in range(3):\n    print(twice(n))"
        result = agent.run(block)
        assert (result["output"], result["state"]) == ("none\n2\n4", "prompt")
        result = agent.call("serial_send", command="import time\nwhile True:\n    time.sleep(0.1)", timeout=1)
        assert result["recovered"] and "KeyboardInterrupt" in result["output"]
        assert agent.run("print('>>> a')")["output"] == ">>> a"
