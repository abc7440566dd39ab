"""Those who use the ports. Each checks all that it is told, and starts again after a failure."""

import math
import random
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from bench.client import Client, Gone, Refused
from bench.hub import Hub
from bench.page import Page
from bench.soak.ledger import RECOVERY_SECONDS, Ledger
from bench.soak.talker import Talker, numbers_in

PATIENCE = 40


@dataclass
class World:
    hub: Hub
    ledger: Ledger
    seed: str
    talkers: dict[str, Talker]
    # Each command's token, and whether its result came.
    tokens: dict[str, bool]
    # When each port's viewer last connected; infinite while it is at that.
    viewer_connected_at: dict[str, float] = field(default_factory=dict)


class User:
    def __init__(self, name: str, port: str, world: World) -> None:
        self.name, self.port, self.world, self.ledger = name, port, world, world.ledger
        self.chance = random.Random(f"{world.seed} {name}")
        self.client: Client | None = None

    def attach(self, client: Client) -> None:
        self.connected = client.ok("serial_connect", port=self.port, web_port=0)

    def act(self, client: Client) -> None:
        raise NotImplementedError

    def run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            start = time.monotonic()
            try:
                with self.world.hub.client(PATIENCE, self.name) as self.client:
                    self.attach(self.client)
                    while not stopping.wait(self.chance.uniform(0, 0.2)):
                        # A kill during one act may show only in the next.
                        began = time.monotonic()
                        self.act(self.client)
                        start = began
                    self.client.call("serial_disconnect", port=self.port)
            except (Gone, Refused, OSError) as failure:
                is_hang = isinstance(failure, TimeoutError)
                if is_hang or not self.ledger.disturbed(
                    {self.name, self.port}, start - RECOVERY_SECONDS, time.monotonic()
                ):
                    self.ledger.find(f"{self.name} failed for no reason of ours: {failure!r}")
                stopping.wait(0.1)


class Listener(User):
    """Reads every line that a talker prints, through one agent after another."""

    def __init__(self, name: str, port: str, world: World) -> None:
        super().__init__(name, port, world)
        self.talker = world.talkers[port]
        self.next_line, self.place, self.last_row = 0, 0, ""
        # When the present hub last answered, if it has.
        self.answered_at: float | None = None
        # Lines before this one may have been in an answer that died with its agent.
        self.first_after_lost_answer = 0
        # Lines before this one may have died in a hub's memory.
        self.first_of_hub = 0

    def read(self, client: Client, **arguments: Any) -> Any:
        client.start("serial_read", port=self.port, **arguments)
        try:
            result = client.success()
        finally:
            self.first_after_lost_answer = self.talker.said
        if self.ledger.disturbed(set(), self.attached_at, time.monotonic()):
            raise Refused("a place in one hub's output means nothing in the next one's")
        return result

    def new_numbers_in(self, output: str) -> list[int]:
        """`next` is the start of the unfinished line, which so comes again."""
        numbers = numbers_in(output)
        return numbers[1:] if numbers[:1] == [self.next_line - 1] else numbers

    def account(self, observer: str, numbers: list[int], taken: int, first_owed: int) -> None:
        due = range(self.next_line, taken)
        self.ledger.account(observer, self.port, due, numbers, lambda n: n < first_owed or self.talker.was_cut_off(n))

    def attach(self, client: Client) -> None:
        self.attached_at = time.monotonic()
        super().attach(client)
        if self.answered_at is None or self.ledger.disturbed(set(), self.answered_at, time.monotonic()):
            self.answered_at, self.place, self.first_of_hub = None, 0, self.talker.first_unread_at_kill
        # A place goes to the next agent that connects, and that may have been the viewer.
        elif self.world.viewer_connected_at.get(self.port, 0) < self.answered_at:
            self.check_inheritance(client)

    def check_inheritance(self, client: Client) -> None:
        """A successor's first read, without `from`, goes on where the last answer to its predecessor ended."""
        taken, first_owed = len(self.talker.taken_at), max(self.first_of_hub, self.first_after_lost_answer)
        head, is_cut, _ = self.read(client)["output"].partition("\n[... ")
        numbers = self.new_numbers_in(self.last_row + head)
        self.account("successors' first reads", numbers, 0 if is_cut else taken, first_owed)
        self.ledger.count("Successors' first reads checked")

    def act(self, client: Client) -> None:
        while True:
            asked_at, taken = time.monotonic(), len(self.talker.taken_at)
            result = self.read(client, timeout=1, **{"from": self.place})
            numbers, is_cut = self.new_numbers_in(result["output"]), result.get("omitted")
            self.account("agents' reads", numbers, 0 if is_cut else taken, self.first_of_hub)
            self.next_line = max([self.next_line, 0 if is_cut else taken, *(number + 1 for number in numbers)])
            self.place, self.last_row, self.answered_at = result["next"], result["output"].split("\n")[-1], asked_at
            if not is_cut:
                self.first_after_lost_answer = 0
                return


