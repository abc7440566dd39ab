"""The byte tools beside the real carrot-mcp-serial. Each difference here is a row in docs/carrot.md."""

import json
import time

import pytest
from mcp import StdioServerParameters

from rig import carrot
from rig.agent import connect
from rig.carrot import PORT
from rig.transfers import random_bytes
from rig.uartist import BINARY, Uartist

ALL_BYTES = bytes(range(256))
FLUSH = {"op": "flush"}


def byte_tools(uartist):
    arguments = ["mcp", "--tools", "bytes"]
    server = StdioServerParameters(command=BINARY, args=arguments, env=uartist.env, cwd=uartist.folder)
    return connect(server, mode="legacy")


@pytest.fixture(scope="module")
def their_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("carrot")
    with carrot.agent(folder) as agent:
        yield agent, folder


@pytest.fixture(scope="module")
def our_server(tmp_path_factory):
    uartist = Uartist(tmp_path_factory.mktemp("uartist"))
    with byte_tools(uartist) as agent:
        yield agent, uartist.folder
    uartist.stop()


@pytest.fixture
def closed(their_server, our_server):
    """Theirs and ours, each with a port that is not open yet."""
    with carrot.side(*their_server) as theirs, carrot.side(*our_server) as ours:
        yield theirs, ours


@pytest.fixture
def both(closed):
    assert same(closed, lambda side: side.call("open")) == {"status": "ok", "port": PORT, "baudrate": 115200}
    return closed


def same(sides, use):
    theirs, ours = map(use, sides)
    assert ours == theirs
    return ours


def without(result, *names):
    if isinstance(result, list):
        return [without(step, *names) for step in result]
    return {name: value for name, value in result.items() if name not in names}


def write(data):
    return {"op": "write", "data": data}


def read(**options):
    return {"op": "read", "timeout": 30, **options}


def schemas(side):
    return {tool.name: tool.input_schema for tool in side.agent.portal.call(side.agent.client.list_tools).tools}


def answered(side, steps, question, *pieces):
    """Runs a script while the device awaits `question` and replies in pieces."""
    call = side.agent.portal.start_task_soon(side.agent.client.call_tool, "script", {"port": PORT, "steps": steps})
    assert side.device.read(len(question)) == question
    for piece in pieces:
        side.device.write(piece)
        time.sleep(0.5)
    return call.result().structured_content["result"]


# What is the same.


def test_every_tool_takes_the_same_arguments_with_the_same_defaults(closed):
    theirs, ours = map(schemas, closed)
    assert ours.keys() == theirs.keys()
    for tool, schema in theirs.items():
        assert ours[tool].get("required") == schema.get("required"), tool
        for name, their_argument in schema["properties"].items():
            our_argument = ours[tool]["properties"][name]
            assert our_argument["type"] == their_argument.get("anyOf", [their_argument])[0]["type"], (tool, name)
            # Not every default is in our schemas; the tests below call without those arguments.
            if "default" in our_argument:
                assert our_argument["default"] == their_argument["default"], (tool, name)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"baudrate": 9600, "stopbits": 2},
        {"baudrate": "57600", "bytesize": 8, "parity": "N", "stopbits": 1.0},
        {"read_timeout": 0.5, "write_timeout": 2, "buffer_size": 4096},
    ],
    ids=str,
)
def test_open_and_close(closed, settings):
    assert same(closed, lambda side: side.call("open", **settings))["status"] == "ok"
    assert same(closed, carrot.Side.line)[0] == int(settings.get("baudrate", 115200))
    assert same(closed, lambda side: side.call("close")) == {"status": "ok", "port": PORT}


@pytest.mark.parametrize(
    ("arguments", "sent"),
    [
        ({"hex": ALL_BYTES.hex()}, ALL_BYTES),
        ({"hex": "AA bb 0C"}, b"\xaa\xbb\x0c"),
        ({"hex": "1234", "ascii": None}, b"\x12\x34"),
        ({"hex": "", "ascii": "AT\r\n"}, b"AT\r\n"),
        ({"ascii": r"AT\r\n\t\0\x1b\xFF\\"}, b"AT\r\n\t\0\x1b\xff\\"),
        ({"ascii": "é中"}, "é中".encode()),
    ],
    ids=range(6),
)
def test_write(both, arguments, sent):
    assert same(both, lambda side: side.call("write", **arguments)) == {"status": "ok", "bytes_written": len(sent)}
    assert same(both, carrot.Side.received) == sent


