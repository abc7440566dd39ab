"""Files to and from real Linux, with BusyBox and lrzsz."""

import hashlib
from contextlib import contextmanager

import pytest

from rig.transfers import courier_to, random_bytes

PROTOCOLS = ["shell", "xmodem", "ymodem", "auto"]
each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    with courier_to("linux", tmp_path_factory.mktemp("linux")) as courier:
        yield courier


@pytest.fixture
def linux(booted):
    booted.output("cd /; rm -rf /tmp/work; mkdir /tmp/work; cd /tmp/work")
    terminal = booted.output("stty -g")
    yield booted
    assert booted.output("stty -g") == terminal
    assert booted.output("ls -A | grep uartist; set | grep '^_u' | grep -v ^_un=; pidof rz sz rx head cat") == ""


def holds(linux, word, data):
    return linux.output(f"cat {word} | sha256sum").split()[0] == hashlib.sha256(data).hexdigest()


@contextmanager
def without_lrzsz(linux):
    linux.output("mv /usr/bin /usr/hidden; hash -r")
    try:
        yield
    finally:
        linux.output("mv /usr/hidden /usr/bin")


@each_protocol
def test_200_kb_there_and_back(linux, protocol):
    data = random_bytes(200 * 1024)
    not_the_kernels = r"^[^\[]*$"
    log = linux.agent.ok("serial_log", lines=3, grep=not_the_kernels)["lines"]
    result = linux.put(data, "file", protocol=protocol)
    assert result.pop("elapsed", 1) >= 1
    used = "shell" if protocol == "auto" else protocol
    assert result == {"status": "ok", "bytes": len(data), "verified": True, "protocol": used, "state": "prompt"}
    assert linux.get("file", protocol=protocol) == data
    lines = linux.agent.ok("serial_log", lines=5, grep=not_the_kernels)["lines"]
    assert lines[:3] == log
    assert [line[21:] for line in lines[3:]] == [f">>> {verb} file: 204800 bytes, verified" for verb in ["put", "get"]]
    assert len(linux.agent.ok("serial_read")["output"]) < 200
    assert holds(linux, "file", data)


@each_protocol
def test_200_kb_there_and_back_through_noise(linux, protocol):
    data = random_bytes(200 * 1024, seed=1)
    with linux.cable.noisy(seed=PROTOCOLS.index(protocol)) as noises:
        linux.put(data, "file", protocol=protocol)
        assert linux.get("file", protocol=protocol) == data
    assert all(noise.corrupted and noise.dropped for noise in noises)
    assert holds(linux, "file", data)


@each_protocol
def test_kernel_messages_do_no_harm_and_are_kept(linux, protocol):
    data = random_bytes(40_000)
    linux.output(f"(while sleep 0.5; do echo '<2>link flapped {protocol}' >/dev/kmsg; done & echo $! >/tmp/chatter)")
    try:
        with linux.cable.paced(230_400):
            linux.put(data, "file", protocol=protocol)
            assert linux.get("file", protocol=protocol) == data
    finally:
        linux.output("kill $(cat /tmp/chatter)")
    assert linux.agent.ok("serial_log", grep=rf"\] link flapped {protocol}")["lines"]


@each_protocol
@pytest.mark.parametrize("data", [b"", b"\x1a", b"x" * 120 + b"\x1a" * 8, b"x" * 1020 + b"\x1a\0\0"], ids=len)
def test_an_end_that_looks_like_padding_survives(linux, protocol, data):
    linux.put(data, "file", protocol=protocol)
    assert holds(linux, "file", data)
    assert linux.get("file", protocol=protocol) == data


@pytest.mark.parametrize(
    ("protocol", "name"),
    [("shell", 'it\'s "a" $(touch x) `b` ; !!'), ("ymodem", "-rf $HOME *\\"), ("xmodem", "固件 100%.bin")],
)
def test_names_stay_text(linux, protocol, name):
    data = random_bytes(300)
    linux.put(data, name, protocol=protocol)
    assert linux.output("printf %s * | od -An -v -tx1 | tr -d ' \\n'") == name.encode().hex()
    assert linux.get(name, protocol=protocol) == data


def test_auto_sends_the_bytes_as_they_are_and_needs_no_lrzsz(linux):
    data = random_bytes(30_000) + b"\x1a"
    with without_lrzsz(linux):
        assert linux.put(data, "file")["protocol"] == "shell"
        assert linux.get("file") == data
        assert linux.start_put(data, "file", protocol="ymodem").result()["code"] == "unsupported"
    assert data[:200] in linux.cable.to_device.carried and data[:200] in linux.cable.to_host.carried


def test_a_folder_takes_the_local_name_and_a_replaced_file_keeps_its_mode(linux):
    linux.output("echo old >upload.bin; chown admin upload.bin; chmod 750 upload.bin")
    linux.put(b"new", "/tmp/work")
    assert linux.output("stat -c '%U %a' upload.bin; cat upload.bin") == "admin 750\nnew"


