"""How soon a result follows the device's last byte, on each of the lab's real consoles."""

import time

from bench.hub import private_hub
from bench.report import milliseconds, table, verdict
from rig.consoles import CONSOLES, drain, start, switch_on
from rig.consoles.console import Console

SAMPLES = 5
# Nearly every console answers this with an error, and some show a failure in their next prompt.
COMMANDS = {"sqlite3": "nosuch;", "lua": "nosuch()", "uefi": "ver"}
# A prompt that output could pass for needs 250 ms of silence.
TARGET_SECONDS = 0.3


def slowest(console: Console) -> tuple[float, float]:
    """The longest wait after the last byte, and the longest call that does nothing."""
    with private_hub() as hub, hub.client() as client:
        (folder := hub.folder / "device").mkdir()
        with start(console, folder, folder / "tty") as cable:
            switch_on(console, cable)
            drain(cable)
            client.ok("serial_connect", port=cable.port, web_port=0)
            waits, idle_calls = [], []
            for _ in range(SAMPLES + 1):
                result = client.ok("serial_send", command=COMMANDS.get(console.name, "nosuch"))
                waits.append(time.monotonic() - cable.to_host.delivered_at)
                assert result["state"] == "prompt" and "uncertain" not in result, (console.name, result)
                began = time.monotonic()
                client.ok("version")
                idle_calls.append(time.monotonic() - began)
    # The first answer is the one that shows the prompt.
    return max(waits[1:]), max(idle_calls)


def run() -> str:
    times = {name: slowest(console) for name, console in CONSOLES.items()}
    ordered = sorted(times, key=lambda name: times[name][0])
    rows = []
    for label, name in [("The middle one", ordered[len(ordered) // 2]), ("The slowest", ordered[-1])]:
        wait, idle_call = times[name]
        target = f"within 300 ms: {verdict(wait <= TARGET_SECONDS)}"
        rows.append([f"{label}, {name}", f"{milliseconds(wait)}, {wait / idle_call:.1f}x an idle call", target])
    return table([f"{len(times)} consoles under `auto`", f"Last byte to result, worst of {SAMPLES}", "Target"], rows)
