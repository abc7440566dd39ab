"""The browser's end of the viewer socket, with no thread or event loop between it and the clock."""

import json
import re
import socket
from collections import deque
from typing import Any, Self

from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

LINE_TIME = re.compile(rb"\x1b\]7700;[0-9.]+\x07")


class Page:
    def __init__(self, web_url: str, port: str, patience: float = 30) -> None:
        uri = parse_uri(web_url.replace("http", "ws", 1) + "/ws")
        self.socket = socket.create_connection((uri.host, uri.port), patience)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.protocol = ClientProtocol(uri, max_size=None)
        self.frames: deque[Frame] = deque()
        self.protocol.send_request(self.protocol.connect())
        self.flush()
        self.await_message("hello")
        self.send(type="watch", port=port)
        self.await_message("repaint")

    def flush(self) -> None:
        self.socket.sendall(b"".join(self.protocol.data_to_send()))

    def send(self, **message: Any) -> None:
        self.protocol.send_text(json.dumps(message).encode())
        self.flush()

    def receive(self) -> Any:
        """Bytes for the terminal, without the times of their lines, or a message."""
        while not self.frames:
            if not (data := self.socket.recv(1 << 16)):
                raise ConnectionResetError("the hub closed the socket")
            self.protocol.receive_data(data)
            events = self.protocol.events_received()
            self.frames.extend(e for e in events if isinstance(e, Frame) and e.opcode in (Opcode.TEXT, Opcode.BINARY))
        frame = self.frames.popleft()
        if frame.opcode == Opcode.TEXT:
            return json.loads(bytes(frame.data))
        self.send(type="ack")
        return LINE_TIME.sub(b"", frame.data)

    def await_message(self, kind: str) -> Any:
        while isinstance(message := self.receive(), bytes) or message["type"] != kind:
            pass
        return message

    def drawn_until(self, ending: bytes) -> bytearray:
        drawn = bytearray()
        while not drawn.endswith(ending):
            if isinstance(message := self.receive(), bytes):
                drawn += message
        return drawn

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()
