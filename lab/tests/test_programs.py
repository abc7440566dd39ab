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


@pytest.mark.parametrize("device", ["micropython", "auto"])
def test_a_raw_repl_that_another_program_has_left_is_left_and_the_command_runs_once(agent, tmp_path, device):
    with console(agent, tmp_path, ["micropython"], device=device):
        agent.run("runs = 0")
        agent.ok("serial_wait_send", trigger="\\x01", wait_for="CTRL-B to exit\n>")
        agent.ok("serial_disconnect")
        agent.ok("serial_connect", port="tty", web_port=0, device=device)
        assert agent.run("runs += 1; runs", timeout=3)["output"] == "1"


def test_a_program_that_was_running_before_the_connect_gets_no_command(agent, tmp_path):
    with console(agent, tmp_path, ["micropython"], device="micropython"):
        agent.run("import time; time.sleep(999)", timeout=1, on_timeout="leave")
        agent.ok("serial_disconnect")
        agent.ok("serial_connect", port="tty", web_port=0, device="micropython")
        assert agent.call("serial_send", command="6 * 7")["code"] == "busy"
        agent.ok("serial_wait_send", trigger="\\x03", wait_for=">>> ")
        assert agent.run("6 * 7")["output"] == "42"
