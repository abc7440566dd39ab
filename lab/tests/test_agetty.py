"""The stored password goes to this board's login, at the first try, and nowhere else. The getty is the real agetty."""

import json

import pytest

from rig.agetty import ACCOUNT, AGETTY, LOGIN
from rig.consoles import CONSOLES
from rig.shell_board import PATIENCE, at_prompt, outcome, shell_board

ONE_GOOD_ATTEMPT = "root/s3cret!\n"
CLOUD_INIT = (
    "[   21.402113] cloud-init[612]: Cloud-init v. 22.4.2 running 'modules:final'\r\n"
    "ci-info: no authorized SSH keys fingerprints found for user debian.\r\n"
    "[   21.911870] cloud-init[612]: Cloud-init v. 22.4.2 finished. Up 21.90 seconds\r\n"
)


def assert_logged_in_at_the_first_try(agent, board):
    assert outcome(agent.run("echo in; (exit 3)")) == ("in", "prompt", 3)
    assert board.read("attempts") == ONE_GOOD_ATTEMPT


def test_a_prompt_that_came_before_the_port_was_open(agent, tmp_path):
    with at_prompt(AGETTY, tmp_path, {"login": LOGIN}) as board:
        board.connect(agent, **ACCOUNT)
        assert_logged_in_at_the_first_try(agent, board)


@pytest.mark.parametrize("sees_prompt", [True, False])
def test_a_prompt_that_other_text_has_covered(agent, tmp_path, sees_prompt):
    with shell_board(AGETTY, tmp_path, {"login": LOGIN}) as board:
        steps = [lambda: board.connect(agent), board.switch_on]
        for step in steps if sees_prompt else reversed(steps):
            step()
        board.print(CLOUD_INIT)
        board.connect(agent, **ACCOUNT)
        assert_logged_in_at_the_first_try(agent, board)


def test_a_password_prompt_with_a_status_line_behind_it(agent, tmp_path):
    cover = "[  OK  ] Finished Daily apt download activities.\n"
    with shell_board(AGETTY, tmp_path, {"login": LOGIN, "cover": cover}) as board:
        board.connect(agent)
        board.switch_on()
        board.connect(agent, timeout=10, **ACCOUNT)
        assert_logged_in_at_the_first_try(agent, board)


@pytest.mark.parametrize("greeting", ["Connected to other.", "Connected to other.\n\nDebian GNU/Linux 12 other ttyS0"])
def test_relogin_types_nothing_at_another_hosts_login(agent, tmp_path, greeting):
    telnet = f"#!/bin/sh\nprintf '{greeting}\\n\\nother login: '\nexec cat >other-host\n"
    with shell_board(AGETTY, tmp_path, {"login": LOGIN, "telnet": telnet}) as board:
        board.connect(agent)
        board.switch_on()
        board.connect(agent, relogin=True, **ACCOUNT)
        result = agent.call("serial_send", command="./telnet other")
        agent.call("serial_read", wait_for="Password", timeout=3)
        assert board.read("other-host") == "" and board.typed.endswith(b"./telnet other\r")
        assert (result["status"], result["state"]) == ("ok", "login"), result


@pytest.mark.parametrize("question", ["Create root password: ", "New password: ", "Enter passphrase for /dev/sda2: "])
def test_the_stored_password_answers_no_other_question(agent, tmp_path, question):
    first_boot = f"#!/bin/bash\nread -rs -p '{question}' answer\necho \"$answer\" >answer\n"
    with at_prompt(CONSOLES["bash"], tmp_path, {"first-boot": first_boot}) as board:
        board.connect(agent)
        board.run_by_hand("./first-boot", question)
        result = agent.call("serial_connect", port=board.cable.port, timeout=3, **ACCOUNT)
        assert (board.read("answer"), board.typed) == (None, b"")
        assert question.strip() in json.dumps(result), result


def test_a_login_at_a_shell_says_that_someone_was_logged_in_already(agent, tmp_path):
    with at_prompt(CONSOLES["bash"], tmp_path) as board:
        warning = board.connect(agent, **ACCOUNT)["warning"]
        assert outcome(agent.run("false", timeout=PATIENCE)) == ("", "prompt", 1)
        assert b"s3cret!" not in board.typed
        assert "already" in warning and "No login was asked for" not in warning
