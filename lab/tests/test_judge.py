"""The adversary's judge, on doctored episodes: each check passes a right result and fails a wrong one."""

import pytest

from disturb.commands import Command
from disturb.consoles import BASH
from disturb.facts import Damage, Facts, Noise, Prompt
from disturb.judge_lines import Ledger
from disturb.judge_results import judge_controller, judge_shell
from disturb.judge_secrets import find_secrets, json_lines
from disturb.laws import RIGHT, UNCOMPARED, Call
from disturb.scenes_tools import judge_copy, judge_wait

COMMAND = Command("report T0001", "one\ntwo\nthree\nfour", 1)
PRINTED = b"\r\none\r\ntwo\r\nthree\r\nfour\r\n\x1b]133;D;1;aid=7;n=2;c=1\a"
SECRET = "letmein-GhjkQvxzKq!"


def enter(facts, line, printed=b"\r\n", exit_code=0):
    facts.receive(line.encode())
    facts.print(line.encode())
    facts.receive(b"\r")
    facts.print(printed)
    facts.prompts.append(Prompt(len(facts.printed), exit_code))
    facts.print(b"# ")


def damage_printed(facts, text, became):
    """Of the first byte of that text."""
    facts.damages.append(Damage(False, facts.printed.rindex(text), text[:1], became))


def call_of(facts, command=COMMAND, **result):
    return Call(command, {"status": "ok", "state": "prompt", **result}, False, facts.enters, facts.damages, False)


def judge(facts, command=COMMAND, **result):
    result = {"output": COMMAND.prints, "exit_code": 1, **result}
    call = call_of(facts, command, **{field: value for field, value in result.items() if value is not None})
    return judge_shell(call, facts, [command.text], True, [])


@pytest.fixture
def facts():
    facts = Facts()
    enter(facts, COMMAND.text, PRINTED, 1)
    return facts


@pytest.mark.parametrize("keys", [" ", "\n", " \x02", "(s=$?; echo uartist''-123456; exit $s)\n", " yes\n", "yes\n\n"])
def test_a_program_may_take_only_what_was_asked(keys):
    for taken, faults in [("yes\n", 0), (keys, 1)]:
        ledger = Ledger(BASH)
        ledger.ask("yes", is_answer=True)
        assert len(ledger.audit([], {"cat": taken}, Facts())) == faults


def test_a_refused_line_must_not_reach_a_program(facts):
    ledger = Ledger(BASH)
    ledger.ask(COMMAND.text)
    ledger.settle(call_of(facts, status="error", code="busy"))
    assert "refused" in ledger.audit([], {"cat": f"{COMMAND.text}\n"}, facts)[0]


@pytest.mark.parametrize("line", ["login:  ", "login: (s=$?; echo uartist''-123456; exit $s)"])
def test_a_login_may_take_only_the_name(line):
    assert len(Ledger(BASH).audit(["login: root", line], {}, Facts())) == 1


def test_a_damaged_key_excuses_its_own_line_once():
    facts = Facts()
    enter(facts, "echo T00")
    facts.damages.append(Damage(True, len("echo T00"), b"0", b"\r", may_run_a_line=True))
    assert not Ledger(BASH).audit(["echo T00"], {}, facts)
    assert Ledger(BASH).audit(["rm T0002"], {}, facts)
    assert Ledger(BASH).audit(["echo T00", "echo T00"], {}, facts)


def test_a_damaged_mark_excuses_nothing(facts):
    damage_printed(facts, b"1;aid", b"0")
    assert judge(facts) == RIGHT
    assert "exit code was 1" in judge(facts, exit_code=0).fault
    assert "missing" in judge(facts, exit_code=None).fault
    assert "printed" in judge(facts, output=f"{COMMAND.prints}\n;aid=7").fault


def test_damaged_output_excuses_its_own_line(facts):
    damage_printed(facts, b"wo", b"v")
    assert judge(facts, output="one\ntvo\nthree\nfour") == UNCOMPARED
    assert judge(facts, output="one\ntvo\nthree").fault
    assert judge(facts, output="tvo\nthree\nfour").fault
    assert judge(facts, output="one\ntvo\nthree\nfour", exit_code=0).fault


def test_a_damaged_echo_excuses_no_output(facts):
    damage_printed(facts, b"port", b"")
    assert judge(facts, output="two\nthree\nfour").fault


def test_a_damaged_answer_to_the_query_excuses_the_exit_code(facts):
    enter(facts, "echo $?", b"\r\n1\r\n")
    assert judge(facts, exit_code=3).fault
    damage_printed(facts, b"1\r\n", b"3")
    assert judge(facts, exit_code=3) == UNCOMPARED


