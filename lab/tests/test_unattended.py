"""Real Linux reboots again and again while no agent is there."""

import socket
from datetime import datetime
from pathlib import Path

from rig.boards import BOOT_SECONDS, PASSWORDS, board
from rig.rounds import ROUNDS
from rig.waiting import eventually

JOB = "echo 1 >/proc/sys/kernel/panic; sleep 3; echo c >/proc/sysrq-trigger"


def test_boots_has_each_reboot_and_the_next_command_needs_no_login(uartist):
    monitor = uartist.folder / "monitor"
    uartist.configure("linger_seconds = 0")
    with board(
        "linux", uartist.folder / "board", "--qemu", "-monitor", f"unix:{monitor},server,nowait", baud=0
    ) as port:
        with uartist.agent() as agent:
            # The board has only just been switched on.
            login = {"login_user": "root", "login_pass": PASSWORDS["root"], "timeout": BOOT_SECONDS}
            connected = agent.ok("serial_connect", port=port, web_port=0, keep_open=True, relogin=True, **login)
            before = agent.ok("serial_log", boots=True)["boot_count"]
            agent.run(JOB, timeout=0.5, on_timeout="leave")

        def logins():
            return sum(
                log.read_text().count(">>> logged in again") for log in Path(connected["log_file"]).parent.iterdir()
            )

        resets = []
        for done in range(1, ROUNDS + 1):
            eventually(lambda done=done: logins() == done and "busy" not in uartist.cli("status").stdout, BOOT_SECONDS)
            if done == ROUNDS:
                break
            resets.append(datetime.now().replace(microsecond=0))
            if done % 2:
                with socket.socket(socket.AF_UNIX) as qemu:
                    qemu.connect(str(monitor))
                    qemu.sendall(b"system_reset\n")
                    eventually(lambda: b"system_reset" in qemu.recv(65536, socket.MSG_PEEK))
            else:
                uartist.cli("call", "serial_raw", "data=reboot\\r").check_returncode()

        with uartist.agent() as agent:
            night = agent.ok("serial_log", boots=True)
            assert (night["boot_count"] - before, night["crash_count"]) == (ROUNDS, 1), night
            boots = night["boots"][-ROUNDS:]
            assert "Kernel panic" in night["boots"][-ROUNDS - 1]["crash"] and "ended in a crash" in night["job"]
            assert all(boot["seconds"] > 1 and "crash" not in boot for boot in boots), night
            times = [datetime.fromisoformat(boot["at"]) for boot in boots]
            assert all(
                earlier <= reset <= later for earlier, reset, later in zip(times, resets, times[1:], strict=False)
            )
            agent.ok("serial_connect", port=port)
            result = agent.run("id -u; false")
            assert (result["output"], result["exit_code"]) == ("0", 1)


def test_a_login_right_after_the_reboot_command_waits_for_the_boot(uartist, agent):
    with board("linux", uartist.folder / "board", baud=0) as port:
        login = {"login_user": "root", "login_pass": PASSWORDS["root"], "timeout": BOOT_SECONDS}
        agent.ok("serial_connect", port=port, web_port=0, **login)
        for command in ["reboot -d 2 &", "reboot"]:
            agent.run("touch /tmp/before")
            agent.run(command, timeout=0.5, on_timeout="leave")
            assert "warning" not in agent.ok("serial_connect", port=port, **login)
            assert agent.run("ls /tmp/before")["exit_code"] == 1
