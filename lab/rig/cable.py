"""A cable between two pseudo-terminals that paces both directions, and can damage what it carries."""

import os
import pty
import random
import select
import subprocess
import termios
import threading
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# What a UART's driver takes before it makes the writer wait.
QUEUE_BYTES = 4096
PACKET_SECONDS = 0.001


class Noise:
    """Corrupts or drops one byte in `one_in`, on average."""

    def __init__(self, seed: int, one_in: int) -> None:
        self.random = random.Random(seed)
        self.one_in = one_in
        self.corrupted = self.dropped = 0
        self.clean_bytes = self.next_gap()

    def next_gap(self) -> int:
        return int(self.random.expovariate(1 / self.one_in))

    def __call__(self, data: bytes) -> bytes:
        result = b""
        while self.clean_bytes < len(data):
            result += data[: self.clean_bytes]
            if self.random.random() < 0.5:
                result += bytes([data[self.clean_bytes] ^ self.random.randrange(1, 256)])
                self.corrupted += 1
            else:
                self.dropped += 1
            data, self.clean_bytes = data[self.clean_bytes + 1 :], self.next_gap()
        self.clean_bytes -= len(data)
        return result + data


class Direction:
    def __init__(self, source: int, sink: int) -> None:
        self.source, self.sink = source, sink
        self.damage: Callable[[bytes], bytes] | None = None
        self.carried = bytearray()
        self.queue = b""
        # When the first byte of the queue began to cross.
        self.started = 0.0
        self.delivered_at = 0.0

    def take(self) -> None:
        data = os.read(self.source, QUEUE_BYTES)
        if not self.queue:
            self.started = time.monotonic()
        self.queue += self.damage(data) if self.damage else data

    def deliver(self, byte_time: float) -> float | None:
        """Hands over the bytes that have had time to cross. Returns how long until more have."""
        due = int((time.monotonic() - self.started) / byte_time) if byte_time else len(self.queue)
        if due and self.queue:
            try:
                count = os.write(self.sink, self.queue[:due])
            except BlockingIOError:
                self.started = time.monotonic()
                return PACKET_SECONDS
            self.carried += self.queue[:count]
            self.delivered_at = time.monotonic()
            self.queue, self.started = self.queue[count:], self.started + count * byte_time
        return min(PACKET_SECONDS, len(self.queue) * byte_time) if self.queue else None


class Cable:
    """`baud` (0: unpaced) and each direction's `damage` may be changed at any time."""

    def __init__(self, port: str, host: int, device: int, baud: int) -> None:
        self.port = port
        self.baud = baud
        self.to_device, self.to_host = Direction(host, device), Direction(device, host)

    def carry(self, stop: int) -> None:
        directions = [self.to_device, self.to_host]
        while True:
            waits = [direction.deliver(10 / self.baud if self.baud else 0) for direction in directions]
            sources = [direction.source for direction in directions if len(direction.queue) < QUEUE_BYTES]
            timeout = min((wait for wait in waits if wait is not None), default=None)
            ready = select.select([stop, *sources], [], [], timeout)[0]
            if stop in ready:
                return
            for direction in directions:
                if direction.source in ready:
                    direction.take()

    @contextmanager
    def noisy(self, seed: int, one_in: int = 20_000) -> Iterator[list[Noise]]:
        noises = [Noise(2 * seed, one_in), Noise(2 * seed + 1, one_in)]
        self.to_device.damage, self.to_host.damage = noises
        try:
            yield noises
        finally:
            self.to_device.damage = self.to_host.damage = None

    @contextmanager
    def paced(self, baud: int) -> Iterator[None]:
        before, self.baud = self.baud, baud
        try:
            yield
        finally:
            self.baud = before


@contextmanager
def cable(device_port: str, link: Path, baud: int = 0) -> Iterator[Cable]:
    """Plugs into the pseudo-terminal `device_port`. The other end appears at `link`."""
    with cable_from(os.open(device_port, os.O_RDWR | os.O_NOCTTY), link, baud) as plugged:
        yield plugged


@contextmanager
def cable_to_program(
    command: list[str], link: Path, folder: Path, env: dict[str, str], size: tuple[int, int] = (0, 0)
) -> Iterator[Cable]:
    """A program of this machine as the device, with the cable as its controlling terminal of `size` (rows, columns)."""
    device, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, size)
    with open(terminal, "rb+", buffering=0) as console, cable_from(device, link, 0) as plugged:
        # A test run started in the background ignores Ctrl+C, and would pass that on.
        leader = ["/usr/bin/env", "--default-signal", "/usr/bin/setsid", "--ctty", *command]
        with subprocess.Popen(leader, stdin=console, stdout=console, stderr=console, cwd=folder, env=env) as program:
            try:
                yield plugged
            finally:
                program.kill()


@contextmanager
def cable_from(device: int, link: Path, baud: int) -> Iterator[Cable]:
    os.set_blocking(device, False)
    host, host_port = pty.openpty()
    tty.setraw(host_port)
    os.set_blocking(host, False)
    link.symlink_to(os.ttyname(host_port))
    stop, stopper = os.pipe()
    plugged = Cable(str(link), host, device, baud)
    thread = threading.Thread(target=plugged.carry, args=[stop], daemon=True)
    thread.start()
    try:
        yield plugged
    finally:
        os.write(stopper, b".")
        thread.join()
        link.unlink()
        for descriptor in [device, host, host_port, stop, stopper]:
            os.close(descriptor)
