"""An ordinary day on real Debian, behind a USB adapter. A shell on a second UART tells what happened on the board.

The tests share one board, and each leaves the port closed. The first meets the board as it is switched on.
"""

import random
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest
import serial

from bench.page import Page
from rig.boards import BOOT_SECONDS, PASSWORDS, board
from rig.inspector import Inspector
from rig.rounds import ROUNDS
from rig.waiting import eventually

PATIENCE = 60
# The short run boots once for its logins.
BOOT_ROUNDS = ROUNDS if ROUNDS > 2 else 1
FAILED_ATTEMPT = re.compile("FAILED LOGIN|authentication failure|user unknown|checkname failed|invalid character")
SET_UP = re.compile(r"PS1|PROMPT_COMMAND|stty|TMOUT|133;|uartist")


class Debian(Inspector):
    def __init__(self, path, port):
        super().__init__(path)
        self.port = port
        self.booted_id = None
        # How many of the journal's lines are from earlier tests.
        self.journal_lines = 0

    def await_boot(self, other_than=None):
        """Returns the boot's id."""
        ids = []
        eventually(lambda: ids.append(self.boot_id()) or ids[-1] not in (None, other_than), BOOT_SECONDS)
        if ids[-1] != self.booted_id:
            # The debug shell starts long before the rest.
            self.run("until systemctl is-active -q multi-user.target; do sleep 1; done")
            self.booted_id, self.journal_lines = ids[-1], 0
        return self.booted_id

    def restart(self):
        """Returns once the old system has gone, so that its login can't be taken for the new one's."""
        self.await_boot()
        with serial.Serial(self.port, timeout=BOOT_SECONDS) as port:
            self.run("(sleep 1; reboot -ff) >/dev/null 2>&1 &")
            assert port.read_until(b"Linux version").endswith(b"Linux version")

    def stop_getty(self):
        """That ends whatever an earlier test left on the console."""
        self.await_boot()
        self.run("pkill -KILL -t ttyS0; systemctl stop serial-getty@ttyS0")
        self.journal_lines = len(self.journal())

    def start_getty(self):
        self.run("systemctl reset-failed; systemctl start serial-getty@ttyS0")

    def show_login(self):
        """A new agetty shows its prompt, and only then is the port left to the agent."""
        self.stop_getty()
        with serial.Serial(self.port, timeout=PATIENCE) as port:
            self.start_getty()
            assert port.read_until(b"debian login: ").endswith(b"debian login: ")

    def journal(self):
        return self.run("journalctl --sync; journalctl -q -b -o cat -t login -t agetty").splitlines()

    def assert_one_clean_login(self, user):
        self.await_boot()
        lines = self.journal()[self.journal_lines :]
        assert [line for line in lines if FAILED_ATTEMPT.search(line)] == []
        assert re.findall(r"session opened for user (\w+)", "\n".join(lines)) == [user], lines


