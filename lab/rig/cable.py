"""A cable between two pseudo-terminals that paces both directions, and can damage what it carries."""

import errno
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

from rig.packets import Packets, UsbAdapter, Waiting
from rig.rates import rate_of, received

# What a UART's driver takes before it makes the writer wait.
QUEUE_BYTES = 4096
PACKET_SECONDS = 0.001
# A pseudo-terminal gives no notice when it is opened.
CLOSED_POLL_SECONDS = 0.005
# Nor does a descriptor that is being waited on when it is replaced.
IDLE_SECONDS = 0.2
# In place of a rate: each end sends and reads at the one that it has set on its terminal.
OWN_RATES = -1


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
        # Without it, bytes are handed over each millisecond.
        self.packets: Packets | None = None
        # Whether anything listens at the sink. `carried` also has what was lost there.
        self.is_heard = True
        self.carried = bytearray()
        self.has_ended = False
        self.queue = b""
        # With OWN_RATES, the rate at which the queue is sent.
        self.rate: int | None = None
        # When the first byte of the queue began to cross.
        self.started = 0.0
        self.delivered_at = 0.0
        # The longest time that the sink got nothing while bytes were waiting. A busy machine makes stalls longer.
        self.longest_stall = 0.0

    def has_room(self, baud: int) -> bool:
        """What is sent at a new rate waits until the line is empty, as it does in a driver."""
        if baud != OWN_RATES or not self.queue:
            self.rate = None
        return (
            len(self.queue) < QUEUE_BYTES
            and not self.has_ended
            and (not self.rate or self.rate == rate_of(self.source))
        )

    def take(self, baud: int) -> None:
        try:
            data = os.read(self.source, QUEUE_BYTES)
        except OSError as error:
            # The host has closed its port, and may have opened it again already.
            if error.errno in (errno.EIO, errno.EAGAIN):
                return
            raise
        self.has_ended = not data
        if not self.queue:
            self.started, self.rate = time.monotonic(), rate_of(self.source) if baud == OWN_RATES else None
        self.queue += self.damage(data) if self.damage else data

    def deliver(self, baud: int) -> float | None:
        """Hands over the bytes that have had time to cross. Returns how long until more have."""
        byte_time = 10 / rate if (rate := self.rate or max(baud, 0)) else 0
        if packets := self.packets:
            return self.deliver_packets(packets, byte_time)
        due = int((time.monotonic() - self.started) / byte_time) if byte_time else len(self.queue)
        if due and self.queue and not self.hand_over(due, byte_time):
            return PACKET_SECONDS
        return min(PACKET_SECONDS, len(self.queue) * byte_time) if self.queue else None

    def deliver_packets(self, packets: Packets, byte_time: float) -> float | None:
        while self.queue:
            size, due_at = packets.next(Waiting(self.queue, self.started, byte_time), self.delivered_at)
            if (wait := due_at - time.monotonic()) > 0:
                return wait
            if not (packet := self.hand_over(size, byte_time)):
                return PACKET_SECONDS
            packets.sent(packet)
        return None

    def hand_over(self, count: int, byte_time: float) -> bytes:
        """Returns as much as the sink had room for."""
        packet = self.queue[:count]
        try:
            heard = received(packet, self.rate, rate_of(self.sink)) if self.rate else packet
            written = os.write(self.sink, heard) if self.is_heard else len(heard)
        except BlockingIOError:
            self.started = time.monotonic()
            return b""
        now, packet = time.monotonic(), packet[:written] if heard == packet else packet
        self.carried += packet
        self.longest_stall = max(self.longest_stall, now - max(self.delivered_at, self.started))
        self.delivered_at = now
        self.queue, self.started = self.queue[len(packet) :], self.started + len(packet) * byte_time
        return packet


