"""How a cable cuts what it carries into the host's reads."""

import math
import random
import re
from dataclasses import dataclass
from typing import Protocol

USB_PACKET_BYTES = 62
USB_LATENCY_SECONDS = 0.016
READ_BYTES = (1, 64)
STALL_SECONDS = (0.02, 0.15)
STALL_SHARE = 0.2
# Enough for the host to get two packets as two reads.
GAP_SECONDS = 0.002


@dataclass(frozen=True)
class Waiting:
    """Bytes on their way, of which the first began to cross at `started`."""

    data: bytes
    started: float
    byte_time: float

    def crossed_at(self, count: int) -> float:
        return self.started + count * self.byte_time


class Packets(Protocol):
    def next(self, waiting: Waiting, last_at: float) -> tuple[int, float]:
        """The next packet's size, and when it is due. The last one went at `last_at`."""

    def sent(self, packet: bytes) -> None: ...


class UsbAdapter:
    """An FTDI chip hands over a full packet at once, and a part of one when its latency timer next runs out."""

    def next(self, waiting: Waiting, last_at: float) -> tuple[int, float]:
        periods = max(1, math.ceil((waiting.crossed_at(1) - last_at) / USB_LATENCY_SECONDS))
        timer = last_at + periods * USB_LATENCY_SECONDS
        size = min(len(waiting.data), USB_PACKET_BYTES)
        if size == USB_PACKET_BYTES and waiting.crossed_at(size) <= timer:
            return size, waiting.crossed_at(size)
        while size > 1 and waiting.crossed_at(size) > timer:
            size -= 1
        return size, timer

    def sent(self, packet: bytes) -> None:
        pass


class Stalls:
    """Seeded reads of 1 to 64 bytes, some with a stall of 20 to 150 ms behind them.

    By chance a stall would seldom fall where it misleads, so half of the reads that hold a match of `misleading`
    end there, and stall.
    """

    def __init__(self, seed: str, misleading: re.Pattern[bytes]) -> None:
        self.random = random.Random(seed)
        self.misleading = misleading
        self.recent = b""
        self.pause = 0.0
        self.is_cut = False
        self.draw()

    def draw(self) -> None:
        self.size, self.seeks_cut = self.random.randint(*READ_BYTES), self.random.random() < 0.5

    def next(self, waiting: Waiting, last_at: float) -> tuple[int, float]:
        packet = waiting.data[: self.size]
        matches = self.misleading.finditer(self.recent + packet) if self.seeks_cut else iter([])
        cuts = [match.end() - len(self.recent) for match in matches if match.end() > len(self.recent)]
        size, self.is_cut = (cuts[0], True) if cuts else (len(packet), False)
        return size, max(last_at + self.pause, waiting.crossed_at(size))

    def sent(self, packet: bytes) -> None:
        self.recent = (self.recent + packet)[-READ_BYTES[1] :]
        stalls, seconds = self.random.random() < STALL_SHARE, self.random.uniform(*STALL_SECONDS)
        self.pause = seconds if stalls or self.is_cut else GAP_SECONDS
        self.draw()
