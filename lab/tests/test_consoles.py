"""One table of typical commands on each real console, under `auto` and under the console's profile.

What a table expects is what the console prints, as a terminal shows it. A row that fails leaves a recording.
"""

import re
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields, replace

import pytest

from rig.consoles import CONSOLES, drain, press, start, switch_on
from rig.consoles.firmware import FIRMWARE
from rig.uartist import Uartist

PATIENCE = 15
LINE_LENGTH = 200

# Whatever the prompt's width, one of these ends just at the margin, of 80 columns or of 200. An editor that suggests
# also offers the longer lines that came before.
MARGIN_LENGTHS = [*range(50, 81), *range(170, 201)]


@dataclass(frozen=True)
class Step:
    command: str
    # A pattern only where the device's own text varies.
    output: str | re.Pattern = ""
    state: str = "prompt"
    # What a marked shell reports.
    exit_code: int | None = 0
    # The error that the call must end in. With `timeout` the command must have been stopped.
    code: str | None = None
    is_typed_once: bool = False
    # Files of the console's folder, as they must be afterwards.
    files: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Lacks:
    """A row for something that the console doesn't have."""

    reason: str


Row = list[Step] | Lacks


@dataclass(frozen=True)
class Table:
    """Each row leaves the console at a prompt at which every other row works."""

    # What `auto` may call it.
    families: tuple[str, ...]
    no_output: Row
    long_output: Row
    no_final_newline: Row
    error: Row
    varied_line: Row
    repeated_line: Row
    prompt_change: Row
    pager: Row
    interrupt: Row
    margin_lines: Row = Lacks("its lines are too short to reach the margin")
    # Rows that only some kinds of console have.
    more: dict[str, Row] = field(default_factory=dict)
    has_exit_codes: bool = False

    def rows(self):
        rows = {one.name: getattr(self, one.name) for one in fields(self) if one.type == Row} | self.more
        return {name: row for name, row in rows.items() if not isinstance(row, Lacks)}


def numbers(last, form="{}"):
    return "\n".join(form.format(n) for n in range(1, last + 1))