def test_read_and_recv_take_the_same_bytes(both):
    same(both, lambda side: side.prints(ALL_BYTES * 3))
    for tool, arguments, length in [
        ("read", {}, 256),
        ("read", {"size": 3, "fmt": "hex", "timeout": None}, 3),
        ("read", {"size": 2, "timeout": 0}, 2),
        ("recv", {"size": 5}, 5),
        ("recv", {}, 502),
        ("recv", {"size": None}, 0),
        ("read", {"timeout": 0}, 0),
    ]:
        theirs, ours = (side.call(tool, **arguments) for side in both)
        assert ours == theirs and ours["length"] == length


@pytest.mark.parametrize(
    ("opening", "reading", "seconds"), [({}, {}, 1), ({"read_timeout": 1.5}, {}, 1.5), ({}, {"timeout": 1.5}, 1.5)]
)
def test_silence_is_an_empty_read_at_the_timeout(closed, opening, reading, seconds):
    for side in closed:
        side.call("open", **opening)
        start = time.monotonic()
        assert side.call("read", **reading) == {"status": "ok", "data": "", "length": 0}
        assert time.monotonic() - start >= seconds


def test_a_full_buffer_loses_nothing(closed):
    for side in closed:
        side.call("open", buffer_size=64, read_timeout=30)
        side.device.write(ALL_BYTES * 8)
        data = b""
        while len(data) < 2048:
            data += bytes.fromhex(side.call("read")["data"])
        assert data == ALL_BYTES * 8


def test_a_script(both):
    steps = [FLUSH, write("01 02"), {"op": "wait", "ms": 10}, read(size=1), {"op": "read"}, read(timeout=0.1)]
    results = same(both, lambda side: answered(side, steps, b"\1\2", b"\xaa" * 300))
    assert [result.get("length") for result in results] == [None, None, None, 1, 256, 43]
    assert same(both, lambda side: side.script()) == []


@pytest.mark.parametrize(("options", "sent"), [({}, b""), ({"on_mismatch": "continue"}, b"\1")])
@pytest.mark.parametrize("reply", [b"", b"\xaa", b"\xcc", b"\xaa\xbb\xcc"])
def test_a_reply_that_is_not_the_expected_one(both, reply, options, sent):
    same(both, lambda side: side.prints(reply))
    steps = [read(expect="aabb", timeout=0.1, **options), write("01")]
    theirs, ours = (side.script(*steps) for side in both)
    assert without(ours, "code", "message") == without(theirs, "message") and not ours[0]["matched"]
    # A second sentence says if the frame began as expected.
    assert ours[0].get("message", "").split(". ")[0] == theirs[0].get("message", "")
    assert same(both, carrot.Side.received) == sent


@pytest.mark.parametrize("arguments", [{}, {"limit": 3}, {"limit": 100}], ids=str)
def test_history(both, arguments):
    def entries(side):
        for number in range(15):
            side.call("write", hex=f"{number:04x}")
            side.prints(bytes([number, 0xFF]))
            side.call("read", size=1)
        found = side.call("history", **arguments)["entries"]
        assert all(0 <= time.time() - entry["ts"] < 300 for entry in found)
        return without(found, "ts")

    assert len(same(both, entries)) == min(60, arguments.get("limit", 50))


# What differs on purpose.


def test_version_names_the_server(closed):
    theirs, ours = (side.call("version") for side in closed)
    assert theirs == {"status": "ok", "name": "carrot-mcp-serial", "version": carrot.VERSION}
    assert ours.keys() == theirs.keys() and ours["name"] == "uartist"


def test_a_list_is_one_text_item(both):
    theirs, ours = (side.answer("script", steps=[FLUSH, FLUSH]) for side in both)
    assert ours.structured_content == theirs.structured_content
    assert [json.loads(item.text) for item in ours.content] == [[json.loads(item.text) for item in theirs.content]]


