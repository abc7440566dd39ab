"""The firmware loop, on a Cortex-M that really faults."""

import json
import re
import subprocess
import sys
from pathlib import Path

from rig.cortex_m import FLASHER, build_app, cortex_m

NO_SENSOR, SENSOR = 0xF0000000, 0x20000000


def addr2line(elf, address):
    words = subprocess.check_output(["arm-none-eabi-addr2line", "-fie", elf, hex(address)], text=True).splitlines()
    places = [Path(place.split(" (")[0]).name for place in words[1::2]]
    return [f"{function} at {place}" for function, place in zip(words[::2], places, strict=True)]


def test_one_call_flashes_and_names_the_faulting_line_and_after_the_fix_returns_ready(uartist, agent):
    elf = build_app(uartist.folder, NO_SENSOR)
    with cortex_m(uartist.folder) as port:
        flash = json.dumps([sys.executable, str(FLASHER), "{port}", "app.bin"])
        uartist.configure(f"[devices.kit]\nport = '{port}'\nelf = 'app.elf'\nflash = {flash}\n")
        agent.ok("serial_connect", port="kit", web_port=0)
        crashed = agent.call("serial_control", action="flash", wait_for="READY")
        assert crashed["code"] == "crashed" and "warning" not in crashed, crashed
        assert crashed["output"].startswith("sensor firmware\n*** HardFault ***")
        (alert,) = crashed["alerts"]
        pc, lr = (int(value, 16) for value in re.findall(r"(?:PC|LR) = (0x\w+)", alert["report"]))
        assert alert["backtrace"] == addr2line(elf, pc) + addr2line(elf, lr - 2)
        assert alert["backtrace"] == ["read_register at app.c:5", "read_sensor at app.c:9", "app_main at app.c:14"]

        build_app(uartist.folder, SENSOR)
        ready = agent.ok("serial_control", action="flash", wait_for="READY")
        assert ready["output"] == "sensor firmware\nREADY" and "alerts" not in ready
        night = agent.ok("serial_log", boots=True)
        assert [boot["crash"] for boot in night["boots"]] == ["*** HardFault ***, in read_register at app.c:5"]
