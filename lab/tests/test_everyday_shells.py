"""What happens at real shells every day, behind a USB adapter: a first command, subshells, odd files, a person."""

from dataclasses import replace

import pytest

from bench.page import Page
from rig.consoles import CONSOLES
from rig.consoles.shells import SHELLS
from rig.shell_board import PATIENCE, at_prompt, outcome, shell_board

# tcsh can't have the mark.
MARKABLE = [console.name for console in SHELLS if console.name != "tcsh"]
COMMENTS = "\n".join(f"# Setting {n} of the pump\nrate_{n} = {n * 7}" for n in range(14))
DOCTEST = "\n".join(f">>> rate({n})\n{n * 7}\n=> {n} litres an hour" for n in range(14))


@pytest.mark.parametrize("sees_greeting", [True, False])
@pytest.mark.parametrize("shell", MARKABLE)
def test_a_first_command_under_auto_gives_its_exit_code(agent, tmp_path_factory, shell, sees_greeting):
    # Some prompts hold the folder's name, which should be of an ordinary length.
    folder = tmp_path_factory.mktemp("sh")
    with shell_board(CONSOLES[shell], folder, {"fail": "#!/bin/sh\necho once | tee -a ran\nexit 3\n"}) as board:
        steps = [lambda: board.connect(agent), board.switch_on]
        for step in steps if sees_greeting else reversed(steps):
            step()
        assert outcome(agent.run("./fail", timeout=PATIENCE)) == ("once", "prompt", 3)
        assert board.read("ran") == "once\n"


@pytest.mark.parametrize("device", ["auto", "shell"])
def test_without_the_mark_the_prompt_stays_as_it_was(agent, tmp_path, device):
    with at_prompt(CONSOLES["dash"], tmp_path) as board:
        board.connect(agent, device=device, mark=False)
        assert outcome(agent.run('printf %s "$PS1" >prompt; echo saved')) == ("saved", "prompt", None)
        assert board.read("prompt") == "# "


@pytest.mark.parametrize("baud", [9600, 115200])
@pytest.mark.parametrize(
    "name, options, command, text",
    [
        pytest.param("dash", {}, "cat file; echo", COMMENTS, id="dash"),
        pytest.param("dash", {"mark": False}, "cat file; echo", COMMENTS, id="dash-unmarked"),
        pytest.param("python3.13", {}, "print(open('file').read())", DOCTEST, id="python"),
        pytest.param("micropython", {}, "print(open('file').read())", DOCTEST, id="micropython"),
    ],
)
def test_lines_that_begin_like_the_prompt_are_output(agent, tmp_path, baud, name, options, command, text):
    with shell_board(CONSOLES[name], tmp_path, {"file": text}) as board:
        board.connect(agent, **options, baudrate=baud)
        board.switch_on()
        board.cable.baud = baud
        # Each time, the adapter's packets end at other places.
        for shift in range(5):
            (board.folder / "file").write_text(shifted := f"{'=' * (shift + 1)}\n{text}")
            assert outcome(agent.run(command, timeout=PATIENCE))[:2] == (shifted, "prompt")


@pytest.mark.parametrize("device", ["shell", "auto"])
@pytest.mark.parametrize("shell", ["zsh", "dash", "bash"])
def test_letters_follow_a_command_that_left_line_drawing_on(agent, tmp_path, shell, device):
    with at_prompt(CONSOLES[shell], tmp_path) as board:
        board.connect(agent, device=device)
        agent.run(r"printf '\033(0'")
        assert outcome(agent.run("echo letters | tee -a ran")) == ("letters", "prompt", 0)
        assert board.read("ran") == "letters\n"


@pytest.mark.parametrize("options", [{}, {"mark": False}], ids=["marked", "unmarked"])
def test_the_upper_line_of_a_themes_prompt_is_no_output(agent, tmp_path, options):
    with at_prompt(CONSOLES["zsh-two-lines"], tmp_path) as board:
        board.connect(agent, **options)
        for command, output in [("echo one", "one"), ("cd /", ""), ("echo two", "two")]:
            assert outcome(agent.run(command))[:2] == (output, "prompt")