def test_list_ports_has_the_same_fields(closed):
    for side in closed:
        assert all(port.keys() == {"port", "description", "hwid"} for port in side.call("list_ports"))


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("read", {}), ("recv", {}), ("write", {"hex": "00"}), ("history", {}), ("close", {}), ("script", {"steps": []})],
)
def test_an_error_has_a_code_and_says_more(closed, tool, arguments):
    theirs, ours = (side.call(tool, **arguments) for side in closed)
    assert without(ours, "code", "message") == without(theirs, "message")
    if tool == "script":
        [theirs], [ours] = theirs, ours
    assert ours["code"] == "not_connected" and ours["message"].startswith(theirs["message"])


@pytest.mark.parametrize(
    ("tool", "arguments", "code"),
    [
        ("open", {"port": "absent"}, "no_such_port"),
        ("write", {}, "invalid_argument"),
        ("write", {"hex": "ABC"}, "invalid_argument"),
        ("write", {"hex": "AA", "ascii": "a"}, "invalid_argument"),
    ],
)
def test_both_refuse(both, tool, arguments, code):
    theirs, ours = (side.call(tool, **arguments) for side in both)
    assert (theirs["status"], ours["status"], ours["code"]) == ("error", "error", code)
    assert same(both, carrot.Side.received) == b""


def test_ascii_has_no_quotes_and_keeps_every_byte(both):
    same(both, lambda side: side.prints(b"OK\r\n\0\\\xff"))
    theirs, ours = (side.call("read", fmt="ascii")["data"] for side in both)
    assert (theirs, ours) == ("'OK\\r\\n\\x00\\\\\ufffd'", "OK\\r\\n\\x00\\\\\\xff")


def test_text_that_looks_like_json_can_be_written(both):
    for side in both:
        side.answer("write", ascii='{"a": 1}')
    assert [side.received() for side in both] == [b"", b'{"a": 1}']


@pytest.mark.parametrize(
    ("text", "from_theirs", "from_ours"),
    [(r"\e", rb"\e", b"\x1b"), (r"\033", b"\x1b", b""), (r"\u0003", b"\3", b""), (r"C:\dir", rb"C:\dir", b"")],
)
def test_escapes_that_could_mean_two_things(both, text, from_theirs, from_ours):
    _, ours = (side.call("write", ascii=text) for side in both)
    assert [side.received() for side in both] == [from_theirs, from_ours]
    assert from_ours or r"\xHH" in ours["message"]


def test_hex_and_keywords_are_read_as_they_are_typed(both):
    for side in both:
        side.call("write", hex="0xAA, 0xBB")
        side.script(write("01"), fmt="HEX")
    assert [side.received() for side in both] == [b"01", b"\xaa\xbb\x01"]


def test_opening_again_gives_the_usual_result(both):
    theirs, ours = (side.call("open") for side in both)
    assert theirs == {"status": "ok", "message": f"{PORT} is already open"}
    assert ours == {"status": "ok", "port": PORT, "baudrate": 115200}


def test_opening_again_with_other_settings_is_refused(both):
    theirs, ours = (side.call("open", baudrate=9600) for side in both)
    assert (theirs["status"], ours["code"], ours["baudrate"]) == ("ok", "settings_differ", 115200)
    assert same(both, carrot.Side.line)[0] == 115200


@pytest.mark.parametrize("settings", [{"parity": "E"}, {"bytesize": 7}, {"stopbits": 1.5}], ids=str)
def test_a_setting_that_the_port_lacks_is_refused(closed, settings):
    theirs, ours = (side.call("open", **settings) for side in closed)
    assert (theirs["status"], ours["code"]) == ("ok", "unsupported")


@pytest.mark.parametrize(
    ("tool", "arguments", "name", "code"),
    [
        ("read", {"timeout": 0, "length": 4}, "length", "invalid_argument"),
        ("recv", {"fmt": "text"}, "fmt", "invalid_argument"),
        ("recv", {"size": 0}, "size", "invalid_argument"),
        ("read", {"timeout": -1}, "timeout", "invalid_argument"),
        ("recv", {"size": 1 << 40}, "size", "too_large"),
    ],
)
def test_an_unknown_or_senseless_argument_is_refused_by_name(both, tool, arguments, name, code):
    theirs, ours = (side.call(tool, **arguments) for side in both)
    assert (theirs["status"], ours["code"]) == ("ok", code) and f"`{name}`" in ours["message"]


