"""Files to and from real MicroPython."""

import pytest

from rig.consoles import CONSOLES, Console, start, switch_on
from rig.transfers import random_bytes

MICROBIT = Console(
    "microbit",
    "exec qemu-system-arm -M microbit -device loader,file=/usr/share/firmware-microbit-micropython/firmware.hex"
    " -nic none -display none -monitor none -chardev stdio,id=uart,signal=off -serial chardev:uart",
    ">>> ",
)


@pytest.fixture
def board(uartist, agent):
    (folder := uartist.folder / "board").mkdir()
    with start(CONSOLES["micropython"], folder, uartist.folder / "tty") as cable:
        agent.ok("serial_connect", port=cable.port, web_port=0)
        switch_on(CONSOLES["micropython"], cable)
        yield folder


def test_a_file_goes_there_and_back_and_is_not_sent_twice(uartist, agent, board):
    data, name = random_bytes(5000), "it's \\ 中.bin"
    (uartist.folder / "a.bin").write_bytes(data)
    put = {"direction": "put", "local": "a.bin", "remote": name}
    assert agent.ok("serial_transfer", **put)["verified"] and (board / name).read_bytes() == data
    assert agent.ok("serial_transfer", **put)["unchanged"]
    assert agent.ok("serial_transfer", direction="get", local="b.bin", remote=name)["verified"]
    assert (uartist.folder / "b.bin").read_bytes() == data
    missing = agent.call("serial_transfer", direction="get", local="c.bin", remote="nosuch")
    assert missing["code"] == "transfer_failed" and "ENOENT" in missing["message"]
    assert agent.call("serial_transfer", **{**put, "remote": f"{name}/below"})["code"] == "transfer_failed"
    assert [path.name for path in board.iterdir() if not path.name.startswith(".")] == [name]
    assert agent.run("print([name for name in dir() if name.startswith('_u')])")["output"] == "[]"


def test_a_folder_and_content_arrive_and_can_be_imported(uartist, agent, board):
    (uartist.folder / "src/inner").mkdir(parents=True)
    (uartist.folder / "src/inner/answer.py").write_text("VALUE = 6\n")
    assert agent.ok("serial_transfer", direction="put", local="src", remote="pkg")["verified"]
    content = "from pkg.inner.answer import VALUE\nif VALUE:\n\tprint(VALUE * 7)\n"
    agent.ok("serial_transfer", direction="put", content=content, remote="main.py")
    assert agent.run("import main")["output"] == "42"


def test_a_put_makes_its_folder_and_leaves_a_part_file_of_the_users_alone(agent, board):
    (board / "main.py.part").write_text("the user's")
    for remote in ["main.py", "lib/deep/main.py"]:
        assert agent.ok("serial_transfer", direction="put", content="pass\n", remote=remote)["verified"]
        assert (board / remote).read_text() == "pass\n"
    assert (board / "main.py.part").read_text() == "the user's"


def test_source_that_looks_like_a_crash_goes_packed_and_comes_back(uartist, agent, board):
    text = "".join(f"# {n}: Traceback (most recent call last):\n>>> print('{n}' + \"\\x00\")\n" for n in range(400))
    (uartist.folder / "a.py").write_text(text)
    sent = agent.ok("serial_status")["tx_bytes"]
    assert agent.ok("serial_transfer", direction="put", local="a.py", remote="a.py")["verified"]
    assert agent.ok("serial_status")["tx_bytes"] - sent < len(text) / 3
    got = agent.ok("serial_transfer", direction="get", local="b.py", remote="a.py")
    assert got["verified"] and "alerts" not in got
    assert (board / "a.py").read_text() == (uartist.folder / "b.py").read_text() == text
    assert [path.name for path in board.iterdir() if not path.name.startswith(".")] == ["a.py"]


def test_a_microbit_has_no_binascii_hashlib_seek_or_rename(uartist, agent):
    with start(MICROBIT, uartist.folder, uartist.folder / "tty") as cable:
        agent.ok("serial_connect", port=cable.port, web_port=0)
        switch_on(MICROBIT, cable)
        for data in [b"old", random_bytes(700)]:
            (uartist.folder / "a.bin").write_bytes(data)
            assert agent.ok("serial_transfer", direction="put", local="a.bin", remote="a.bin")["verified"]
            assert agent.ok("serial_transfer", direction="get", local="b.bin", remote="a.bin")["verified"]
            assert (uartist.folder / "b.bin").read_bytes() == data
        assert agent.run("__import__('os').listdir()")["output"] == "['a.bin']"
