"""Files to and from real MicroPython."""

import pytest

from rig.consoles import CONSOLES, start, switch_on
from rig.transfers import random_bytes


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
