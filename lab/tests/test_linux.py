"""The main job, on real Linux: BusyBox ash as root and bash as admin."""

import random
import shlex
from collections import Counter
from pathlib import Path

import pytest

from rig.boards import BOOT_SECONDS, PASSWORDS, await_login, board, log_in
from rig.uartist import Uartist


@pytest.fixture(scope="module")
def linux(tmp_path_factory):
    uartist = Uartist(tmp_path_factory.mktemp("linux"))
    with board("linux", uartist.folder / "board") as port, uartist.agent() as agent:
        await_login(agent, port)
        yield agent, port, uartist
    uartist.stop()


def log_out(agent):
    agent.ok("serial_raw", data="\\x03")
    assert agent.run("exit", timeout=60)["state"] == "login"


@pytest.fixture(params=PASSWORDS)
def shell(linux, request):
    agent, port, _ = linux
    log_in(agent, port, request.param)
    yield agent
    log_out(agent)


@pytest.fixture
def root(linux):
    agent, port, _ = linux
    log_in(agent, port)
    yield agent
    log_out(agent)


def outcome(result):
    assert "uncertain" not in result, result
    return result["output"], result["state"], result.get("exit_code")


def test_a_wrong_password_fails_once_and_the_port_stays_connected(linux):
    agent, port, _ = linux
    assert agent.call("serial_connect", port=port, login_user="root", login_pass="wrong")["code"] == "login_failed"
    status = agent.ok("serial_status")
    assert (status["connected"], status["state"]) == (True, "login")


@pytest.mark.parametrize("keys", ["adm", " ", "x\\x1b[A"])
def test_keys_behind_the_login_prompt_do_not_spoil_the_login(linux, keys):
    agent, port, _ = linux
    agent.ok("serial_raw", data=keys)
    log_in(agent, port)
    assert outcome(agent.run("id -un")) == ("root", "prompt", 0)
    log_out(agent)


def test_commands_return_exactly_their_output(shell):
    kernel = shell.run("cat /proc/sys/kernel/osrelease /proc/sys/kernel/version")["output"].replace("\n", " ")
    for command, output, code in [
        ("uname -a", f"Linux board {kernel} x86_64 GNU/Linux", 0),
        ("printf abc", "abc", 0),
        ("cd /tmp", "", 0),
        ("pwd", "/tmp", 0),
        ("echo " + "x" * 295, "x" * 295, 0),
        ("printf 'a # '; sleep 1; echo b", "a # b", 0),
        # BusyBox tells no size while the rows are unset.
        ("echo $TMOUT; stty rows 24; stty size", "\n24 200", 0),
        ("cat <<'E'\n a $b\n\nc\nE", " a $b\n\nc", 0),
        ("grep -q nobody /etc/group", "", 1),
    ]:
        assert outcome(shell.run(command, timeout=30)) == (output, "prompt", code)


def test_a_command_that_ends_at_the_margin(shell):
    for length in range(172, 198):
        assert outcome(shell.run("echo " + "y" * length, timeout=30)) == ("y" * length, "prompt", 0)


def test_a_timeout_interrupts_and_the_next_command_works(shell):
    result = shell.call("serial_send", command="sleep 99", timeout=2)
    assert (result["code"], result["recovered"]) == ("timeout", True)
    assert outcome(shell.run("echo next")) == ("next", "prompt", 0)


def test_a_question_and_an_open_quote_are_answered_by_the_next_send(shell):
    assert shell.run("touch /tmp/$USER; rm -i /tmp/$USER")["state"] == "question"
    assert outcome(shell.run("y")) == ("", "prompt", 0)
    assert shell.run("echo 'a")["state"] == "continuation"
    assert outcome(shell.run("b'")) == ("a\nb", "prompt", 0)


def test_a_pager_is_turned_and_leaves_no_trace(shell):
    assert outcome(shell.run("seq 100 | more", timeout=30)) == ("\n".join(map(str, range(1, 101))), "prompt", 0)


def test_top_and_vi_are_read_from_the_screen(root):
    for command, shown, leave in [("top", "COMMAND", "q"), ("vi /etc/issue", "Lab Linux", ":q\\r")]:
        assert root.run(command, timeout=30)["state"] == "fullscreen"
        assert shown in root.ok("serial_screen")["screen"]
        root.ok("serial_raw", data=leave)
        assert root.run("echo back", timeout=30)["output"] == "back"


def test_a_line_that_busybox_would_cut_or_complete_runs_whole(root):
    assert outcome(root.run("echo " + "z" * 1100 + " | wc -c")) == ("1101", "prompt", 0)
    assert outcome(root.run("echo '/tm\tx °C'; false")) == ("/tm\tx °C", "prompt", 1)
    assert outcome(root.run("stty size")) == ("24 200", "prompt", 0)


