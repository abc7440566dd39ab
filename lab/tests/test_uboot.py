"""Real U-Boot."""

import zlib

import pytest

from rig.boards import board, stop_autoboot
from rig.uartist import Uartist


@pytest.fixture(scope="module")
def uboot(tmp_path_factory):
    uartist = Uartist(tmp_path_factory.mktemp("uboot"))
    with board("uboot", uartist.folder / "board") as port, uartist.agent() as agent:
        stop_autoboot(agent, port)
        yield agent
    uartist.stop()


def test_one_call_catches_the_autoboot_window_twenty_times_of_twenty(uboot):
    for _ in range(20):
        caught = uboot.ok("serial_wait_send", trigger="reset\\r", wait_for="Hit any key", send_data=" ")
        assert [alert["kind"] for alert in caught["alerts"]] == ["reboot"]
        result = uboot.run("echo stopped", timeout=30)
        assert result["output"] == "stopped"
        # Had it booted on, it would have looked for a device to boot from.
        assert "\n" not in result.get("unseen", ""), result


def test_a_repeated_key_catches_it_too(uboot):
    uboot.ok("serial_wait_send", trigger="reset\\r", repeat=" ", wait_for="=> ")
    assert uboot.run("echo stopped")["output"] == "stopped"


def test_md_runs_once(uboot):
    uboot.run("mw.l 0x41000000 0x41424344 8")
    assert uboot.run("md 0x41000000 1")["output"].split() == ["41000000:", "41424344", "DCBA"]
    assert uboot.call("serial_send", command="")["code"] == "invalid_argument"
    assert uboot.ok("serial_read", timeout=1)["output"] == ""
    assert len(uboot.ok("serial_log", grep="  410000..:")["lines"]) == 1


def test_the_checksum_after_the_arrow_is_kept(uboot):
    result = uboot.run("mw.b 0x42000000 0 0x100000\ncrc32 0x42000000 0x100000", timeout=60)
    assert result["output"] == f"crc32 for 42000000 ... 420fffff ==> {zlib.crc32(bytes(1 << 20)):08x}"


def test_an_exit_code_comes_only_when_asked(uboot):
    assert "exit_code" not in uboot.run("false")
    assert [uboot.run(command, exit_code=True)["exit_code"] for command in ["false", "true"]] == [1, 0]


def test_a_timeout_interrupts_and_a_banner_that_is_quoted_is_no_reboot(uboot):
    assert uboot.call("serial_send", command="sleep 99", timeout=1)["recovered"]
    result = uboot.run("version")
    assert result["output"].startswith("U-Boot 20") and "alerts" not in result


def test_an_abort_is_a_crash_and_the_next_boot_is_asked_for_no_exit_code(uboot):
    result = uboot.call("serial_send", command="md.l 0xdead000000000 4", exit_code=True)
    assert (result["code"], result["alerts"][0]["kind"]) == ("crashed", "crash") and "exit_code" not in result
    uboot.ok("serial_wait_send", wait_for="=> ", repeat="\\x03", timeout=60)
    assert uboot.run("echo back")["output"] == "back"


def test_a_login_at_a_silent_prompt_repeats_nothing(uboot):
    port = uboot.ok("serial_status")["port"]
    uboot.run("md 0x41000000 1")
    uboot.ok("serial_disconnect")
    result = uboot.call("serial_connect", port=port, web_port=0, login_user="root", login_pass="s3cret!")
    assert result["code"] == "login_failed" and "bootloader" in result["message"]
    assert uboot.ok("serial_log", grep="  41000004:")["lines"] == []


def test_a_reset_that_times_out_gets_no_ctrl_c(uboot):
    result = uboot.call("serial_send", command="reset", timeout=1)
    assert (result["code"], result["recovered"]) == ("timeout", False)
    uboot.ok("serial_read", wait_for="autoboot: .* 0 ", regex=True, timeout=60)
