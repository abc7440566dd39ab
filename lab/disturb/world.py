"""One episode's device, hub and callers. Every command goes through `send`, which judges its result."""

import itertools
import os
import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from bench.hub import Hub
from disturb.agent import Agent, Result
from disturb.board import USER, Board
from disturb.commands import Command
from disturb.consoles import Console
from disturb.controller import Controller
from disturb.facts import Facts, wait_until
from disturb.judge_lines import Ledger
from disturb.judge_results import judge_controller, judge_shell
from disturb.laws import Call, Law, Row, Verdict, Violation, is_sure
from disturb.person import Person

# For a call that has no reason to fail, however loaded the machine is.
CALM_TIMEOUT = 20
# For a disturbed call, which may end in a timeout without breaking a law.
DISTURBED_TIMEOUT = 3
# Longer than any job that is asked for.
LONGEST_JOB = 6
SILENCE = 0.25
# Not the echo of the line that sets it, nor a mark that fish 4 prints by itself.
OUR_MARK = re.compile(rb"133;D;\d+;aid=\d")


class World:
    def __init__(self, console: Console, folder: Path, programs: Path, password: str, stack: ExitStack) -> None:
        self.console, self.password, self.stack = console, password, stack
        self.facts = Facts()
        self.device: Board | Controller
        if console.shell:
            self.device = Board(folder, programs, console.shell, password if console.has_login else None, self.facts)
        else:
            self.device = Controller(folder, self.facts)
        stack.callback(self.device.close)
        self.cable = self.device.cable
        self.hub = Hub(folder)
        stack.callback(self.hub.kill)
        self.agents: list[Agent] = []
        self.people: list[Person] = []
        self.agent = self.new_agent("agent")
        self.ledger = Ledger(console.shell)
        self.secrets = [password] if console.has_login else []
        self.violations: list[Violation] = []
        self.counts: Counter[tuple[str, str]] = Counter()
        self.tags = itertools.count(1)
        self.connection: Result = {}
        self.is_connected = False
        self.row = Row.UNDISTURBED
        # A console with no mark that has once been disturbed.
        self.may_doubt = False
        self.stalled_until = 0.0
        # While this is set, every result must be sure.
        self.must_be_sure = False

    @property
    def board(self) -> Board:
        assert isinstance(self.device, Board)
        return self.device

    @property
    def is_disturbed(self) -> bool:
        return self.row is not Row.UNDISTURBED

    @property
    def timeout(self) -> int:
        return DISTURBED_TIMEOUT if self.is_disturbed and not self.must_be_sure else CALM_TIMEOUT

    @property
    def has_mark(self) -> bool:
        """Whether it has been set by now."""
        return self.console.is_marked and bool(OUR_MARK.search(self.facts.printed))

    def tag(self) -> str:
        return f"T{next(self.tags):04}"

    def violate(self, law: Law, evidence: str) -> None:
        self.facts.note("VIOLATION", f"{law.value}: {evidence}")
        self.violations.append(Violation(law, evidence))

    def new_agent(self, name: str) -> Agent:
        self.agents.append(Agent(name, self.hub, self.facts))
        self.stack.callback(self.agents[-1].close)
        return self.agents[-1]

    def new_person(self) -> Person:
        person = Person(self.connection["web_url"], self.connection["port"], self.facts)
        self.people.append(self.stack.enter_context(person))
        return person

    def connect(self, agent: Agent | None = None) -> Result:
        login = {"login_user": USER, "login_pass": self.password} if self.console.has_login else {}
        arguments = {"port": str(self.cable.link), "device": self.console.device, "web_port": 0, **login}
        if self.console.shell and not self.console.is_marked:
            arguments["mark"] = False
        if self.console.has_relogin:
            arguments["relogin"] = True
        result = (agent or self.agent).call("serial_connect", **arguments)
        if agent is None:
            self.is_connected = result["status"] == "ok"
            if self.is_connected:
                self.connection = result
        return result

    def send(self, command: Command, agent: Agent | None = None, **arguments: Any) -> Call:
        facts = self.facts
        enters, damages, began = len(facts.enters), len(facts.damages), time.monotonic()
        self.ledger.ask(command.text, is_answer=command.kind == "answer")
        arguments.setdefault("timeout", self.timeout)
        result = (agent or self.agent).call("serial_send", command=command.text, max_output=1 << 20, **arguments)
        # The cable notes a key just after it has passed it on.
        with self.cable.lock:
            is_left = arguments.get("on_timeout") == "leave"
            was_stalled = self.stalled_until > began
            call = Call(command, result, is_left, facts.enters[enters:], facts.damages[damages:], was_stalled)
        self.ledger.settle(call)
        self.count(str(call), result, lambda: self.judge(call))
        return call

    def interrupt(self) -> None:
        self.agent.call("serial_raw", data="\\x03")
        self.await_rest()

    def judge(self, call: Call) -> Verdict:
        if self.console.shell:
            # A disturbance may keep the first command from proving that this is a shell.
            owes_code = self.has_mark if self.is_disturbed else self.console.is_marked
            return judge_shell(call, self.facts, self.device.lines_run(), owes_code, self.secrets)
        return judge_controller(call, self.facts, self.device.lines_run())

    def count(self, story: str, result: Result, judge: Callable[[], Verdict]) -> None:
        """`judge` is asked only about a result that claims to be sure."""
        if not is_sure(result):
            outcome = "uncertain" if result["status"] == "ok" else "refused or failed"
            if self.must_be_sure:
                self.violate(Law.DOUBT, f"with nothing to doubt, {story}")
        elif (verdict := judge()).fault:
            outcome = "sure and wrong"
            self.violate(Law.EXACT, f"{story}, but {verdict.fault}")
        else:
            outcome = "sure and right" if verdict.is_compared else "sure, and not wholly compared"
        self.counts["Results", outcome] += 1
        self.counts[self.row.value, outcome] += 1

    def audit_lines(self) -> None:
        for evidence in self.ledger.audit(self.device.lines_run(), self.device.keys_taken(), self.facts):
            self.violate(Law.LINES, evidence)

    def await_rest(self) -> None:
        """Waits for the device's job to end, and ends one that would not, such as a `cat` that lost its file."""

        def is_at_rest() -> bool:
            is_silent = time.monotonic() - self.facts.last_traffic > SILENCE
            return is_silent and self.device.is_idle() and (not self.is_connected or self.cable.is_empty())

        def stays_at_rest() -> bool:
            # The last words of a job that has ended just now are still on their way.
            return is_at_rest() and not wait_until(lambda: not is_at_rest(), 0.03)

        if not wait_until(stays_at_rest, LONGEST_JOB):
            self.device.end_job()
            wait_until(stays_at_rest, LONGEST_JOB)

    def hub_has_port(self) -> bool:
        for descriptor in Path(f"/proc/{self.hub.pid}/fd").glob("*"):
            with suppress(OSError):
                if os.readlink(descriptor) == self.cable.port_name:
                    return True
        return False
