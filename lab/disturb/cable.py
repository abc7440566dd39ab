"""A cable that records the facts, stops at a chosen byte so that something can happen there, and can fail."""

import fcntl
import math
import os
import re
import select
import termios
import threading
import time
import tty
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from disturb.facts import Damage, Facts, Noise, Prompt

# The device's word to the cable, which the host never sees: an exit code at each prompt, the start of a
# command, or a request.
REPORT = re.compile(rb"\x1c([^\x1c\x1d]{0,8})\x1d")
CUT_REPORT = re.compile(rb"\x1c[^\x1c\x1d]{0,8}\Z")
# How long the bytes behind a trigger wait for its disturbance.
HOLD_SECONDS = 0.08
PACKET_SECONDS = 0.01
ANY_BYTE = re.compile(rb".", re.DOTALL)


@dataclass
class Trigger:
    bytes_left: int
    reached: threading.Event = field(default_factory=threading.Event)
    holds_until: float = 0.0


class Lane:
    """One direction. Bytes wait in `held` before a trigger, and in `wire` while the cable is slow."""

    def __init__(self) -> None:
        self.held = self.wire = b""
        self.triggers: list[Trigger] = []
        self.damage: Callable[[int], bytes] | None = None
        # The byte that `damage` waits for.
        self.aim = ANY_BYTE
        self.busy_until = 0.0

    def take(self) -> bytes:
        """The held bytes up to the next trigger."""
        if not self.held or any(trigger.holds_until > time.monotonic() for trigger in self.triggers):
            return b""
        waiting = [trigger for trigger in self.triggers if not trigger.reached.is_set()]
        count = min([len(self.held), *(trigger.bytes_left for trigger in waiting)])
        data, self.held = self.held[:count], self.held[count:]
        for trigger in waiting:
            trigger.bytes_left -= count
            if trigger.bytes_left == 0:
                trigger.holds_until = time.monotonic() + HOLD_SECONDS
                trigger.reached.set()
        return data

    def deliver(self, sink: int, baud: int) -> bytes:
        if not self.wire or time.monotonic() < self.busy_until:
            return b""
        packet = self.wire[: math.ceil(baud / 10 * PACKET_SECONDS)] if baud else self.wire
        try:
            count = os.write(sink, packet)
        except BlockingIOError:
            return b""
        self.wire = self.wire[count:]
        if baud:
            self.busy_until = time.monotonic() + count * 10 / baud
        return packet[:count]


