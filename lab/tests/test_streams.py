"""Statistics beside Python's own, and framings beside independent libraries."""

import csv
import json
import random
import statistics

import pynmea2
import pytest
import sliplib
from cobs import cobs

from rig.terminal import terminal
from rig.waiting import eventually

NAMED, NUMBERED = ["temp", "hum", "count"], ["1", "2", "3"]
NOISE = [
    "wifi: connected to lab",
    "[   12.500000] usb 1-1: new device number 4",
    "retrying in 5 s",
    "",
    "Error 42: busy",
]
# The header, how a row is printed, and the names that it should get.
FORMS = {
    "arduino": ("", lambda t, h, n: f"temp:{t},hum:{h},count:{n}", NAMED),
    "units": ("", lambda t, h, n: f"temp={t}C hum={h} % count={n}", NAMED),
    "commas": ("", lambda t, h, n: f"{t},{h},{n}", NUMBERED),
    "commas with a header": ("temp, hum, count", lambda t, h, n: f"{t}, {h}, {n}", NAMED),
    "decimal commas": ("temp;hum;count", lambda t, h, n: f"{t};{h};{n}".replace(".", ","), NAMED),
    "tabs": ("temp\thum\tcount", lambda t, h, n: f"{t}\t{h}\t{n}", NAMED),
    "spaces": ("", lambda t, h, n: f"{t:>9} {h:>9} {n:>12}", NUMBERED),
    "json": ("", lambda t, h, n: json.dumps({"temp": t, "hum": h, "count": n, "ok": True}), NAMED),
}
PREFIXES = {
    "plain": lambda n, line: line,
    "esp-idf": lambda n, line: f"\x1b[0;32mI ({n}) app: {line}\x1b[0m",
    "zephyr": lambda n, line: f"[00:00:{n % 60:02}.250,000] <inf> app: {line}",
    "kernel": lambda n, line: f"[{n:5}.000123] {line}",
}


def write_in_pieces(device, data, chance, largest):
    while data:
        size = chance.randint(1, largest)
        device.write(data[:size])
        if largest < 10:
            device.await_taken()
        data = data[size:]


@pytest.mark.parametrize("prefix", PREFIXES)
def test_statistics_agree_with_pythons_in_each_form(uartist, agent, prefix):
    for form, (header, spell, names) in FORMS.items():
        chance = random.Random(f"{form} {prefix}")
        rows = [(round(chance.gauss(0, 20), 3), chance.randint(0, 100), 1_700_000_000 + n) for n in range(300)]
        lines = [PREFIXES[prefix](0, header)] if header else [spell(*rows[0])[-6:]]
        for number, row in enumerate(rows):
            lines += [PREFIXES[prefix](number, spell(*row)), *([chance.choice(NOISE)] if number % 20 == 19 else [])]
        stream = "".join(f"{line}\r\n" for line in lines).encode()
        with terminal() as device:
            agent.ok("serial_connect", port=device.path, web_port=0)
            agent.ok("serial_read", timeout=0.06)
            agent.ok("serial_capture", seconds=600, save="data.csv")
            write_in_pieces(device, stream, chance, 200)
            eventually(lambda stream=stream: agent.ok("serial_status")["rx_bytes"] == len(stream))
            result = agent.ok("serial_disconnect")["capture_result"]
        assert list(result["fields"]) == names, (form, result)
        assert (result["lines"], result["skipped"]) == (300, sum(map(bool, lines)) - 300), (form, result)
        for name, values in zip(names, zip(*rows, strict=True), strict=True):
            figures = result["fields"][name]
            assert [figures[key] for key in ["count", "min", "max", "last"]] == [
                300,
                min(values),
                max(values),
                values[-1],
            ]
            assert figures["mean"] == pytest.approx(statistics.mean(values), rel=1e-9)
            assert figures["stddev"] == pytest.approx(statistics.stdev(values), rel=1e-8)
        saved = list(csv.reader((uartist.folder / "data.csv").read_text().splitlines()))
        assert saved[0] == ["time", *names] and [tuple(map(float, row[1:])) for row in saved[1:]] == rows


LIBRARIES = {
    "cobs": (lambda payload: cobs.encode(payload) + b"\0", lambda frame: cobs.decode(frame[:-1])),
    "slip": (lambda payload: sliplib.encode(payload) + b"\xc0", lambda frame: sliplib.decode(frame.strip(b"\xc0"))),
}


@pytest.mark.parametrize("framing", LIBRARIES)
def test_frames_agree_with_a_library_both_ways_under_any_chunking(agent, framing):
    encode, decode = LIBRARIES[framing]
    chance = random.Random(framing)
    payloads = [bytes(chance.choices(b"\0\0\xc0\xdb\xdc\xdd\1\xff", k=chance.randint(1, 40))) for _ in range(60)]
    payloads += [b"\1" * size + end for size in [253, 254, 255, 508] for end in [b"", b"\0"]]
    with terminal() as device:
        agent.ok("open", port=device.path, read_timeout=30)
        for payload in payloads:
            written = agent.ok("write", port=device.path, hex=payload.hex(), framing=framing)["bytes_written"]
            frame = device.read(written)
            assert decode(frame) == payload and frame.endswith(encode(payload))
        for largest, count in [(1, 3), (7, 10), (3000, len(payloads))]:
            reading = agent.start("script", port=device.path, steps=[{"op": "read", "framing": framing}] * count)
            write_in_pieces(device, b"".join(map(encode, payloads[:count])), chance, largest)
            assert [bytes.fromhex(step["data"]) for step in reading.result()] == payloads[:count]


def test_nmea_agrees_with_a_library_both_ways(agent):
    sentences = [pynmea2.GGA("GP", "GGA", (f"1235{n:02}", f"48{n}.038", "N", "01131.000", "E", "1")) for n in range(30)]
    with terminal() as device:
        agent.ok("open", port=device.path, read_timeout=30)
        for sentence in sentences:
            whole = sentence.render(newline=True).encode()
            agent.ok("write", port=device.path, ascii=sentence.render(checksum=False) + "\\r\\n", checksum="nmea")
            assert device.read(len(whole)) == whole
            write_in_pieces(device, whole, random.Random(whole), 30)
            assert agent.ok("read", port=device.path, checksum="nmea")["data"] == whole.hex().upper()
