"""Work on real Linux and U-Boot is exported, and runs again with no agent."""

import json
import subprocess

import pytest
from junitparser import Failure, JUnitXml

from rig.boards import BOOT_SECONDS, PASSWORDS, await_login, board, log_in, stop_autoboot
from rig.rounds import ROUNDS
from rig.uartist import BINARY, ROOT
from rig.waiting import eventually

LOGIN = f"login_user = 'root'\nlogin_pass_env = 'BOARD_PASSWORD'\ntimeout = {BOOT_SECONDS}\n"


@pytest.fixture(scope="module")
def linux(tmp_path_factory):
    with board("linux", tmp_path_factory.mktemp("linux") / "board", baud=0) as port:
        yield port


@pytest.fixture(autouse=True)
def password(uartist):
    uartist.env["BOARD_PASSWORD"] = PASSWORDS["root"]


def passes(uartist, file, port, rounds):
    run = uartist.cli("test", str(file), "-p", port, "--web-port", "0", "--repeat", str(rounds), "--junit", "r.xml")
    assert run.returncode == 0 and f": 0 of {rounds} runs failed." in run.stdout, run.stdout + run.stderr
    report = JUnitXml.fromfile(str(uartist.folder / "r.xml"))
    assert len(list(report)) == rounds and all(case.is_passed for suite in report for case in suite)


def exported(uartist):
    scenario = uartist.cli("export").stdout
    assert PASSWORDS["root"] not in scenario and "stty" not in scenario and "PS1" not in scenario
    (uartist.folder / "work.toml").write_text(scenario)
    return scenario


def test_work_on_linux_with_a_reboot_exports_and_passes(uartist, linux):
    (uartist.folder / "app.sh").write_text("date; exit 4\n")
    with uartist.agent() as agent:
        await_login(agent, linux)
        log_in(agent, linux)
        agent.run("cat /proc/uptime")
        agent.ok("serial_transfer", direction="put", local="app.sh", remote="/tmp/", mode="755")
        assert agent.run("sh /tmp/app.sh")["exit_code"] == 4
        if agent.call("serial_send", command="reboot")["state"] != "login":
            agent.call("serial_read", wait_for="login: ", timeout=BOOT_SECONDS)
        log_in(agent, linux)
        assert agent.run("ls /tmp/app.sh")["exit_code"] == 1
        assert "expect_code = 4" in exported(uartist)
        agent.ok("serial_disconnect")
    passes(uartist, "work.toml", linux, ROUNDS)


def test_the_linux_example_passes(uartist, linux):
    passes(uartist, ROOT / "examples/linux.toml", linux, 1)


def test_work_on_uboot_that_stops_the_countdown_exports_and_passes_as_does_the_example(uartist):
    with board("uboot", uartist.folder / "board") as port:
        with uartist.agent() as agent:
            stop_autoboot(agent, port)
            agent.ok("serial_wait_send", trigger="reset\\r", wait_for="Hit any key", send_data=" ")
            agent.run("mw.l 0x41000000 0x41424344\nmd.l 0x41000000 1")
            assert agent.run("false", exit_code=True)["exit_code"] == 1
            assert "expect_code = 1" in exported(uartist)
            agent.ok("serial_disconnect")
        passes(uartist, "work.toml", port, ROUNDS)
        passes(uartist, ROOT / "examples/uboot.toml", port, 1)


def failure_in(uartist):
    (suite,) = JUnitXml.fromfile(str(uartist.folder / "r.xml"))
    cases = list(suite)
    (failure,) = cases[0].result
    assert isinstance(failure, Failure) and cases[1].is_skipped and (suite.failures, suite.skipped) == (1, 1)
    assert uartist.cli("replay", "s-failure.jsonl").returncode == 0
    return f"{failure.message}\n{failure.text}"


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (
            "command = " + json.dumps(r"""printf '<a b="&">]]>\001\357\277\277\n'; false"""),
            ["exit code 1", '<a b="&">]]>'],
        ),
        ("command = 'sleep 60'\ntimeout = 1", ["the error timeout", "# sleep 60"]),
        ("command = 'echo 1 >/proc/sys/kernel/panic; echo c >/proc/sysrq-trigger'", ["crashed", "Kernel panic"]),
    ],
    ids=["exit code", "timeout", "panic"],
)
def test_a_failure_exits_1_and_an_independent_parser_reads_its_report(uartist, linux, step, words):
    (uartist.folder / "s.toml").write_text(f"{LOGIN}[[step]]\n{step}\n[[step]]\ncommand = 'true'\n")
    run = uartist.cli("test", "s.toml", "-p", linux, "--web-port", "0", "--junit", "r.xml")
    assert run.returncode == 1, run.stdout + run.stderr
    report = failure_in(uartist)
    assert all(word in report and word in run.stdout for word in words), report


def test_an_unplug_fails_the_step(uartist):
    steps = "[[step]]\ncommand = 'sleep 600'\ntimeout = 600\n[[step]]\ncommand = 'true'\n"
    (uartist.folder / "s.toml").write_text(steps)
    with board("uboot", uartist.folder / "board") as port, uartist.agent() as agent:
        stop_autoboot(agent, port)
        run = subprocess.Popen([BINARY, "test", "s.toml", "--junit", "r.xml"], env=uartist.env, cwd=uartist.folder)
        eventually(lambda: agent.ok("serial_status")["state"] == "running")
    assert run.wait() == 1 and "the error unplugged" in failure_in(uartist)