@pytest.mark.parametrize(
    ("direction", "remote", "cause"),
    [("put", "/proc/no/x", "/proc/no"), ("put", "/dev/null", "not a regular"), ("get", "absent", "no such")],
)
def test_a_bad_remote_is_named(linux, direction, remote, cause):
    result = (linux.start_put(b"x", remote) if direction == "put" else linux.start_get(remote)).result()
    assert (result["code"], result["state"]) == ("transfer_failed", "prompt")
    assert cause in result["message"]


def test_a_file_in_proc_can_be_fetched(linux):
    assert linux.get("/proc/cmdline") == linux.output("cat /proc/cmdline").encode() + b"\n"


def cancel_put(linux, protocol):
    linux.output("echo old >file")
    with linux.cable.paced(115_200):
        call = linux.start_put(random_bytes(1 << 20), "file", protocol=protocol)
        linux.await_progress()
        call.cancel()
        linux.await_end()
    assert linux.agent.ok("serial_status")["state"] == "prompt"
    assert linux.output("ls -A; cat file") == "file\nold"


@each_protocol
def test_a_cancelled_put_leaves_the_old_file(linux, protocol):
    cancel_put(linux, protocol)


def test_a_cancelled_put_ends_busybox_rx(linux):
    with without_lrzsz(linux):
        cancel_put(linux, "xmodem")


@each_protocol
def test_a_cancelled_get_leaves_no_file(linux, protocol):
    linux.output("head -c 1000000 /dev/urandom >file")
    with linux.cable.paced(115_200):
        call = linux.start_get("file", protocol=protocol)
        linux.await_progress()
        call.cancel()
        linux.await_end()
    assert linux.agent.ok("serial_status")["state"] == "prompt"
    assert not linux.download.exists() and not list(linux.uartist.folder.glob(".uartist*"))


@each_protocol
def test_a_full_disk_is_an_error_and_leaves_nothing(linux, protocol):
    linux.output("mkdir small; mount -t tmpfs -o size=16k none small")
    result = linux.start_put(random_bytes(40_000), "small/file", protocol=protocol).result()
    assert linux.output("ls -A small; umount small") == ""
    assert (result["code"], result["state"]) == ("transfer_failed", "prompt")
    assert "No space" in result["message"] or "storage full" in result["message"]


def test_the_shell_runs_no_block_when_the_receiver_is_killed(linux):
    linux.output('( (until [ -n "$(find . -size +4)" ]; do sleep 0.2; done; kill -9 $(pidof rz)) & )')
    # Mostly random, so that it is not packed.
    data = b"".join(b"\x03\rtouch ran\r" + random_bytes(500, seed) for seed in range(1000))
    with linux.cable.paced(115_200):
        result = linux.start_put(data, "file", protocol="ymodem").result()
    assert (result["code"], result["state"]) == ("transfer_failed", "prompt")
    assert linux.output("ls -A") == ""


@each_protocol
def test_bash_with_a_coloured_prompt(linux, protocol):
    data = random_bytes(5000)
    linux.output("chmod 777 .")
    linux.output("su - admin")
    try:
        linux.put(data, "/tmp/work/a!b 'c'", protocol=protocol)
        assert linux.get("/tmp/work/a!b 'c'", protocol=protocol) == data
    finally:
        linux.output("exit")
    assert holds(linux, "a*", data)


def test_a_symlink_is_followed(linux):
    linux.output("echo old >real; ln -s real link")
    linux.put(b"new", "link")
    assert linux.output("readlink link; cat real") == "real\nnew"


def test_the_editors_query_behind_a_transfers_last_prompt_leaves_no_text(linux):
    # Whether the transfer ends inside that query depends on how the line cuts it into reads.
    with linux.cable.paced(115_200):
        for length in range(8):
            linux.put(b"same", "n" * (length + 1))
            unseen = linux.agent.run("true").get("unseen", "")
            assert [line for line in unseen.splitlines() if not line.startswith("[")] == []


def test_a_link_to_busybox_is_not_written_through(linux):
    busybox = linux.output("sha256sum /bin/busybox")
    refused = linux.agent.call("serial_transfer", direction="put", content="x", remote="/bin/wget")
    assert refused["code"] == "transfer_failed" and "busybox" in refused["message"]
    assert linux.output("sha256sum /bin/busybox") == busybox


@each_protocol
def test_a_private_folder_stays_private_and_busybox_tar_takes_exclude(linux, protocol):
    linux.output("mkdir -m 700 keys keys/.git; echo key >keys/id; echo x >keys/.git/x; chmod 600 keys/id")
    local = f"keys-{protocol}"
    got = linux.agent.ok(
        "serial_transfer", direction="get", remote="keys", local=local, exclude=[".git"], protocol=protocol
    )
    assert got["bytes"] == 4
    linux.agent.ok("serial_transfer", direction="put", local=local, remote="new/back", protocol=protocol)
    assert linux.output("stat -c %a new/back new/back/id; ls -A new/back").split() == ["700", "600", "id"]
