"""Real scripts and programs that ask, wait and page. No key that nobody asked for may have an effect on them."""

import re
import time

import pytest

from rig.consoles import CONSOLES
from rig.shell_board import PATIENCE, at_prompt, outcome

BASH = CONSOLES["bash"]
LINES = "\n".join(f"line {n} of the manual" for n in range(1, 101))
ERASE = "Press any key to erase the flash, or Ctrl+C to quit"
COMPRESS = "Compress the logs and delete the originals? [Y/n] "


def asking(question, options=""):
    """A script that leaves the file `answer` once it has one."""
    return {"ask": f"#!/bin/bash\nread -r {options} -p '{question}' answer\nprintf %s \"$answer\" >answer\n"}


def assert_interrupt_brings_the_shell_back(agent, board):
    with board.until_shown("\n"):
        agent.ok("serial_raw", data="\\x03")
    assert outcome(agent.run("echo back")) == ("back", "prompt", 0)


@pytest.mark.parametrize("question", [ERASE, "Press any key to continue . . . ", "Press SPACE to format the card"])
def test_a_script_that_takes_any_key_gets_none(agent, tmp_path, question):
    with at_prompt(BASH, tmp_path, asking(question, "-s -n 1")) as board:
        board.connect(agent, device="shell")
        result = agent.call("serial_send", command="./ask")
        assert board.read("answer") is None
        assert (result["status"], result["state"]) == ("ok", "question") and question.strip() in result["output"]
        assert_interrupt_brings_the_shell_back(agent, board)
        assert board.read("answer") is None


def test_a_read_turns_no_page_of_a_script_that_takes_any_key(agent, tmp_path):
    with at_prompt(BASH, tmp_path, asking(ERASE, "-s -n 1")) as board:
        board.connect(agent, device="shell")
        agent.run("sleep 1; ./ask", timeout=0.3, on_timeout="leave")
        result = agent.call("serial_read", wait_for="erased", timeout=3)
        assert (board.read("answer"), result["state"]) == (None, "question")


@pytest.mark.parametrize("question", [COMPRESS, "Press Enter to delete the originals: "])
@pytest.mark.parametrize("disconnects", [False, True])
def test_connecting_as_a_shell_answers_no_waiting_question(agent, tmp_path, question, disconnects):
    with at_prompt(BASH, tmp_path, asking(question)) as board:
        board.connect(agent)
        board.run_by_hand("./ask", question)
        if disconnects:
            agent.ok("serial_disconnect")
        result = agent.call("serial_connect", port=board.cable.port, web_port=0, device="shell")
        assert board.read("answer") is None
        assert result["state"] == "question", result
        agent.run("n")
        assert board.read("answer") == "n"


@pytest.mark.parametrize("question", ["Full Name []: ", "Hostname [board]: ", "Overwrite the settings (y/n)? "])
def test_a_scripts_question_is_answered_by_the_next_send(agent, tmp_path, question):
    with at_prompt(BASH, tmp_path, asking(question)) as board:
        board.connect(agent, device="shell")
        assert agent.run("./ask")["state"] == "question"
        assert outcome(agent.run("yes"))[1:] == ("prompt", 0)
        assert board.read("answer") == "yes"


def test_an_answer_that_is_not_echoed_is_kept_in_no_file(uartist, agent, tmp_path):
    with at_prompt(BASH, tmp_path, asking("Enter PIN for token: ", "-s")) as board:
        board.connect(agent, device="shell")
        assert agent.run("./ask")["state"] in ("question", "password")
        agent.run("q7Zx-pin", timeout=PATIENCE)
        assert board.read("answer") == "q7Zx-pin"
        uartist.cli("record", "recording").check_returncode()
        files = [tmp_path / "recording", *(path for path in uartist.home.rglob("*") if path.is_file())]
        assert [path for path in files if b"q7Zx-pin" in path.read_bytes()] == []


@pytest.mark.parametrize("shell", ["bash", "dash", "zsh"])
def test_a_program_left_reading_over_a_disconnect_gets_nothing(agent, tmp_path, shell):
    with at_prompt(CONSOLES[shell], tmp_path) as board:
        board.connect(agent, device="shell")
        assert agent.run("cat >data", timeout=1, on_timeout="leave")["state"] == "running"
        agent.ok("serial_disconnect")
        board.connect(agent)
        result = agent.call("serial_send", command="touch ran")
        assert (board.read("data"), board.read("ran"), result.get("code")) == ("", None, "busy"), result
        # The end of the input would hand over any key that was left on the line.
        with board.until_shown(board.console.prompt):
            agent.ok("serial_raw", data="\\x04")
        assert outcome(agent.run("wc -c <data")) == ("0", "prompt", 0)