def test_a_shell_under_su_gives_exit_codes_too(root):
    root.run("su admin")
    assert outcome(root.run("id -un; false")) == ("admin", "prompt", 1)
    assert outcome(root.run("false", exit_code=True)) == ("", "prompt", 1)
    assert root.run("exit 9")["exit_code"] == 9


def test_dmesg_keeps_its_lines_and_a_live_message_is_apart(root):
    result = root.run("echo before; echo live >/dev/kmsg; echo after")
    assert result["output"] == "before\nafter" and result["logs"].endswith("] live")
    result = root.run("dmesg | head -n 3", timeout=30)
    assert result["output"].startswith("[    0.000000] Linux version") and result["output"].count("\n") == 2
    assert "alerts" not in result and "logs" not in result


def test_the_log_matches_the_screen_and_no_file_holds_a_password(linux, shell):
    shell.run("clear; printf '10%%\\r20%%\\r30%%\\n'; ls --color=always /; printf 'a\\tb\\n'")
    screen = shell.ok("serial_screen")["screen"].splitlines()[:-1]
    logged = [line[21:].expandtabs() for line in shell.ok("serial_log", lines=len(screen))["lines"]]
    assert logged == screen and screen[0] == "30%"
    files = [path for path in linux[2].home.rglob("*") if path.is_file()]
    assert Path(shell.ok("serial_status")["log_file"]) in files
    assert not [path for path in files for password in PASSWORDS.values() if password in path.read_text()]


def mixed_command(dice):
    """A command, with the output and exit code that it must give."""
    word = "".join(dice.choices("abcXYZ019 #$>%=:?[].", k=dice.choice([1, 5, 20, 70, 230])))
    quoted, count, code = shlex.quote(word), dice.randint(1, 40), dice.randint(1, 255)
    return dice.choice(
        [
            (f"printf '%s\\n' {quoted}", word, 0),
            (f"printf %s {quoted}", word, 0),
            (f"seq {count}", "\n".join(map(str, range(1, count + 1))), 0),
            (f"echo {count}; (exit {code})", str(count), code),
            (f"cd {dice.choice(['/', '/tmp', '/proc/sys', '~'])}", "", 0),
            ("printf '~ # '; usleep 150000; echo late", "~ # late", 0),
            ("printf 'a\\n\\n\\nb\\tc\\n'", "a\n\n\nb\tc", 0),
            (f"cat <<'E'\n{word}\n{count}\nE", f"{word}\n{count}", 0),
            ("ls /nothing", "ls: /nothing: No such file or directory", 1),
            ("false", "", 1),
        ]
    )


def test_a_thousand_mixed_commands_among_kernel_messages(linux):
    agent, port, _ = linux
    log_in(agent, port)
    noise = "while [ ! -e /tmp/quiet ]; do echo noise >/dev/kmsg; usleep $((RANDOM * 4)); done"
    agent.run(f"(setsid sh -c '{noise}' &)")
    dice, tally, wrong = random.Random(1), Counter(), []
    for user in PASSWORDS:
        log_out(agent)
        log_in(agent, port, user)
        for _ in range(500):
            command, output, code = mixed_command(dice)
            result = agent.call("serial_send", command=command, timeout=60)
            is_right = (result.get("output"), result["state"], result.get("exit_code")) == (output, "prompt", code)
            kind = "error" if result["status"] != "ok" else "uncertain" if "uncertain" in result else "sure"
            tally.update([kind, "with a message" if "logs" in result else "without"])
            if not is_right or kind != "sure":
                print(user, repr(command), result)
            if kind == "sure" and not is_right:
                wrong.append((command, result))
    agent.run("touch /tmp/quiet")
    log_out(agent)
    print(tally)
    assert wrong == []
    assert tally["sure"] >= 980 and tally["with a message"] >= 100


def test_a_panic_is_called_out_and_exit_codes_return_after_the_reboot(linux):
    agent, port, _ = linux
    log_in(agent, port)
    result = agent.call(
        "serial_send", command="echo 1 >/proc/sys/kernel/panic; echo c >/proc/sysrq-trigger", timeout=60
    )
    assert (result["code"], result["alerts"][0]["kind"]) == ("crashed", "crash") and "uncertain" not in result
    assert "Call Trace" in result["alerts"][0]["report"]
    booted = agent.ok("serial_read", wait_for="login: ", timeout=BOOT_SECONDS)
    alerts = result["alerts"] + booted.get("alerts", [])
    assert [alert["kind"] for alert in alerts] == ["crash", "reboot"] and booted["state"] == "login"
    assert agent.call("serial_send", command="cat /etc/hostname")["code"] == "invalid_argument"
    assert "Kernel panic" in agent.ok("serial_read", **{"from": result["alerts"][0]["from"]})["output"].splitlines()[0]
    assert agent.run("root")["state"] == "password"
    assert agent.run(PASSWORDS["root"], timeout=30)["state"] == "prompt"
    assert outcome(agent.run("false")) == ("", "prompt", 1)
