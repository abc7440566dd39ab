"""Waits beside the echo of each real shell's editor, which may draw a line many times over."""

import time

import pytest
from test_consoles import PATIENCE, Device, hub, varied

from rig.consoles.shells import SHELLS


@pytest.fixture(params=SHELLS, ids=lambda console: console.name)
def agent(request, tmp_path, tmp_path_factory):
    device = Device(request.param, lambda: tmp_path_factory.mktemp(request.param.name))
    try:
        device.bring_to_silent_prompt()
        with hub(tmp_path / "hub") as (_, agent):
            agent.ok("serial_connect", port=device.cable.port, web_port=0)
            yield agent
    finally:
        device.switch_off()


def with_trigger(agent, keys, timeout):
    return agent.call("serial_wait_send", trigger=keys, wait_for="PASS", timeout=timeout)


def after_raw_keys(agent, keys, timeout):
    agent.ok("serial_raw", data=keys)
    return agent.call("serial_read", wait_for="PASS", timeout=timeout)


def after_the_echo(agent, keys, timeout):
    agent.ok("serial_raw", data=keys)
    time.sleep(0.2)
    return agent.call("serial_read", wait_for="PASS", timeout=timeout)


def test_a_wait_matches_what_a_wrapped_line_prints_and_not_its_echo(agent):
    for wait in (with_trigger, after_raw_keys, after_the_echo):
        for program, is_printed in [("false", False), ("true", True)]:
            agent.run("true", timeout=PATIENCE)
            result = wait(agent, f"{program} {varied(170)} && echo PASS\\r", PATIENCE if is_printed else 0.3)
            assert result["matched"] == is_printed, (wait.__name__, program, result)