@pytest.mark.parametrize(
    "wrong", [write("GG"), {"op": "jump"}, {"op": "wait"}, {"op": "write"}, {"op": "flush", "note": "x"}], ids=str
)
def test_a_script_is_checked_before_it_runs(both, wrong):
    # Without the pause, their flush may drop the byte before it has left.
    _, ours = (side.answer("script", steps=[write("01"), {"op": "wait", "ms": 200}, wrong]) for side in both)
    [error] = ours.structured_content["result"]
    assert (error["op"], error["code"]) == ("script", "invalid_argument")
    assert [side.received() for side in both] == [b"\1", b""]


def test_expected_is_there_on_a_match_too(both):
    same(both, lambda side: side.prints(b"\xaa"))
    [theirs], [ours] = (side.script(read(expect="aa")) for side in both)
    assert theirs["matched"] and "expected" not in theirs
    assert ours == {**theirs, "expected": "aa"}


def test_expect_waits_for_the_rest_of_a_reply(both):
    theirs, ours = (answered(side, [write("01"), read(expect="AABB")], b"\1", b"\xaa", b"\xbb")[1] for side in both)
    assert [(result["matched"], result["data"]) for result in (theirs, ours)] == [(False, "AA"), (True, "AABB")]


def test_flush_discards_the_input(both):
    same(both, lambda side: side.prints(b"\xee"))
    assert [side.script(FLUSH, read(timeout=0))[1]["data"] for side in both] == ["EE", ""]


def test_a_full_buffer_is_pointed_out(closed):
    for side in closed:
        side.call("open", buffer_size=4)
        side.prints(b"full")
    theirs, ours = (side.call("read") for side in closed)
    assert without(ours, "warning") == theirs and "paused" in ours["warning"]


def test_history_keeps_long_writes_in_pieces_and_takes_a_limit_of_0_literally(both):
    same(both, lambda side: side.call("write", hex="A5" * 5000))
    theirs, ours = (
        [(entry["op"], entry["length"], len(entry["data"]) // 2) for entry in side.call("history")["entries"]]
        for side in both
    )
    assert theirs == [("tx_queue", 5000, 5000), ("tx_drain", 5000, 5000)]
    assert ours == [("tx_queue", 5000, 4096), ("tx_drain", 4096, 4096), ("tx_drain", 904, 904)]
    assert [len(side.call("history", limit=0)["entries"]) for side in both] == [2, 0]


def test_bytes_from_before_the_open_are_kept(closed):
    for side in closed:
        side.device.write(b"\xee")
        side.call("open")
    assert [side.call("read")["data"] for side in closed] == ["", "EE"]


def test_two_clients_of_one_port_each_get_all_the_bytes(both, their_server, our_server):
    def copies(side, second_client):
        with second_client as other:
            other.ok("open", port=PORT)
            side.device.write(b"\xee")
            return side.call("read")["length"] + other.call("read", port=PORT)["length"]

    assert copies(both[0], carrot.agent(their_server[1])) == 1
    assert copies(both[1], byte_tools(Uartist(our_server[1]))) == 2


def test_what_was_an_exception_is_an_ordinary_error(closed):
    theirs, ours = (side.answer("open", parity="X") for side in closed)
    assert theirs.is_error and not ours.is_error and ours.structured_content["code"] == "invalid_argument"


def test_a_write_that_timed_out_has_a_count_and_is_over(both):
    data = random_bytes(1 << 17)
    theirs, ours = both
    failure = ours.call("write", hex=data.hex())
    assert failure["code"] == "timeout" and ours.received() == data[: failure["bytes_written"]]
    assert "bytes_written" not in str(theirs.answer("write", hex=data.hex()))
    # It begins the same data again.
    time.sleep(1)
    assert theirs.received().count(data[:64]) > 1


def test_an_unplug_is_an_error(both):
    for side in both:
        side.device.close()
    theirs, ours = (side.call("read") for side in both)
    assert (theirs, ours["code"]) == ({"status": "ok", "data": "", "length": 0}, "unplugged")


def test_a_waiting_read_holds_up_no_other_call(both):
    def read_ends_first(side, seconds):
        waiting = side.agent.start("read", port=PORT, timeout=seconds)
        time.sleep(0.5)
        side.call("write", hex="01")
        side.device.write(b"\2")
        return waiting.result()["data"] == ""

    assert read_ends_first(both[0], 2) and not read_ends_first(both[1], 60)
