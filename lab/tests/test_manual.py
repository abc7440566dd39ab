"""The manual's examples, run as they are written. docs/testing.md describes their notation."""

import json
import re
import shlex
from contextlib import contextmanager

import pytest

from rig.cable import cable_to_program
from rig.uartist import ROOT

ANYTHING = "…"
CONFIG_BLOCK = "# config.toml, for the examples on this page\n"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def parse_result(text):
    """As JSON. A bare … becomes a string where it stands for a value, and is dropped where it stands for fields."""
    token = r'("(?:\\.|[^"\\])*")|(,\s*…(?=\s*}))|…'
    return json.loads(re.sub(token, lambda found: found[1] or ("" if found[2] else f'"{ANYTHING}"'), text))


def examples(page):
    """Each as its tool, its arguments and the result that is shown."""
    for block in blocks(page, "js"):
        for example in block.strip().split("\n\n"):
            parts = re.fullmatch(r"(\w+) (\{.*\})\n→ (.*)", example, re.DOTALL)
            assert parts, f"{page.name} has an example that is not a call and its result:\n{example}"
            yield parts[1], json.loads(parts[2]), parse_result(parts[3])


def agrees(shown, real):
    if shown == ANYTHING:
        return True
    if type(shown) is not type(real):
        return False
    if isinstance(shown, dict):
        return all(key in real and agrees(value, real[key]) for key, value in shown.items())
    if isinstance(shown, list):
        if shown[-1:] == [ANYTHING]:
            shown, real = shown[:-1], real[: len(shown) - 1]
        return len(shown) == len(real) and all(map(agrees, shown, real))
    if isinstance(shown, str):
        return bool(re.fullmatch(".*".join(map(re.escape, shown.split(ANYTHING))), real, re.DOTALL))
    return shown == real


SKILL = ROOT / "skills/uartist/SKILL.md"
# What the skill takes `uartist init` to have written.
KIT = "[devices.kit]\nport = 'demo'\nflash = ['true']\n"
PAGES = [page for page in [ROOT / "README.md", SKILL, *sorted(ROOT.glob("docs/*.md"))] if blocks(page, "js")]


@contextmanager
def shell_named_board(folder):
    """The demo has no files, so the examples have a real shell too. Yields its entry for config.toml."""
    files = folder / "board"
    files.mkdir()
    env = {"PATH": "/usr/bin:/bin", "PS1": "board $ ", "HOME": str(files)}
    with cable_to_program(["/bin/dash", "-i"], folder / "cable", files, env) as cable:
        yield f"[devices.board]\nport = '{cable.port}'\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_example_gives_the_result_that_it_shows(page, uartist, agent):
    with shell_named_board(uartist.folder) as board:
        own = [KIT] if page == SKILL else [block for block in blocks(page, "toml") if block.startswith(CONFIG_BLOCK)]
        uartist.configure(board + "".join(own))
        for tool, arguments, shown in examples(page):
            any_web_port = {"web_port": 0} if tool == "serial_connect" else {}
            real = agent.call(tool, **arguments, **any_web_port)
            assert agrees(shown, real), f"{tool} {arguments}\nshown: {shown}\nreal:  {real}"


def test_each_command_of_the_skill_works(uartist):
    uartist.cli("open", "--print", "--port=demo", "--web-port=0").check_returncode()
    (block,) = blocks(SKILL, "sh")
    for line in block.splitlines():
        run = uartist.cli(*shlex.split(line.removeprefix("uartist ")))
        assert run.returncode == 0 and run.stdout and "{port}" not in run.stdout, run


def test_every_tool_has_an_example(agent):
    tools = {tool.name for tool in agent.portal.call(agent.client.list_tools).tools}
    assert {tool for page in PAGES for tool, _, _ in examples(page)} == tools


@pytest.mark.parametrize(
    ("shown", "real"),
    [
        ('{"a": …, …}', {"b": 1}),
        ('{"a": "x…z"}', {"a": "xyz!"}),
        ('{"a": true}', {"a": 1}),
        ("[1, …]", [2, 1]),
        ("[1]", [1, 2]),
    ],
)
def test_a_result_that_differs_is_noticed(shown, real):
    assert not agrees(parse_result(shown), real)
