"""Real Linux and real U-Boot, under QEMU."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig.agent import Agent
from rig.images import PASSWORDS
from rig.loopback import await_listener, free_port
from rig.uartist import ROOT

BOOT_SECONDS = 180


@contextmanager
def board(kind: str, link: Path, *options: str, baud: int = 115200, env: dict[str, str] | None = None) -> Iterator[str]:
    command = [str(ROOT / "lab/board"), kind, str(link), "--baud", str(baud), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={**os.environ, **(env or {})}) as process:
        try:
            assert process.stdout and process.stdout.readline(), f"the {kind} board did not start"
            yield str(link)
        finally:
            process.terminate()


@contextmanager
def uboot_on_telnet() -> Iterator[str]:
    """U-Boot with its console on QEMU's own Telnet server. Yields the URL."""
    port = free_port()
    machine = ["-M", "virt", "-cpu", "cortex-a53", "-bios", "/usr/lib/u-boot/qemu_arm64/u-boot.bin"]
    console = ["-nic", "none", "-display", "none", "-serial", f"telnet:127.0.0.1:{port},server=on,nodelay=on"]
    with subprocess.Popen(["qemu-system-aarch64", *machine, *console], stdin=subprocess.DEVNULL) as qemu:
        try:
            await_listener(port)
            yield f"telnet://127.0.0.1:{port}"
        finally:
            qemu.kill()


def await_login(agent: Agent, port: str) -> None:
    """Connects to a Linux board that has just been started."""
    agent.ok("serial_connect", port=port, web_port=0)
    agent.ok("serial_read", port=port, wait_for="login: ", timeout=BOOT_SECONDS)


def log_in(agent: Agent, port: str, user: str = "root") -> None:
    agent.ok("serial_connect", port=port, web_port=0, login_user=user, login_pass=PASSWORDS[user])


def stop_autoboot(agent: Agent, port: str) -> None:
    """Connects to a U-Boot board that has just been started. With nothing to boot, it ends at its prompt."""
    agent.ok("serial_connect", port=port, web_port=0)
    agent.ok("serial_wait_send", port=port, wait_for="=> ", repeat="\\x03", timeout=BOOT_SECONDS)
    agent.run("echo", port=port)