@pytest.fixture(scope="module")
def debian(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debian")
    with (
        board("debian", folder / "board", "--inspect", str(folder / "inspect")) as port,
        closing(Debian(folder / "inspect", port)) as debian,
    ):
        yield debian


def log_in(agent, debian, user="admin", **options):
    login = {"login_user": user, "login_pass": PASSWORDS[user]}
    result = agent.ok("serial_connect", port=debian.port, web_port=0, **login, **options)
    assert result["state"] == "prompt", result
    return result


def log_in_by_hand(debian, user="admin"):
    debian.show_login()
    with serial.Serial(debian.port, timeout=PATIENCE) as port:
        for keys, shown in [(user, "Password: "), (PASSWORDS[user], "~# " if user == "root" else "~$ ")]:
            port.write(f"{keys}\r".encode())
            assert port.read_until(shown.encode()).endswith(shown.encode())


def logged_in(agent, debian, user="admin", **options):
    """For the tests of what follows a login. The agent sees the prompt come, which is the easy case."""
    debian.stop_getty()
    agent.ok("serial_connect", port=debian.port, web_port=0)
    debian.start_getty()
    agent.ok("serial_read", wait_for="debian login: ", timeout=PATIENCE)
    return log_in(agent, debian, user, **options)


def send(agent, command, **options):
    return agent.run(command, timeout=PATIENCE, **options)


def outcome(result):
    assert "uncertain" not in result, result
    return result["output"], result["state"], result.get("exit_code")


def assert_is(agent, user):
    assert outcome(send(agent, "id -un; (exit 7)")) == (user, "prompt", 7)


def user_of(turn):
    return ["admin", "root"][turn % 2]


@pytest.mark.parametrize("turn", range(BOOT_ROUNDS))
def test_login_while_the_board_boots(agent, debian, turn):
    if turn:
        debian.restart()
        time.sleep(random.Random(turn).uniform(0, 15))
    log_in(agent, debian, user_of(turn), timeout=BOOT_SECONDS)
    assert_is(agent, user_of(turn))
    debian.assert_one_clean_login(user_of(turn))


@pytest.mark.parametrize("turn", range(ROUNDS))
def test_login_at_a_prompt_that_came_before_the_port_was_open(agent, debian, turn):
    debian.show_login()
    log_in(agent, debian, user_of(turn))
    assert_is(agent, user_of(turn))
    debian.assert_one_clean_login(user_of(turn))


@pytest.mark.parametrize("turn", range(ROUNDS))
def test_login_where_someone_is_logged_in_already(agent, debian, turn):
    user = user_of(turn)
    log_in_by_hand(debian, user)
    result = log_in(agent, debian, user)
    assert_is(agent, user)
    debian.assert_one_clean_login(user)
    assert PASSWORDS[user] not in send(agent, "history 30")["output"]
    assert re.search("already", result["warning"]) and "No login was asked for" not in result["warning"]


def test_sudo_asks_for_the_password_and_no_file_keeps_it(uartist, agent, debian):
    logged_in(agent, debian)
    assert send(agent, "sudo -k touch /root/by-sudo")["state"] == "password"
    assert outcome(send(agent, PASSWORDS["admin"])) == ("", "prompt", 0)
    assert debian.run("stat -c %U /root/by-sudo") == "root"
    assert send(agent, "sudo sh -c 'id -un; exit 3'")["state"] == "password"
    assert outcome(send(agent, PASSWORDS["admin"])) == ("root", "prompt", 3)
    debian.assert_one_clean_login("admin")
    files = [path for path in uartist.home.rglob("*") if path.is_file()]
    assert files and not [path for path in files if PASSWORDS["admin"].encode() in path.read_bytes()]


def test_systemctl_through_its_pager_is_whole_or_in_doubt(agent, debian):
    logged_in(agent, debian, "root")
    result = send(agent, "systemctl list-units", max_output=1 << 20)
    whole = debian.run("LANG=C systemctl list-units --full --plain --no-legend").splitlines()
    assert len(whole) > 50 and result["state"] == "prompt"
    shown = {" ".join(line.split()) for line in result["output"].splitlines()}
    missing = [line for line in whole if " ".join(line.split()) not in shown]
    assert not missing or "uncertain" in result, missing[:3]
    assert_is(agent, "root")
    assert debian.run("pgrep -c -x 'less|pager'; true") == "0"


def test_adduser_asks_its_questions(agent, debian):
    logged_in(agent, debian, "root")
    for line, state, shown in [
        ("adduser carol", "password", "New password:"),
        ("plum-tree-42", "password", "Retype new password:"),
        ("plum-tree-42", "question", "Full Name []:"),
        ("Carol Shaw", "question", "Room Number []:"),
        ("", "question", "Work Phone []:"),
        ("555", "question", "Home Phone []:"),
        ("", "question", "Other []:"),
        ("", "question", "[Y/n]"),
    ]:
        result = agent.run(line, timeout=20)
        assert result["state"] == state, result
        assert agent.ok("serial_screen")["screen"].rstrip().endswith(shown)
    assert outcome(send(agent, "y"))[1:] == ("prompt", 0)
    assert debian.run("getent passwd carol | cut -d: -f5") == "Carol Shaw,,555,"


def test_whiptail_shows_after_a_connect_with_no_login(agent, debian):
    logged_in(agent, debian)
    agent.ok("serial_disconnect")
    agent.ok("serial_connect", port=debian.port, web_port=0)
    result = send(agent, "whiptail --title Pump --yesno 'Start the pump now?' 10 40; echo $? >/tmp/answer")
    assert result["state"] == "fullscreen", result
    eventually(lambda: "<No>" in agent.ok("serial_screen")["screen"], 15)
    rows = agent.ok("serial_screen")["screen"].splitlines()
    title, text, buttons = (
        next(row for row in rows if word in row) for word in ["Pump", "Start the pump now?", "<Yes>"]
    )
    assert title.index("┌") == text.index("│") == buttons.index("│") and "<No>" in buttons, rows
    agent.ok("serial_raw", data="\\t\\r")
    eventually(lambda: agent.ok("serial_status")["state"] == "prompt", PATIENCE)
    assert_is(agent, "admin")
    assert debian.run("cat /tmp/answer") == "1"


def test_su_gives_exit_codes_and_our_set_up_stays_in_the_log(agent, debian):
    logged_in(agent, debian)
    assert send(agent, "su -")["state"] == "password"
    results = [send(agent, line) for line in [PASSWORDS["root"], "id -un; (exit 4)", "exit 5", "id -un"]]
    assert results[0]["state"] == "prompt"
    assert [outcome(result) for result in results[1:]] == [
        ("root", "prompt", 4),
        ("logout", "prompt", 5),
        ("admin", "prompt", 0),
    ]
    assert [result for result in results if SET_UP.search(result.get("unseen", "") + result["output"])] == []


@contextmanager
def watching(connected):
    """Yields what a person's terminal has been sent so far."""
    drawn = bytearray()

    def watch():
        with suppress(ConnectionError):
            while True:
                if isinstance(message := page.receive(), bytes):
                    drawn.extend(message)

    with Page(connected["web_url"], connected["port"], BOOT_SECONDS) as page, ThreadPoolExecutor() as pool:
        watcher = pool.submit(watch)
        try:
            yield drawn
            assert not watcher.done(), "the hub dropped the viewer"
        finally:
            page.socket.shutdown(socket.SHUT_RDWR)


def test_a_reboot_with_relogin_while_a_person_watches(agent, debian):
    connected = logged_in(agent, debian, "root", relogin=True)
    before = debian.await_boot()
    with watching(connected) as drawn:
        results = [agent.run("reboot", timeout=1, on_timeout="leave")]
        debian.await_boot(other_than=before)
        results.append(agent.run("echo back-$((6 * 7)); false", timeout=BOOT_SECONDS))
        eventually(lambda: b"back-42" in drawn, PATIENCE)
    assert outcome(results[-1]) == ("back-42", "prompt", 1)
    debian.assert_one_clean_login("root")
    assert [alert["kind"] for result in results for alert in result.get("alerts", [])] == ["reboot"]
    assert not SET_UP.search(results[-1].get("unseen", "").rpartition("debian login:")[2])
    assert b"Linux version" in drawn and b"debian login: " in drawn and PASSWORDS["root"].encode() not in drawn
