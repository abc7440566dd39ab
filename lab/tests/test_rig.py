"""The lab's own cable and judge, on which the tests of ordinary days rest."""

import os
import re
import select
import socket
from itertools import pairwise

import pytest

from printouts.verdict import Verdict, judge
from rig.cable import cable_from
from rig.packets import Stalls, UsbAdapter, Waiting
from rig.waiting import eventually


def cut(packets, data, baud):
    """Each packet, and the time since the one before, on a clock of their own."""
    waiting, last_at, reads = Waiting(data, 0, 10 / baud), 0, []
    while waiting.data:
        size, due_at = packets.next(waiting, last_at)
        packets.sent(waiting.data[:size])
        reads.append((waiting.data[:size], round(due_at - last_at, 6)))
        waiting, last_at = Waiting(waiting.data[size:], waiting.crossed_at(size), waiting.byte_time), due_at
    return reads


def test_a_usb_adapter_hands_over_62_bytes_or_what_it_has_after_16_ms():
    fast, slow = cut(UsbAdapter(), b"x" * 130, 115200), cut(UsbAdapter(), b"x" * 40, 9600)
    assert [(len(packet), pause) for packet, pause in fast] == [(62, 0.005382), (62, 0.005382), (6, 0.016)]
    assert [(len(packet), pause) for packet, pause in slow] == [(15, 0.016), (15, 0.016), (10, 0.016)]


def test_stalls_are_seeded_and_often_fall_where_they_mislead():
    text = b"# a comment of some length\nand a line of code that follows it\n" * 200
    reads, again, other = (cut(Stalls(seed, re.compile(rb"# ")), text, 115200) for seed in "aab")
    assert reads == again != other and b"".join(packet for packet, _ in reads) == text
    assert {len(packet) for packet, _ in reads} <= set(range(1, 65)) and max(pause for _, pause in reads) <= 0.15
    stalled_after = [packet for (packet, _), (_, pause) in pairwise(reads) if pause >= 0.02]
    assert sum(packet.endswith(b"# ") for packet in stalled_after) > 60


def test_a_usb_adapter_loses_what_comes_while_the_port_is_closed(tmp_path):
    device, uart = socket.socketpair()
    with device, cable_from(uart.detach(), tmp_path / "port", 115200, usb=True) as cable:

        def says(text):
            device.sendall(text)
            eventually(lambda: cable.to_host.carried.endswith(text))

        for _ in range(2):
            says(b"lost")
            port = os.open(cable.port, os.O_RDWR | os.O_NOCTTY)
            eventually(lambda: cable.to_host.is_heard)
            assert not select.select([port], [], [], 0.1)[0]
            says(b"heard")
            assert select.select([port], [], [], 10)[0] and os.read(port, 1) == b"h"
            os.write(port, b"!")
            os.close(port)
            assert device.recv(10) == b"!"
            eventually(lambda: not cable.to_host.is_heard)


@pytest.mark.parametrize(
    "change, verdict",
    [
        ({}, Verdict.EXACT),
        ({"output": "a"}, Verdict.WRONG),
        ({"output": "a\n# b\n"}, Verdict.WRONG),
        ({"exit_code": 1}, Verdict.WRONG),
        ({"state": "login"}, Verdict.WRONG),
        ({"logs": "a"}, Verdict.WRONG),
        ({"output": "a", "uncertain": "why"}, Verdict.DOUBTED),
        ({"status": "error", "code": "timeout", "message": "why"}, Verdict.DOUBTED),
        ({"uncertain": "why", "alerts": [{"kind": "reboot", "line": "a"}]}, Verdict.FALSE_ALERT),
    ],
)
def test_the_verdict_on_a_printout(change, verdict):
    result = {"status": "ok", "state": "prompt", "output": "a\n# b", "exit_code": 0}
    assert judge("a \n# b", result | change, is_marked=True)[0] == verdict
