"""Transfers as each kind of caller makes them. The device is this machine's dash or lrzsz, on a terminal."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from rig.cable import cable_to_program
from rig.transfers import Courier, random_bytes
from rig.uartist import Uartist
from rig.waiting import eventually

BASICS = ["cat", "dd", "mv", "rm", "wc", "od"]
USUAL = [*BASICS, "stty", "head", "tr", "base64", "sha256sum", "sz", "rz"]
DATA = bytes(range(256)) + random_bytes(9000) + b"%s\\n #.\n#.\x1a"


@pytest.fixture
def uartist(tmp_path):
    (tmp_path / "work").mkdir()
    uartist = Uartist(tmp_path / "work")
    yield uartist
    uartist.stop()


@pytest.fixture
def files(tmp_path):
    """The device's working folder."""
    (tmp_path / "device").mkdir()
    return tmp_path / "device"


@pytest.fixture
def device(tmp_path, files, uartist, agent):
    with ExitStack() as stack:

        def start(programs=USUAL, command=("/bin/dash", "-i")):
            (tmp_path / "bin").mkdir()
            for program in programs:
                (tmp_path / "bin" / program).symlink_to(shutil.which(program))
            env = {"PATH": str(tmp_path / "bin"), "PS1": "board $ ", "HOME": str(files)}
            cable = stack.enter_context(cable_to_program(list(command), tmp_path / "cable", files, env))
            agent.ok("serial_connect", port=cable.port, web_port=0)
            return Courier(uartist, agent, cable)

        yield start


@pytest.fixture
def shell(device):
    return device()


@pytest.mark.parametrize("extras", [["md5sum"], ["cksum", "base64"]], ids=" ".join)
def test_a_board_with_few_programs(device, files, extras):
    board = device([*BASICS, *extras])
    assert board.put(DATA, "~/file")["protocol"] == "shell"
    assert (files / "file").read_bytes() == DATA
    assert board.get("file") == DATA


def test_a_board_with_no_checksum_is_never_called_verified(device, files):
    board = device(BASICS)
    for result in [board.start_put(DATA, "file").result(), board.start_get("file").result()]:
        assert (result["status"], result["verified"]) == ("ok", False)
    assert (files / "file").read_bytes() == board.download.read_bytes() == DATA


@pytest.mark.parametrize("protocol", ["auto", "shell", "ymodem"])
def test_a_checksum_that_differs_is_an_error_and_leaves_no_file(shell, files, protocol):
    (files / "there").write_bytes(DATA)
    shell.output("sha256sum() { cat >/dev/null; echo 0000 -; }")
    for result in [
        shell.start_put(b"data", "file", protocol=protocol).result(),
        shell.start_get("there", protocol=protocol).result(),
    ]:
        assert (result["code"], result["state"]) == ("transfer_failed", "prompt")
    assert os.listdir(files) == ["there"] and not shell.download.exists()


def test_a_line_that_swallows_a_byte_value_gets_the_file_as_text(shell, files):
    shell.cable.to_device.damage = shell.cable.to_host.damage = lambda chunk: chunk.replace(b"\xff", b"\xfe")
    shell.put(data := b"\xff" * 3000, "file", protocol="auto")
    assert (files / "file").read_bytes() == data == shell.get("file")


def test_raw_data_stops_when_the_board_restarts(shell):
    shell.cable.baud = 38400
    shell.agent.ok("serial_control", action="baud", baudrate=38400)
    call = shell.start_put(random_bytes(200_000), "new")
    eventually(lambda: shell.agent.ok("serial_status").get("transfer", {}).get("bytes", 0) > 3000)
    with open(shell.cable.to_host.sink, "wb", buffering=0, closefd=False) as host:
        shell.cable.to_host.damage = lambda _: b""
        host.write(b"\r\nU-Boot 2027.01\r\n\r\nHit any key to stop autoboot:  2 ")
    sent_at_banner = shell.agent.ok("serial_status")["tx_bytes"]
    assert call.result()["code"] == "transfer_failed"
    assert shell.agent.ok("serial_status")["tx_bytes"] - sent_at_banner < 1024