ZSH_THEMES = {
    **{
        name: f"autoload -Uz promptinit; promptinit; prompt {name}"
        for name in ["adam1", "adam2", "bart", "clint", "elite2", "fade", "oliver", "redhat", "walters"]
    },
    "hook": "precmd() { print -P '%n in %~' }; PROMPT='%# '",
    "arrow": "PROMPT='➜  %1~ '",
}


@pytest.mark.parametrize("sees_greeting", [True, False])
@pytest.mark.parametrize("theme", ZSH_THEMES)
def test_each_of_zshs_themes_gives_exact_output(agent, tmp_path_factory, theme, sees_greeting):
    console = replace(CONSOLES["zsh-two-lines"], prompt="\x1b[?2004h", files={".zshrc": ZSH_THEMES[theme]})
    with shell_board(console, tmp_path_factory.mktemp("sh")) as board:
        steps = [lambda: board.connect(agent), board.switch_on]
        for step in steps if sees_greeting else reversed(steps):
            step()
        for command, output in [("pwd >/dev/null; echo one", "one"), ("cd /", ""), ("printf two", "two")]:
            assert outcome(agent.run(command))[:2] == (output, "prompt")
        assert outcome(agent.run("false")) == ("", "prompt", 1)


@pytest.mark.parametrize("shell", ["ash", "bash", "dash", "zsh"])
def test_setting_the_mark_keeps_the_last_exit_code(agent, tmp_path, shell):
    with at_prompt(CONSOLES[shell], tmp_path) as board:
        board.connect(agent)
        assert outcome(agent.run("ls /nothing 2>/dev/null || (exit 5)")) == ("", "prompt", 5)
        result = agent.run("echo $?")
        assert outcome(result) == ("5", "prompt", 0) and "unseen" not in result


@pytest.mark.parametrize("content", ["Größe: 25 °C\n".encode("latin1"), b"one\rtwo\rsix\r"], ids=["latin1", "cr"])
def test_a_file_that_a_terminal_cannot_show_has_its_cause_named(agent, tmp_path, content):
    with at_prompt(CONSOLES["dash"], tmp_path) as board:
        (board.folder / "file").write_bytes(content)
        board.connect(agent, device="shell")
        result = agent.run("cat file")
        assert result.get("uncertain") or result.get("warning"), result


@pytest.mark.parametrize("shell, subshell", [("zsh", "dash -i"), ("zsh", "busybox ash -i"), ("bash", "dash -i")])
def test_a_subshell_of_a_marked_shell_has_its_prompt(agent, tmp_path, shell, subshell):
    with at_prompt(CONSOLES[shell], tmp_path) as board:
        board.connect(agent, device="shell")
        assert agent.run(f"INNER=yes {subshell}")["state"] == "prompt"
        assert outcome(agent.run("echo inner=$INNER | tee -a ran; (exit 3)")) == ("inner=yes", "prompt", 3)
        assert outcome(agent.run("exit 4"))[1:] == ("prompt", 4)
        assert outcome(agent.run("echo inner=$INNER | tee -a ran")) == ("inner=", "prompt", 0)
        assert board.read("ran") == "inner=yes\ninner=\n"


@pytest.mark.parametrize("shell", ["bash", "dash", "zsh"])
def test_a_command_runs_once_a_person_has_finished_a_heredoc(agent, tmp_path, shell):
    with at_prompt(CONSOLES[shell], tmp_path) as board:
        connected = board.connect(agent, device="shell")
        with Page(connected["web_url"], connected["port"]) as page:

            def person_enters(line):
                with board.until_shown("\n"):
                    page.send(type="keys", port=connected["port"], text=f"{line}\r")

            person_enters("cat >note <<END")
            person_enters("by hand")
            assert agent.call("serial_send", command="echo agent | tee -a ran", timeout=2).get("code") == "busy"
            person_enters("END")
            assert outcome(agent.call("serial_send", command="echo agent | tee -a ran")) == ("agent", "prompt", 0)
        assert (board.read("note"), board.read("ran")) == ("by hand\n", "agent\n")