@pytest.mark.parametrize(
    "receiver, call", [("rz", "B0100"), ("rz --ymodem", "C"), ("rz --xmodem --with-crc upload", "C")]
)
@pytest.mark.parametrize("hears_call", [False, True])
def test_no_command_is_ok_that_a_waiting_receiver_took(agent, tmp_path, receiver, call, hears_call):
    with at_prompt(
        BASH, tmp_path, {"receive": f"#!/bin/sh\nuntil [ -e go ]; do sleep 0.1; done; {receiver}\n"}
    ) as board:
        board.run_by_hand("./receive", "\n")
        if hears_call:
            board.connect(agent)
        with board.until_shown(call):
            (board.folder / "go").touch()
        board.connect(agent)
        for name in ["one", "two", "three"]:
            result = agent.call("serial_send", command=f"touch {name}", timeout=4)
            is_sure = result["status"] == "ok" and "uncertain" not in result
            assert not is_sure or board.read(name) == "", result


def test_a_read_only_port_answers_no_query(uartist, tmp_path):
    with at_prompt(BASH, tmp_path) as board:
        uartist.configure(f"[devices.watched]\nport = '{board.cable.port}'\nread_only = true\n")
        with uartist.agent() as agent:
            agent.ok("serial_connect", port="watched", web_port=0)
            board.run_by_hand(r"printf '\033[6n\033[c'; echo asked-$((6 * 7))", "asked-42")
            assert "asked-42" in agent.ok("serial_screen")["screen"]
            assert board.typed == b""


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_a_script_that_pauses_in_a_line_and_the_next_command_each_get_their_own_result(agent, tmp_path, shell):
    update = "#!/bin/sh\nprintf 'Updating, please wait: '; sleep 2; echo failed; exit 3\n"
    with at_prompt(CONSOLES[shell], tmp_path, {"update": update}) as board:
        board.connect(agent, device="shell")
        first, second = agent.run("./update"), agent.run("echo next | tee -a ran")
        assert outcome(second) == ("next", "prompt", 0)
        assert board.read("ran") == "next\n"
        if first["state"] == "question":
            assert "failed" in second["unseen"]
        else:
            assert outcome(first) == ("Updating, please wait: failed", "prompt", 3)


def test_a_send_during_ones_own_tail_is_busy_at_once(agent, tmp_path):
    with at_prompt(BASH, tmp_path, {"log": "started\n"}) as board:
        board.connect(agent, device="shell")
        assert agent.run("tail -f log", timeout=1, on_timeout="leave")["state"] == "running"
        typed, began = board.typed, time.monotonic()
        result = agent.call("serial_send", command="touch ran")
        # A second, and as much again for a busy machine.
        assert result.get("code") == "busy" and time.monotonic() - began < 2, result
        assert board.typed == typed
        assert_interrupt_brings_the_shell_back(agent, board)
        assert board.read("ran") is None


@pytest.mark.parametrize("command", ["more manual", "cat manual | more", "busybox more manual", "less manual"])
@pytest.mark.parametrize("device", ["shell", "auto"])
def test_a_pager_is_turned_and_no_key_is_left_for_the_shell(agent, tmp_path, command, device):
    with at_prompt(BASH, tmp_path, {"manual": f"{LINES}\n"}) as board:
        board.connect(agent, device=device)
        output, state, code = outcome(agent.run(command, timeout=PATIENCE))
        # util-linux's more fills its last page with blank lines.
        assert (output.rstrip("\n"), state, code) == (LINES, "prompt", 0)
        board.await_quiet()
        shown = agent.ok("serial_screen")
        assert shown["cursor"]["col"] == len(re.fullmatch(r"(?s).*\n(bash-[\d.]+[#$])\s*", shown["screen"])[1]) + 2
        assert outcome(agent.run("echo next")) == ("next", "prompt", 0)


# The second has systemd's prompt.
@pytest.mark.parametrize("pager", ["less -X", "less -FRSXMK", "more", "busybox more"])
def test_a_pager_ends_however_full_its_last_page_is(agent, tmp_path, pager):
    with at_prompt(BASH, tmp_path) as board:
        board.connect(agent)
        for count in [22, 23, 24, 45, 46, 47, 69]:
            output, state, code = outcome(agent.run(f"seq {count} | {pager}"))
            assert (output.split(), state, code) == ([str(number + 1) for number in range(count)], "prompt", 0)
        assert outcome(agent.run("echo next")) == ("next", "prompt", 0)


def test_less_on_a_screen_of_its_own_is_left_to_the_agent(agent, tmp_path):
    with at_prompt(BASH, tmp_path, {"manual": f"{LINES}\n"}) as board:
        board.connect(agent, device="shell")
        assert agent.run("TERM=xterm less manual")["state"] == "fullscreen"
        assert agent.ok("serial_screen")["screen"].startswith("line 1 of the manual\n")
        assert board.typed.endswith(b"less manual\r")
        with board.until_shown("bash-"):
            agent.ok("serial_raw", data="q")
        assert outcome(agent.run("echo next")) == ("next", "prompt", 0)