@pytest.mark.parametrize("key", [b"\x03", b"\x04", b"\r", b"\x13", b"\x15", b"\x1a", b"\x1c", b""], ids=repr)
def test_noise_that_turns_into_a_terminal_key(shell, files, key):
    hits = []

    def replace_a_line_end(chunk):
        if hits or b"\r#" not in chunk and not (chunk.startswith(b"#") and chunk.endswith(b"\r")):
            return chunk
        hits.append(chunk)
        return chunk.replace(b"\r", key * 2, 1)

    shell.cable.to_device.damage = replace_a_line_end
    shell.put(DATA, "file", protocol="shell")
    assert hits and os.listdir(files) == ["file"] and (files / "file").read_bytes() == DATA


@pytest.mark.parametrize(
    ("protocol", "command"), [("xmodem", "rz -X -c file"), ("xmodem", "rz -X file"), ("ymodem", "rz --ymodem")]
)
def test_a_receiver_that_is_already_waiting(device, files, protocol, command):
    # rz flushes its input's terminal as it ends, and a pseudo-terminal may then drop the last ACK. A UART drains first.
    board = device(command=["/bin/dash", "-c", f"stty raw -echo; cat | {{ {command}; echo flashed; }}"])
    data = random_bytes(5120)
    result = board.start_put(data, "file", protocol=protocol).result()
    assert (result["status"], result["verified"]) == ("ok", False)
    assert board.agent.ok("serial_read", wait_for="flashed", timeout=30)["output"]
    assert (files / "file").read_bytes() == data


@pytest.mark.parametrize(("protocol", "flag"), [("xmodem", "-X"), ("ymodem", "--ymodem -f")])
def test_a_sender_that_is_already_waiting_does_not_choose_the_path(device, files, uartist, protocol, flag):
    (files.parent / "escape").write_bytes(b"x" * 300)
    board = device(command=["/bin/dash", "-c", f"sz {flag} ../escape; cat"])
    result = board.start_get("escape", protocol=protocol).result()
    assert (result["status"], result["verified"]) == ("ok", False)
    assert board.download.read_bytes() == b"x" * 300
    assert sorted(os.listdir(uartist.folder)) == ["download.bin", "home"]


@pytest.mark.parametrize("protocol", ["xmodem", "ymodem"])
def test_a_sender_that_is_slow_to_start_is_called_once(device, files, protocol):
    board = device([*USUAL, "sleep"])
    (files / "file").write_bytes(DATA)
    board.output('sz() { sleep 1.2; command sz "$@"; }')
    assert board.get("file", protocol=protocol) == DATA
    calls = board.cable.to_device.carried.split(b"\x06")[0].rsplit(b"\r", 1)[1]
    assert calls.count(b"C") == 1


def test_a_file_that_keeps_growing_is_refused_before_it_is_sent(shell, files):
    (files / "file").write_bytes(DATA)
    shell.output('wc() { command wc "$@"; echo more >>file; }')
    result = shell.start_get("file").result()
    assert result["code"] == "transfer_failed" and "keeps changing" in result["message"], result
    assert b"sz --" not in shell.cable.to_device.carried


def test_no_more_blocks_go_to_a_device_that_echoes_them(device):
    board = device(command=["/bin/dash", "-c", "stty raw; printf C; cat >/dev/null"])
    result = board.start_put(b"\x06some text of a file " * 500, "", protocol="xmodem").result()
    assert result["code"] == "transfer_failed"
    assert board.cable.to_device.carried.count(b"\x02") == 1


def test_put_and_get_from_the_command_line(shell, files, uartist, tmp_path):
    outside = tmp_path / "a person's file"
    outside.write_bytes(DATA)
    put = uartist.cli("put", str(outside), "~")
    assert (put.returncode, put.stdout) == (0, f"{len(DATA)} bytes by shell, verified\n"), put.stderr
    assert (files / outside.name).read_bytes() == DATA
    get = uartist.cli("get", "--json", outside.name)
    assert json.loads(get.stdout)["protocol"] == "shell"
    assert (uartist.folder / outside.name).read_bytes() == DATA
    missing = uartist.cli("get", "absent")
    assert missing.returncode != 0 and "no such" in missing.stderr and not (uartist.folder / "absent").exists()


def test_put_and_get_over_http(shell, files, agent):
    def curl(route, *options, body=None):
        url = agent.ok("serial_status")["web_url"].rstrip("/") + route
        return subprocess.run(
            ["curl", "-s", "--noproxy", "*", *options, url], input=body, capture_output=True, check=False
        )

    put = curl("/api/put?remote=a%20b", "--data-binary", "@-", body=DATA)
    assert json.loads(put.stdout)["verified"] and (files / "a b").read_bytes() == DATA
    headers, body = curl("/api/get?remote=a%20b&protocol=xmodem", "-iXPOST").stdout.split(b"\r\n\r\n", 1)
    assert body == DATA and b"uartist-verified: true" in headers
    assert curl("/api/get?remote=absent", "-fXPOST").returncode == 22


