"""A person at the page."""

from contextlib import suppress
from typing import Any

from bench.page import Page
from disturb.facts import Facts, wait_until

# Keys may be held back while an agent types.
PATIENCE = 10


class Person(Page):
    def __init__(self, web_url: str, port: str, facts: Facts) -> None:
        self.port, self.facts = port, facts
        self.drawn = bytearray()
        self.messages: list[Any] = []
        super().__init__(web_url, port)
        self.socket.setblocking(False)

    def receive(self) -> Any:
        message = super().receive()
        if isinstance(message, bytes):
            self.drawn += message
        else:
            self.messages.append(message)
        return message

    def look(self) -> list[Any]:
        """Takes in what has come, and returns all messages so far."""
        # The socket is dead after the hub was killed, which the episode knows.
        with suppress(BlockingIOError, ConnectionError):
            while True:
                self.receive()
        return self.messages

    def type(self, text: str, how: str = "keys") -> bool:
        """Returns when the last key has reached the device, or with False when the page was told that it won't."""
        self.facts.note("person", f"{how} {text!r}")
        self.facts.persons_keys += text
        received, messages = len(self.facts.received), len(self.look())

        def is_refused() -> bool:
            return any(message["type"] == "refused" for message in self.look()[messages:])

        def is_settled() -> bool:
            return is_refused() or text.rstrip("\r")[-4:].encode() in self.facts.received[received:]

        with suppress(ConnectionError):
            self.send(type=how, port=self.port, text=text)
            wait_until(is_settled, PATIENCE)
        if is_refused():
            self.facts.note("person", "the keys were refused")
        return not is_refused()

    def call(self, operation: str, **arguments: Any) -> None:
        self.facts.note("person", f"{operation} {arguments}")
        messages = len(self.look())
        with suppress(ConnectionError):
            self.send(type="call", id=messages, op=operation, args={"port": self.port, **arguments})
            wait_until(lambda: any(message["type"] == "result" for message in self.look()[messages:]), PATIENCE)