class Viewer(User):
    """Opens the page, watches for a while, perhaps stalls, and drops the connection."""

    def attach(self, client: Client) -> None:
        self.world.viewer_connected_at[self.port] = math.inf
        try:
            super().attach(client)
        finally:
            self.world.viewer_connected_at[self.port] = time.monotonic()

    def act(self, client: Client) -> None:
        client.ok("serial_status", port=self.port)
        with Page(self.connected["web_url"], self.port, PATIENCE) as page:
            drawn, end = bytearray(), time.monotonic() + self.chance.uniform(0, 3)
            time.sleep(self.chance.choice([0, 0, 1]))
            while time.monotonic() < end:
                page.send(type="call", id=0, op="log_page", args={"port": self.port, "lines": 5})
                while isinstance(message := page.receive(), bytes) or message["type"] != "result":
                    drawn += message if isinstance(message, bytes) else b""
                time.sleep(0.05)
        # A repaint breaks a wrapped line where the scrollback meets the screen.
        numbers = numbers_in(drawn.decode(errors="replace").replace("\r\n", ""))
        if numbers:
            due = range(numbers[0], numbers[-1])
            self.ledger.account("viewers", self.port, due, numbers, self.world.talkers[self.port].was_cut_off)
        self.ledger.count("Pages opened")


class Operator(User):
    """Runs commands on a shell that it shares. Each leaves a token in a file, which shows how often it ran."""

    def attach(self, client: Client) -> None:
        client.ok("serial_connect", port=self.port, web_port=0, device="shell")

    def act(self, client: Client) -> None:
        token, lines, code = (
            f"T{self.chance.getrandbits(64):016x}",
            self.chance.randrange(400),
            self.chance.randrange(9),
        )
        self.world.tokens[token] = False
        result = client.ok("serial_send", command=f"echo {token} | tee -a ran; seq {lines}; (exit {code})", timeout=20)
        self.world.tokens[token] = True
        if (result["output"], result.get("exit_code")) != ("\n".join([token, *map(str, range(1, lines + 1))]), code):
            self.ledger.find(f"{self.name} got a wrong result for {token}, {lines} lines and code {code}: {result}")
        self.ledger.count("Commands checked")


def check_tokens(world: World, ran: str) -> None:
    runs, tokens = Counter(ran.split()), world.tokens
    for token in tokens.keys() | runs.keys():
        if token not in tokens or runs[token] not in ({1} if tokens[token] else {0, 1}):
            world.ledger.find(f"the command with {token} ran {runs[token]} times")


class Prober(User):
    """Sends random bytes to a device that echoes them."""

    def attach(self, client: Client) -> None:
        client.ok("open", port=self.port, write_timeout=10)
        client.ok("script", port=self.port, steps=[{"op": "wait", "ms": 300}, {"op": "flush"}])

    def act(self, client: Client) -> None:
        data = self.chance.randbytes(self.chance.choice([1, 16, 300, 5000, 100_000]))
        steps = [{"op": "write", "data": data.hex()}, {"op": "read", "size": len(data), "exact": True, "timeout": 20}]
        if bytes.fromhex(client.ok("script", port=self.port, steps=steps)[1]["data"]) != data:
            self.ledger.find(f"{self.name} got other bytes back than the {len(data)} that it sent")
        self.ledger.count("Bytes echoed and compared", len(data))