def outlasting_get(shell, files):
    (files / "file").write_bytes(DATA)
    shell.cable.baud = 1200 * 8
    result = shell.start_get("file", timeout=0.1).result()
    assert (result["status"], result["state"], result["verified"]) == ("ok", "running", False)
    shell.await_progress()
    assert not shell.download.exists()


def test_a_transfer_outlasts_its_call(shell, files, agent):
    outlasting_get(shell, files)
    assert agent.ok("serial_status")["transfer"]["total"] == len(DATA)
    shell.cable.baud = 0
    assert agent.ok("serial_read", timeout=120)["transfer_result"]["verified"]
    assert shell.download.read_bytes() == DATA
    assert not {"transfer", "transfer_result"} & agent.ok("serial_status").keys()


def test_ctrl_c_cancels_a_transfer_that_outlasted_its_call(shell, files, agent):
    outlasting_get(shell, files)
    assert agent.ok("serial_raw", data="\\x03")["transfer_result"]["code"] == "cancelled"
    assert shell.output("echo back") == "back" and not shell.download.exists()


def test_a_transfer_whose_agent_leaves_is_finished_and_told_to_the_agent_that_stays(shell, files, uartist):
    shell.upload.write_bytes(data := random_bytes(100_000))
    with shell.cable.paced(115_200):
        with uartist.agent() as other:
            other.ok("serial_connect", port=shell.cable.port, web_port=0)
            other.ok("serial_transfer", direction="put", local="upload.bin", remote="file", timeout=0.1)
            shell.await_progress()
        eventually(lambda: shell.agent.ok("serial_status").get("finished") == [{"job": "put file", "status": "ok"}])
    assert os.listdir(files) == ["file"] and (files / "file").read_bytes() == data
    assert shell.output("echo back") == "back"


def test_an_agent_keeps_to_its_folders(shell, files, uartist, agent, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "secret").write_bytes(b"secret")
    (uartist.folder / "link").symlink_to(outside)
    (uartist.folder / "alias").symlink_to(outside / "secret")
    (files / "file").write_bytes(b"from the device")
    sent = agent.ok("serial_status")["tx_bytes"]
    for local in [str(outside / "secret"), "../outside/secret", "link/secret", "link/new", "alias", "home/config.toml"]:
        for direction in ["put", "get"]:
            result = agent.call("serial_transfer", direction=direction, local=local, remote="file")
            assert result["code"] == "forbidden", (local, result)
    assert agent.ok("serial_status")["tx_bytes"] == sent
    assert os.listdir(outside) == ["secret"] and (outside / "secret").read_bytes() == b"secret"

    (uartist.home / "config.toml").write_text(f'allowed_folders = ["{outside}"]\n')
    agent.ok("serial_transfer", direction="get", local=str(outside), remote="file")
    assert (outside / "file").read_bytes() == b"from the device"


@pytest.mark.parametrize("protocol", ["auto", "shell", "ymodem"])
@pytest.mark.parametrize("direction", ["put", "get"])
def test_a_board_that_restarts_mid_transfer_is_left_to_boot(shell, files, direction, protocol):
    data, sent_at_countdown = random_bytes(200_000), []
    (files / "file").write_bytes(data)
    shell.cable.baud = 115_200
    call = (
        shell.start_put(data, "new", protocol=protocol)
        if direction == "put"
        else shell.start_get("file", protocol=protocol)
    )
    shell.await_progress()

    def boot(_):
        if sent_at_countdown:
            return b""
        sent_at_countdown.append(shell.agent.ok("serial_status")["tx_bytes"])
        return b"\r\n\r\nU-Boot 2027.01\r\n\r\nHit any key to stop autoboot:  2 "

    shell.cable.to_host.damage = boot
    assert call.result()["code"] == "transfer_failed"
    late = shell.cable.to_device.carried[sent_at_countdown[0] :]
    # What was sent before the banner could be read is data, never a key that we chose.
    assert not late.endswith((b"\x03", b"\x18", b"\x15")) and b"rm -f" not in late, late[-99:]
