"""The rate that a pseudo-terminal's user has set, and what a UART makes of bytes that were sent at another."""

import fcntl
import struct

TCGETS2 = 0x802C542A
# Four sets of flags, the line discipline, the control characters, and the two rates.
TERMIOS2 = struct.Struct("4IB19s2I")
FRAME_BITS = 10
# A UART reads a sender that is this close to its own rate.
TOLERANCE = 0.03


def rate_of(master: int) -> int:
    return int(TERMIOS2.unpack(fcntl.ioctl(master, TCGETS2, bytes(TERMIOS2.size)))[-1])


def received(data: bytes, sent_at: int, read_at: int) -> bytes:
    """The receiver waits for a falling edge, and then samples the middle of each of its own bits."""
    step = sent_at / read_at
    if abs(step - 1) <= TOLERANCE:
        return data
    levels = [bit for byte in data for bit in [0, *(byte >> place & 1 for place in range(8)), 1]]
    result, edge = bytearray(), 0

    def level(time: float) -> int:
        return levels[int(time)] if time < len(levels) else 1

    while edge < len(levels):
        if levels[edge] or edge and not levels[edge - 1] or level(edge + step / 2):
            edge += 1
            continue
        result.append(sum(level(edge + step * (place + 1.5)) << place for place in range(8)))
        edge = int(edge + step * (FRAME_BITS - 0.5)) + 1
    return bytes(result)