class Cable:
    """`baud` (0: unpaced, or OWN_RATES) and each direction's `damage` and `packets` may be changed at any time."""

    def __init__(self, port: str, host: int, device: int, baud: int) -> None:
        self.port = port
        self.baud = baud
        self.to_device, self.to_host = Direction(host, device), Direction(device, host)

    def carry(self, stop: int) -> None:
        directions = [self.to_device, self.to_host]
        host = select.poll()
        host.register(self.to_host.sink, select.POLLIN)
        while True:
            events = sum(event for _, event in host.poll(0))
            self.note_port(is_open=not events & select.POLLHUP)
            waits = [direction.deliver(self.baud) for direction in directions]
            sources = [one.source for one in directions if one.has_room(self.baud)]
            if events == select.POLLHUP:
                sources = [source for source in sources if source != self.to_device.source]
                waits.append(CLOSED_POLL_SECONDS)
            timeout = min((wait for wait in waits if wait is not None), default=IDLE_SECONDS)
            ready = select.select([stop, *sources], [], [], timeout)[0]
            if stop in ready:
                return
            for direction in directions:
                if direction.source in ready and direction.has_room(self.baud):
                    direction.take(self.baud)

    def note_port(self, is_open: bool) -> None:
        if self.to_host.is_heard and not is_open:
            # A pseudo-terminal would keep what was left unread for the next to open it.
            host = self.to_host.sink
            termios.tcsetattr(host, termios.TCSAFLUSH, termios.tcgetattr(host))
        self.to_host.is_heard = is_open

    @contextmanager
    def noisy(self, seed: int, one_in: int = 20_000) -> Iterator[list[Noise]]:
        noises = [Noise(2 * seed, one_in), Noise(2 * seed + 1, one_in)]
        self.to_device.damage, self.to_host.damage = noises
        try:
            yield noises
        finally:
            self.to_device.damage = self.to_host.damage = None

    @contextmanager
    def unplugged(self) -> Iterator[None]:
        """The port goes, and comes back as a new pseudo-terminal. Only for a USB adapter."""
        link, old = Path(self.port), self.to_host.sink
        host, host_port = pty.openpty()
        tty.setraw(host_port)
        os.set_blocking(host, False)
        name = os.ttyname(host_port)
        os.close(host_port)
        link.unlink()
        os.dup2(host, old, inheritable=False)
        os.close(host)
        try:
            yield
        finally:
            link.symlink_to(name)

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
    command: list[str], link: Path, folder: Path, env: dict[str, str], size: tuple[int, int] = (0, 0), usb: bool = False
) -> Iterator[Cable]:
    """A program of this machine as the device, with the cable as its controlling terminal of `size` (rows, columns)."""
    device, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, size)
    baud = 115200 if usb else 0
    with open(terminal, "rb+", buffering=0) as console, cable_from(device, link, baud, usb) as plugged:
        # A test run started in the background ignores Ctrl+C, and would pass that on.
        leader = ["/usr/bin/env", "--default-signal", "/usr/bin/setsid", "--ctty", *command]
        with subprocess.Popen(leader, stdin=console, stdout=console, stderr=console, cwd=folder, env=env) as program:
            try:
                yield plugged
            finally:
                program.kill()


@contextmanager
def cable_from(device: int, link: Path, baud: int, usb: bool = False) -> Iterator[Cable]:
    """With `usb` it is a USB adapter: the host gets its packets, and loses what comes while the port is closed."""
    os.set_blocking(device, False)
    host, host_port = pty.openpty()
    tty.setraw(host_port)
    os.set_blocking(host, False)
    link.symlink_to(os.ttyname(host_port))
    stop, stopper = os.pipe()
    plugged = Cable(str(link), host, device, baud)
    descriptors = [device, host, stop, stopper]
    if usb:
        plugged.to_host.packets = UsbAdapter()
        # With our own copy open, the port would never be closed.
        os.close(host_port)
    else:
        descriptors.append(host_port)
    thread = threading.Thread(target=plugged.carry, args=[stop], daemon=True)
    thread.start()
    try:
        yield plugged
    finally:
        os.write(stopper, b".")
        thread.join()
        link.unlink()
        for descriptor in descriptors:
            os.close(descriptor)