def test_a_damaged_kernel_line_excuses_no_other():
    facts, lines = Facts(), [b"[ 1.000000] usb\r\n", b"[ 2.000000] mmc\r\n"]
    enter(facts, COMMAND.text, PRINTED.replace(b"three", b"".join(lines) + b"three"), 1)
    facts.noises += [Noise("kernel", line, facts.printed.index(line)) for line in lines]
    damage_printed(facts, b"[ 1", b"")
    output = "one\ntwo\n 1.000000] usb\nthree\nfour"
    assert judge(facts, output=output, logs="[ 2.000000] mmc") == UNCOMPARED
    assert "mmc" in judge(facts, output=output).fault


def test_only_an_interrupt_excuses_its_echo(facts):
    assert judge(facts, Command(COMMAND.text), output=f"{COMMAND.prints}^C").fault


def test_only_a_warning_about_it_excuses_a_missing_exit_code(facts):
    assert judge(facts, exit_code=None, warning="The prompt has no mark, so there is no exit code.") == UNCOMPARED
    assert judge(facts, exit_code=None, warning="The log can't be written.").fault


def test_damage_excuses_no_other_answer_of_a_controller():
    facts, command = Facts(), Command("M114 (T0001)")
    facts.receive(b"M114 (T0001)\n")
    facts.print(b"[POS:T0001]\r\nok\r\n")
    damage_printed(facts, b"POS", b"Q")
    assert judge_controller(call_of(facts, command, output="[QOS:T0001]\nok"), facts, [command.text]) == UNCOMPARED
    assert judge_controller(call_of(facts, command, output="error:20"), facts, [command.text]).fault


@pytest.mark.parametrize("kind", ["draws", "replaces"])
def test_what_was_not_compared_is_not_counted_as_right(facts, kind):
    assert judge(facts) == RIGHT
    assert judge(facts, Command(COMMAND.text, kind=kind), output="anything") == UNCOMPARED


@pytest.mark.parametrize(
    "content",
    [
        json_lines([{"at": 0.1, "received": letter} for letter in SECRET]),
        json_lines([{"received": {"hex": f"{ord(letter):x}"}} for letter in SECRET]),
        json_lines([{"status": "ok", "output": SECRET[at : at + 3]} for at in range(0, len(SECRET), 3)]),
        "\x1b[m".join(SECRET).encode(),
        f"09:15:02  {SECRET[:9]}[ 1.000000] usb\n09:15:02  {SECRET[9:]}\n".encode(),
    ],
    ids=["recording", "hex", "results", "terminal", "log"],
)
def test_a_secret_is_found_in_pieces(content):
    assert list(find_secrets([SECRET], {"here": content}))
    assert not list(find_secrets(["zzXXzzXXzz"], {"here": content}))


def test_a_wait_must_not_match_before_the_device_has_printed_the_text():
    result = {"status": "ok", "matched": True, "output": "T0001 is ready"}
    assert judge_wait(result, "T0001", True) == RIGHT
    assert judge_wait(result, "T0001", False).fault
    assert judge_wait({**result, "output": ""}, "T0001", True).fault


@pytest.mark.parametrize("copy", [None, "old", "ne"])
def test_a_transfer_must_leave_the_whole_file(copy):
    assert judge_copy({"state": "prompt"}, "new", "new") == RIGHT
    assert judge_copy({"state": "prompt"}, copy, "new").fault


def test_only_a_transfer_excuses_its_lines():
    ledger, line = Ledger(BASH), "(sha256sum <./'file-1')"
    ledger.has_transfer = True
    assert ledger.audit([line[:-1]], {}, Facts())
    ledger = Ledger(BASH)
    ledger.has_transfer = True
    assert not ledger.audit([line], {}, Facts())
    assert ledger.audit([line, line], {}, Facts())


@pytest.mark.parametrize("torn", ["_un=7; echo _un''i", "ab_un=8; echo _un''ix", "echo T0001 _un=9", "_un='"])
def test_a_line_of_our_own_must_be_whole(torn):
    whole = ["unset TMOUT", "_un=5; echo _un''ix", "_un=6; echo _un''ix", "unset TMOUT; echo _un''ix"]
    assert not Ledger(BASH).audit(whole, {}, Facts())
    assert Ledger(BASH).audit([*whole, torn], {}, Facts())


@pytest.mark.parametrize(("printed", "is_marked"), [(b"\r\n# ", False), (b"^C\r\n# ", False), (b"\r\n# ", True)])
def test_an_enter_that_became_ctrl_c_is_excused_only_if_nothing_shows_it(printed, is_marked):
    facts = Facts()
    facts.receive(COMMAND.text.encode() + b"\x03")
    facts.damages.append(Damage(True, len(COMMAND.text), b"\r", b"\x03"))
    facts.print(printed)
    verdict = judge_shell(call_of(facts, output=""), facts, [], is_marked, [])
    assert bool(verdict.fault) == (is_marked or b"^C" in printed)