def varied(length):
    return "".join(f"w{n:03}_" for n in range(length // 5 + 1))[:length]


def long_lines(form, prints=lambda text: text, then=None, margin_lengths=MARGIN_LENGTHS):
    """The rows of long lines. `form` holds the text that `prints` turns into the output."""

    def steps(length, text_of=varied, is_typed_once=False):
        text = text_of(length - len(form.format("")))
        return [Step(form.format(text), prints(text), is_typed_once=is_typed_once), *(then(text) if then else [])]

    return {
        "varied_line": steps(LINE_LENGTH, is_typed_once=True),
        "repeated_line": steps(LINE_LENGTH, lambda length: "x" * length, is_typed_once=True),
        "margin_lines": [step for length in margin_lengths for step in steps(length)],
    }


def interrupted(command, output=""):
    return Step(command, output, exit_code=130, code="timeout")


NO_PAGER = Lacks("it has no pager")
MAKEFILE = "# Größe: 5 µm, 25 °C, 中文\nall: one\n\t@echo done\n\none:\n\t@echo 'a\tb'\n"
HUGE = varied(6000 - len("echo  >huge"))

SH = Table(
    families=("shell",),
    has_exit_codes=True,
    no_output=[Step("true")],
    long_output=[Step("seq 1000", numbers(1000))],
    no_final_newline=[Step("printf abc", "abc")],
    error=[
        Step("/bin/ls /nonexistent", "/bin/ls: cannot access '/nonexistent': No such file or directory", exit_code=2)
    ],
    **long_lines("echo {}"),
    prompt_change=[
        Step("mkdir -p sub; cd sub"),
        Step("echo a", "a"),
        Step("cd .."),
        Step("PS1='other> '", exit_code=None),
        Step("sh -c 'echo b; exit 3'", "b", exit_code=3),
    ],
    pager=[
        Step("seq 100 >numbers"),
        Step("busybox more numbers", numbers(100)),
        # Without -X it takes the whole screen of an xterm, as an editor does.
        Step("/usr/bin/less -X numbers", numbers(100)),
    ],
    interrupt=[interrupted("sleep 99")],
    more={
        "makefile": [Step(f"cat >Makefile <<EOF\n{MAKEFILE}EOF", files={"Makefile": MAKEFILE})],
        "huge_line": [Step(f"echo {HUGE} >huge", files={"huge": f"{HUGE}\n"})],
    },
)


def with_prompt_set_by(command):
    return [*SH.prompt_change[:3], Step(command, exit_code=None), *SH.prompt_change[4:]]


FISH = replace(
    SH,
    families=("shell", "fish"),
    prompt_change=with_prompt_set_by("function fish_prompt; echo -n 'other> '; end"),
    # It has no heredocs, so a quotation runs over the lines.
    more=SH.more | {"makefile": [Step(f'printf %s "{MAKEFILE}" >Makefile', files={"Makefile": MAKEFILE})]},
)

BLOCK = """\
class Pin:
    def level(self, n):
        if n:
            return 2 * n

        return "none"

    name = "°C"


for n in range(3):
    print(Pin().level(n))

print(Pin.name)"""

PYTHON = Table(
    families=("python",),
    no_output=[Step("import sys, time")],
    long_output=[Step('print(*range(1, 1001), sep="\\n")', numbers(1000))],
    no_final_newline=[Step('print("abc", end="")', "abc")],
    error=[
        Step(
            "raise OSError('no')",
            re.compile(
                r'Traceback \(most recent call last\):\n  File "<python-input-\d+>", line 1, in <module>\n'
                r"    raise OSError\('no'\)\nOSError: no"
            ),
        )
    ],
    **long_lines('print("{}")'),
    prompt_change=[Step("import sys; sys.ps1 = 'py> '"), Step("1 + 1", "2"), Step("sys.ps1 = '>>> '")],
    pager=[
        Step('import pydoc; pydoc.pipepager("".join(f"{n + 1}\\n" for n in range(100)), "busybox more")', numbers(100))
    ],
    interrupt=[
        Step("import time"),
        interrupted(
            "time.sleep(99)",
            re.compile(
                r'Traceback \(most recent call last\):\n  File "<python-input-\d+>", line 1, in <module>\n'
                r"    time\.sleep\(99\)\n    ~{10}\^{4}\nKeyboardInterrupt"
            ),
        ),
    ],
    more={"block": [Step(BLOCK, "none\n2\n4\n°C")]},
)

MICROPYTHON_TRACEBACK = 'Traceback (most recent call last):\n  File "<stdin>", line 1, in <module>\n'
MICROPYTHON = replace(
    PYTHON,
    families=("micropython",),
    error=[Step("1 / 0", f"{MICROPYTHON_TRACEBACK}ZeroDivisionError: divide by zero")],
    pager=NO_PAGER,
    interrupt=[Step("import time"), interrupted("time.sleep(99)", f"{MICROPYTHON_TRACEBACK}KeyboardInterrupt: ")],
)

GDB = Table(
    families=("gdb",),
    no_output=[Step("set width 0")],
    long_output=[Step("shell seq 1000", numbers(1000))],
    no_final_newline=[Step("echo abc", "abc")],
    error=[Step("nosuch", 'Undefined command: "nosuch".  Try "help".')],
    **long_lines("echo {}\\n"),
    prompt_change=[Step("set prompt (arm)\\040"), Step("output 1 + 1", "2"), Step("set prompt (gdb)\\040")],
    pager=[Step("python for n in range(100): print(n + 1)", numbers(100))],
    interrupt=[interrupted("python while True: pass", re.compile(r"Traceback .*\nKeyboardInterrupt.*", re.DOTALL))],
    more={
        "question": [
            Step("define f", 'Type commands for definition of "f".\nEnd with a line saying just "end".'),
            Step("end"),
            Step("define f", 'Redefine command "f"? (y or n) ', "question"),
            Step("n", 'Command "f" not redefined.'),
        ]
    },
)

COUNT = "with recursive c(n) as (select 1 union all select n + 1 from c)"
SQLITE = Table(
    families=(),
    no_output=[Step("select 1 where 0;")],
    long_output=[Step(f"{COUNT} select n from c limit 1000;", numbers(1000))],
    no_final_newline=[Step(".shell printf abc", "abc")],
    error=[Step("select * from nosuch;", "Parse error: no such table: nosuch")],
    **long_lines("select '{}';"),
    prompt_change=[Step(".prompt 'db> '"), Step("select 2;", "2"), Step(".prompt 'sqlite> '")],
    pager=NO_PAGER,
    interrupt=[interrupted(f"{COUNT} select count(*) from c;", "Runtime error: interrupted (9)")],
)

NODE = Table(
    families=(),
    no_output=[Step(".break")],
    long_output=[Step("for (let n = 1; n <= 1000; n++) console.log(n)", f"{numbers(1000)}\nundefined")],
    # Its prompt would erase an open line, but the value comes first.
    no_final_newline=[Step('process.stdout.write("abc")', "abctrue")],
    error=[Step('throw new Error("no")', "Uncaught Error: no")],
    **long_lines('"{}"', lambda text: f"'{text}'"),
    prompt_change=[
        Step('repl.repl.setPrompt("js> ")', "undefined"),
        Step("1 + 1", "2"),
        Step('repl.repl.setPrompt("> ")', "undefined"),
    ],
    pager=NO_PAGER,
    interrupt=[
        interrupted(
            "while (true);",
            re.compile(r"Uncaught.*Script execution was interrupted.*_INTERRUPTED'\n}", re.DOTALL),
        )
    ],
)

LUA_TRACEBACK = "\tstdin:1: in main chunk\n\t[C]: in ?"
LUA = Table(
    families=(),
    no_output=[Step("x = 1")],
    long_output=[Step("for n = 1, 1000 do print(n) end", numbers(1000))],
    no_final_newline=[Step('x = io.write("abc")', "abc")],
    error=[Step('error("no")', f"stdin:1: no\nstack traceback:\n\t[C]: in function 'error'\n{LUA_TRACEBACK}")],
    **long_lines('print("{}")'),
    prompt_change=[Step('_PROMPT = "lua> "'), Step("1 + 1", "2"), Step("_PROMPT = nil")],
    pager=NO_PAGER,
    interrupt=[interrupted("while true do end", f"interrupted!\nstack traceback:\n{LUA_TRACEBACK}")],
)

TCL = Table(
    families=(),
    no_output=[Step("set x {}")],
    long_output=[Step("for {set n 1} {$n <= 1000} {incr n} {puts $n}", numbers(1000))],
    no_final_newline=[Step("puts -nonewline abc", "abc")],
    error=[Step("nosuch", 'invalid command name "nosuch"')],
    **long_lines("puts {}"),
    prompt_change=[
        Step('set tcl_prompt1 {puts -nonewline "tcl> "}; list'),
        Step("expr 1 + 1", "2"),
        Step("unset tcl_prompt1"),
    ],
    pager=NO_PAGER,
    interrupt=Lacks("Ctrl+C ends tclsh itself"),
)

REDIS = Table(
    families=(),
    no_output=[Step(":set hints")],
    long_output=[
        Step('eval "local t = {} for n = 1, 1000 do t[n] = n end return t" 0', numbers(1000, "{0:4}) (integer) {0}"))
    ],
    no_final_newline=Lacks("it ends every reply with one"),
    error=[Step("get", "(error) ERR wrong number of arguments for 'get' command")],
    **long_lines("echo {}", lambda text: f'"{text}"'),
    prompt_change=[Step("select 1", "OK"), Step("ping", "PONG"), Step("select 0", "OK")],
    pager=NO_PAGER,
    interrupt=[interrupted("monitor", re.compile(r"OK(\n\(\d+\.\d\ds\))?"))],
)

PREFIXES = "BGP: ip prefix-list LAB: 200 entries\n" + numbers(200, "   seq {0} permit 10.0.{0}.0/24")
FRR = Table(
    families=("frr",),
    no_output=[Step("enable")],
    long_output=[Step("no terminal paginate"), Step("show ip prefix-list LAB", PREFIXES)],
    no_final_newline=Lacks("it ends every reply with one"),
    error=[Step("nosuch", "% Unknown command: nosuch")],
    **long_lines("nosuch {}", lambda text: f"% Unknown command: nosuch {text}"),
    prompt_change=[
        Step("configure terminal"),
        Step("route-map LAB permit 1"),
        Step("nosuch", "% Unknown command: nosuch"),
        Step("end"),
    ],
    pager=[Step("terminal paginate"), Step("show ip prefix-list LAB", PREFIXES), Step("no terminal paginate")],
    interrupt=[
        Step("no terminal paginate"),
        interrupted("ping 127.0.0.1", re.compile(r"PING 127\.0\.0\.1 .*\nround-trip [^\n]* ms", re.DOTALL)),
    ],
)

DIGITS = "0 1 2 3 4 5 6 7 8 9"
HUNDRED = f"for a in {DIGITS}; do for b in {DIGITS}; do echo $a$b; done; done"
HUNDRED_LINES = "\n".join(f"{n:02}" for n in range(100))
CONTINUED = [Step("if true", state="continuation"), Step("then echo a; fi", "a")]

UBOOT = Table(
    families=("uboot",),
    no_output=[Step("true")],
    long_output=[Step(HUNDRED, HUNDRED_LINES)],
    no_final_newline=[Step("echo -n abc", "abc")],
    error=[Step("nosuch", "Unknown command 'nosuch' - try 'help'")],
    **long_lines("echo {}"),
    # Its first prompt is fixed when it is built.
    prompt_change=CONTINUED,
    pager=NO_PAGER,
    interrupt=[interrupted("sleep 99")],
)

GRUB = Table(
    families=("grub",),
    no_output=[Step("true")],
    long_output=[Step("set pager=0"), Step(HUNDRED, HUNDRED_LINES)],
    # It ends the line itself before its prompt.
    no_final_newline=[Step("echo -n abc", "abc")],
    error=[Step("nosuch", "error: can't find command `nosuch'.")],
    # It breaks its output at column 79 with a line ending like any other.
    **long_lines("echo {}", lambda text: "\n".join(re.findall(".{1,79}", text))),
    prompt_change=CONTINUED,
    pager=[Step("set pager=1"), Step(HUNDRED, HUNDRED_LINES), Step("set pager=0")],
    # Only Esc stops it.
    interrupt=[interrupted("sleep -i 30")],
)

OPEN_FIRMWARE_FULL = [Step(f".( {text})", code="too_large") for text in (varied(196), "x" * 196)]
# It echoes Enter as a space, so that output begins on the command's line, and it ends each answer with " ok".
OPEN_FIRMWARE = Table(
    families=("openfirmware",),
    no_output=[Step("decimal", " ok")],
    long_output=[Step("decimal 201 1 do i . cr loop", numbers(200, "{} ") + "\n ok")],
    no_final_newline=[Step(".( abc)", "abc ok")],
    error=[Step("nosuch", "nosuch: undefined word.")],
    # Its line holds 80 characters, and further keys are dropped.
    varied_line=OPEN_FIRMWARE_FULL[:1],
    repeated_line=OPEN_FIRMWARE_FULL[1:],
    # The prompt shows the depth of the stack.
    prompt_change=[Step("1 2", " ok"), Step("+ .", "3  ok")],
    pager=NO_PAGER,
    interrupt=Lacks("nothing reads a key while a word runs"),
)

UEFI = Table(
    families=("uefi",),
    no_output=[Step("set -v a b")],
    long_output=[Step("type fs0:\\numbers.txt", numbers(200))],
    # It ends the line itself.
    no_final_newline=[Step("type fs0:\\abc.txt", "abc")],
    error=[
        Step(
            "nosuch",
            "'nosuch' is not recognized as an internal or external command, operable program, or script file.",
        )
    ],
    # Typing is slow there, so only the lengths around its margin of 80 are tried.
    **long_lines("echo {}", margin_lengths=range(71, 76)),
    prompt_change=[Step("fs0:"), Step("cd sub"), Step("echo a", "a"), Step("cd ..")],
    pager=[Step("type -b fs0:\\numbers.txt", numbers(200))],
    interrupt=[interrupted("fs0:\\forever.nsh")],
)

TABLES = {
    "ash": SH,
    "ash-two-lines": SH,
    "bash": SH,
    "bash-two-lines": SH,
    # less wants a better terminal.
    "bash-dumb": replace(SH, pager=SH.pager[:2]),
    "dash": SH,
    "zsh": SH,
    "zsh-two-lines": SH,
    "fish3": FISH,
    "fish3-vt100": FISH,
    "fish4": FISH,
    "mksh": SH,
    # These two add more than 128 to a signal's number.
    "ksh93": replace(SH, interrupt=[replace(SH.interrupt[0], exit_code=258)]),
    "yash": replace(
        SH,
        prompt_change=with_prompt_set_by("PS1='other> '; unset YASH_PS1"),
        interrupt=[replace(SH.interrupt[0], exit_code=386)],
    ),
    # Its syntax is another, so text that its editor won't take has no other spelling.
    "tcsh": replace(
        SH,
        has_exit_codes=False,
        prompt_change=with_prompt_set_by("set prompt='other> '"),
        more={"heredoc": [Step("cat >text <<EOF\nGröße\nEOF", files={"text": "Größe\n"})]},
    ),
    "micropython": MICROPYTHON,
    "python3.13": PYTHON,
    "gdb": GDB,
    "sqlite3": SQLITE,
    "node": NODE,
    "lua": LUA,
    "tclsh": TCL,
    "redis-cli": REDIS,
    "frr": FRR,
    "uefi": UEFI,
    "grub": GRUB,
    "openfirmware": OPEN_FIRMWARE,
    "uboot-arm32": UBOOT,
}


class Device:
    """A console that can be brought back to its prompt, whatever state a failed row has left it in."""

    def __init__(self, console, new_folder):
        self.console, self.new_folder = console, new_folder
        self.is_firmware = console in FIRMWARE
        self.power = ExitStack()
        self.is_on = False

    def switch_off(self):
        self.power.close()
        self.is_on = False

    def plug_in(self):
        self.switch_off()
        self.folder = self.new_folder()
        self.cable = self.power.enter_context(start(self.console, self.folder, self.folder / "tty"))

    def switch_on(self):
        switch_on(self.console, self.cable)
        self.is_on = True

    def bring_to_silent_prompt(self):
        if self.is_on and self.is_firmware:
            # It takes too long to boot. Each of these keys ends something at one console or another.
            for key in b"\x03", b"\x1b", b"q", b"\r":
                press(self.cable, key)
                drain(self.cable)
        else:
            self.plug_in()
            self.switch_on()
        drain(self.cable)


@pytest.fixture(scope="module", params=CONSOLES)
def device(request, tmp_path_factory):
    device = Device(CONSOLES[request.param], lambda: tmp_path_factory.mktemp(request.param))
    yield device
    device.switch_off()


@contextmanager
def hub(folder):
    folder.mkdir()
    uartist = Uartist(folder)
    try:
        with uartist.agent() as agent:
            yield uartist, agent
    finally:
        uartist.stop()


def shorten(value):
    text = repr(value)
    return text if len(text) < 400 else f"{text[:200]} ... {text[-200:]}"


def faults_of(step, device, agent, is_marked):
    typed = device.cable.to_device.carried
    before = len(typed)
    timeout = (3 if device.is_firmware else 1) if step.code == "timeout" else PATIENCE
    result = agent.call("serial_send", command=step.command, timeout=timeout, max_output=1 << 20)

    wanted = {"status": "error" if step.code else "ok", "code": step.code, "uncertain": None}
    if step.code in (None, "timeout"):
        wanted |= {"state": step.state, "output": step.output}
        if is_marked and step.exit_code is not None:
            wanted["exit_code"] = step.exit_code
    got = {key: result.get(key) for key in wanted}
    if step.code == "timeout":
        wanted["recovered"], got["recovered"] = True, result.get("recovered")
        # The terminal's echo of the key may be kept or left out.
        got["output"] = result.get("output", "").replace("^C", "").strip("\n")
    elif step.code:
        wanted["Enter"], got["Enter"] = False, b"\r" in typed[before:]
    if isinstance(step.output, re.Pattern) and step.output.fullmatch(got["output"] or ""):
        wanted["output"] = got["output"]
    if step.is_typed_once:
        # A second try, even of a part, would bring the line's start again.
        command = step.command.encode()
        wanted["typed"], got["typed"] = (1, 1), tuple(typed[before:].count(part) for part in (command, command[:12]))
    for name, text in step.files.items():
        file = device.folder / name
        wanted[name], got[name] = text.encode(), file.read_bytes() if file.exists() else None

    faults = [f"{key} is {shorten(got[key])}, not {shorten(wanted[key])}" for key in wanted if got[key] != wanted[key]]
    if faults and "message" in result:
        faults.append(f"message: {result['message']}")
    return faults


def first_fault(steps, device, agent, is_marked):
    for step in steps:
        if faults := faults_of(step, device, agent, is_marked):
            return "\n    ".join([shorten(step.command[:70]), *faults])
    return None


def check(device, folder, profile, sees_greeting=False):
    """After a row that fails, the others go on with a new hub and the console at its prompt."""
    table = TABLES[device.console.name]
    is_marked = profile == "shell" and table.has_exit_codes
    rows, failures = table.rows(), []
    if sees_greeting:
        # It takes longest, and nothing in it depends on how the console was met.
        rows.pop("interrupt", None)
    while rows:
        if sees_greeting and not (failures and device.is_firmware):
            device.plug_in()
        else:
            device.bring_to_silent_prompt()
        with hub(folder / f"hub{len(failures)}") as (uartist, agent):
            name, fault = "connect", None
            result = agent.call("serial_connect", port=device.cable.port, device=profile, web_port=0)
            if result["status"] != "ok":
                fault, rows = shorten(result), {}
            elif not device.is_on:
                device.switch_on()
                agent.ok("serial_read", wait_for=device.console.prompt, timeout=PATIENCE, **{"from": 0})
            if failures and not fault:
                # Each row but the first meets a device that has answered once.
                first_fault(table.no_output, device, agent, is_marked)
            while rows and not fault:
                name = next(iter(rows))
                # The console must still answer after an interrupt or a refusal.
                steps = [*rows.pop(name)]
                steps += table.no_output if steps[-1].code else []
                fault = first_fault(steps, device, agent, is_marked)
                if not fault and name == "error" and profile == "auto" and table.families:
                    family = agent.ok("serial_status")["device"]
                    if family not in table.families:
                        name, fault = "family", f"device is {family!r}, not one of {table.families}"
            if fault:
                recording = folder / f"{name}.recording"
                uartist.cli("record", str(recording), "--port", device.cable.port)
                failures.append(f"{name}: {fault}\n    see {recording}")
    if failures:
        pytest.fail("\n".join([f"{device.console.name} under {profile}:", *failures]), pytrace=False)


def test_auto_after_the_greeting(device, tmp_path):
    check(device, tmp_path, "auto", sees_greeting=True)


def test_auto_at_a_silent_prompt(device, tmp_path):
    check(device, tmp_path, "auto")


def test_its_own_profile(device, tmp_path):
    if not device.console.profile:
        pytest.skip(f"no profile is meant for {device.console.name}")
    check(device, tmp_path, device.console.profile)