class Cable:
    def __init__(self, link: Path, device: int, facts: Facts, on_request: Callable[[str], None]) -> None:
        self.link, self.device, self.facts, self.on_request = link, device, facts, on_request
        self.to_device, self.to_host = Lane(), Lane()
        self.baud = 0
        self.cut_report = b""
        self.lock = threading.RLock()
        self.bell = os.eventfd(0)
        self.is_open = True
        self.is_plugged = False
        os.set_blocking(device, False)
        self.plug()
        self.thread = threading.Thread(target=self.carry, daemon=True)
        self.thread.start()

    def plug(self) -> None:
        with self.lock:
            self.host, self.port = os.openpty()
            tty.setraw(self.port)
            os.set_blocking(self.host, False)
            self.port_name = os.ttyname(self.port)
            self.link.symlink_to(self.port_name)
            self.is_plugged = True
        self.wake()

    def unplug(self, cuts_input: bool) -> None:
        with self.lock:
            self.is_plugged = False
            self.link.unlink()
            os.close(self.host)
            os.close(self.port)
            self.to_host.wire = b""
            if cuts_input:
                self.to_device.held = self.to_device.wire = b""
        self.wake()

    def forget(self) -> None:
        """Does what a driver does at the last close, which never comes here: the cable keeps the port open too."""
        with self.lock:
            if self.is_plugged:
                self.to_host.wire = b""
                termios.tcflush(self.port, termios.TCIFLUSH)
                fcntl.ioctl(self.port, termios.TIOCNXCL)

    def is_empty(self) -> bool:
        """Whether all has crossed, and the host has read it."""
        with self.lock:
            is_unread = self.is_plugged and any(fcntl.ioctl(self.port, termios.FIONREAD, bytes(4)))
            return not is_unread and not self.is_carrying()

    def is_carrying(self) -> bool:
        return any(lane.held or lane.wire for lane in (self.to_device, self.to_host))

    def print_noise(self, source: Literal["kernel", "daemon"], data: bytes) -> None:
        with self.lock:
            # The kernel prints between any two bytes. A process waits for another's write to end.
            if source == "daemon":
                line, ending, self.to_host.held = self.to_host.held.partition(b"\n")
                self.pass_output(line + ending)
            self.facts.noises.append(Noise(source, data, len(self.facts.printed)))
            self.print(data)

    def print(self, data: bytes) -> None:
        with self.lock:
            if data:
                self.facts.print(data)
                if self.is_plugged:
                    self.put_on_wire(self.to_host, data)
        if threading.current_thread() is not self.thread:
            self.wake()

    def flush_output(self) -> None:
        """Takes in all that the device has written, past any trigger."""
        with self.lock:
            with suppress(BlockingIOError):
                while True:
                    self.to_host.held += os.read(self.device, 1 << 16)
            held, self.to_host.held = self.to_host.held, b""
            self.pass_output(held)

    def pass_output(self, data: bytes) -> None:
        data, self.cut_report = self.cut_report + data, b""
        if cut := CUT_REPORT.search(data):
            data, self.cut_report = data[: cut.start()], cut[0]
        for index, part in enumerate(REPORT.split(data)):
            if index % 2 == 0:
                self.print(part)
            elif part.isdigit():
                self.facts.note("prompt", f"exit code {int(part)}")
                self.facts.prompts.append(Prompt(len(self.facts.printed), int(part)))
            elif part == b"start":
                self.facts.starts.append(len(self.facts.printed))
            else:
                self.on_request(part.decode(errors="replace"))

    def put_on_wire(self, lane: Lane, data: bytes) -> None:
        if lane.damage and (hit := lane.aim.search(data)) and (damaged := lane.damage(hit[0][0])) != hit[0]:
            before, after = data[: hit.start()], data[hit.end() :]
            if lane is self.to_device:
                is_last = after[:1] in (b"", b"\r", b"\n") and not lane.held.strip(b"\r\n")
                may_run = b"\r" in damaged or b"\n" in damaged or is_last and damaged != b""
                at = len(self.facts.received) + len(lane.wire) + len(before)
            else:
                may_run, at = False, len(self.facts.printed) - len(after) - 1
            self.facts.damages.append(Damage(lane is self.to_device, at, hit[0], damaged, may_run))
            self.facts.note("cable", f"turned {hit[0]!r} into {damaged!r}")
            lane.damage, data = None, before + damaged + after
        lane.wire += data

    def carry(self) -> None:
        while self.is_open:
            poller = select.poll()
            with self.lock:
                for source in [self.bell, self.device, *([self.host] if self.is_plugged else [])]:
                    poller.register(source, select.POLLIN)
                timeout = PACKET_SECONDS * 1000 if self.is_carrying() else None
            ready = [source for source, _ in poller.poll(timeout)]
            if self.bell in ready:
                os.eventfd_read(self.bell)
            with self.lock:
                self.step(ready)

    def step(self, ready: list[int]) -> None:
        # Output first, so that what the device had printed before a key is recorded before it.
        with suppress(BlockingIOError):
            self.to_host.held += os.read(self.device, 1 << 16)
        if data := self.to_host.take():
            self.pass_output(data)
        if self.is_plugged:
            self.to_host.deliver(self.host, self.baud)
            if self.host in ready:
                with suppress(BlockingIOError):
                    self.to_device.held += os.read(self.host, 1 << 16)
        self.put_on_wire(self.to_device, self.to_device.take())
        if data := self.to_device.deliver(self.device, self.baud):
            self.facts.receive(data)

    def wake(self) -> None:
        os.eventfd_write(self.bell, 1)

    def close(self) -> None:
        self.is_open = False
        self.wake()
        self.thread.join()
        if self.is_plugged:
            self.unplug(cuts_input=True)
        os.close(self.bell)
