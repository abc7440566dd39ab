"""uartist inside the Linux board, on the kernel's own USB serial drivers and QEMU's FTDI adapters."""

import json
import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from mcp import StdioServerParameters

from rig.agent import Agent, connect
from rig.boards import await_login, board, log_in
from rig.loopback import free_port
from rig.shims import Shims
from rig.uartist import BINARY, Uartist
from rig.waiting import eventually

DRIVERS = ["usb-common", "usbcore", "uhci-hcd", "usbserial", "ftdi_sio", "cdc-acm", "usbmon"]
GADGET_DRIVERS = ["configfs", "udc-core", "dummy_hcd", "libcomposite", "u_serial", "usb_f_acm", "usb_f_serial"]
# The board's PCI UART, on which the uartist inside it serves MCP.
MCP_UART = "/dev/ttyS2"
# FTDI's request that sets the framing, and the bit of its value that holds a BREAK.
SET_DATA, BREAK_BIT = 0x4004, 0x4000


class Monitor:
    """QEMU's machine protocol."""

    def __init__(self, connection: socket.socket) -> None:
        self.stream = connection.makefile("rw")
        self.call("qmp_capabilities")

    def call(self, command: str, **arguments: Any) -> Any:
        print(json.dumps({"execute": command, "arguments": arguments}), file=self.stream, flush=True)
        while True:
            message = json.loads(self.stream.readline())
            assert "error" not in message, message
            if "return" in message:
                return message["return"]


class UsbBoard:
    """`agent` uses the uartist inside the board."""

    def __init__(self, shell: Agent, agent: Agent, monitor: Monitor, shims: Shims, trace: Path) -> None:
        self.shell, self.agent, self.monitor = shell, agent, monitor
        self.shims, self.trace = shims, trace
        self.plug_count = 0
        # By serial number, QEMU's name for each adapter, and its USB socket.
        self.adapters: dict[str, tuple[str, int]] = {}

    def run(self, command: str) -> str:
        result = self.shell.run(command, timeout=120)
        assert result["exit_code"] == 0, result
        return str(result["output"])

    def await_shell(self, condition: str) -> None:
        self.run(f"until {condition}; do usleep 50000; done")

    def plug(self, serial_number: str, wired_to: str, usb_socket: int = 1) -> str:
        """Plugs in an adapter whose UART leads to a pseudo-terminal. Returns its name on the board."""
        # QEMU frees an unplugged device's names only some time later.
        self.plug_count += 1
        name = f"adapter{self.plug_count}"
        self.monitor.call("chardev-add", id=name, backend={"type": "serial", "data": {"device": wired_to}})
        adapter = {"chardev": name, "serial": serial_number, "port": str(usb_socket), "always-plugged": True}
        self.monitor.call("device_add", driver="usb-serial", id=name, **adapter)
        self.adapters[serial_number] = (name, usb_socket)
        ports = f"/sys/bus/usb/devices/1-{usb_socket}:1.0/ttyUSB*"
        self.await_shell(f"[ -e {ports}/tty/ttyUSB*/dev ] && [ -c /dev/$(basename {ports}) ]")
        return "/dev/" + self.run(f"basename {ports}")

    def unplug(self, serial_number: str) -> None:
        name, usb_socket = self.adapters.pop(serial_number)
        self.monitor.call("device_del", id=name)
        self.await_shell(f"[ ! -e /sys/bus/usb/devices/1-{usb_socket} ]")

    @contextmanager
    def gadget(self, port: str, identity: str) -> Iterator[None]:
        """A USB serial device that the board's own kernel plays, at /dev/ttyGS0. `identity` is for g_serial."""
        self.run(f"insmod /modules/g_serial.ko {identity}")
        try:
            self.await_shell(f"[ -c {port} ]")
            yield
        finally:
            self.run("rmmod g_serial")
            self.await_shell(f"[ ! -e {port} ]")

    def configure(self, text: str) -> None:
        self.run(f"echo '{text}' >$UARTIST_HOME/config.toml")

    def await_state(self, port: str, is_unplugged: bool) -> None:
        eventually(lambda: (self.agent.ok("serial_status", port=port)["state"] == "unplugged") == is_unplugged)

    def rates(self) -> list[int]:
        """Each rate that the adapters' divisors have been set to."""
        return [
            int(rate) for rate in re.findall(r"usb_serial_set_baud .* (\d+)$", self.trace.read_text(), re.MULTILINE)
        ]

    def breaks(self) -> list[bool]:
        """For each request that set the framing, whether it held a BREAK. QEMU passes none on."""
        values = re.findall(rf"got control {SET_DATA:#x}, value (\w+)", self.trace.read_text())
        return [int(value, 16) & BREAK_BIT != 0 for value in values]


@contextmanager
def usb_board(folder: Path) -> Iterator[UsbBoard]:
    with ExitStack() as stack:
        uartist, shims, mcp_port = Uartist(folder), Shims(folder), free_port()
        qemu = [
            *("-qmp", f"unix:{folder}/monitor,server=on,wait=off"),
            *("-trace", "usb_serial_handle_control", "-trace", "usb_serial_set_baud", "-D", f"{folder}/trace"),
            *("-chardev", f"socket,id=mcp,host=127.0.0.1,port={mcp_port},server=on,wait=off,nodelay=on"),
            *("-device", "pci-serial,chardev=mcp"),
        ]
        options = ["--carry", BINARY, "--usb", "--qemu", *qemu]
        console = stack.enter_context(board("linux", folder / "board", *options, baud=0, env=shims.env))
        stack.callback(uartist.stop)
        shell = stack.enter_context(uartist.agent())
        await_login(shell, console)
        log_in(shell, console)
        for command in [
            f"for driver in {' '.join(DRIVERS + GADGET_DRIVERS)}; do insmod /modules/$driver.ko; done",
            "ip link set lo up; mkdir /tmp/work /tmp/home; cd /tmp/work; export UARTIST_HOME=/tmp/home",
            f"exec 3<>{MCP_UART}; stty raw -echo clocal <&3; ({Path(BINARY).name} mcp <&3 >&3 &); exec 3>&-",
        ]:
            assert shell.run(command, timeout=120)["exit_code"] == 0
        relay = StdioServerParameters(command="busybox", args=["nc", "127.0.0.1", str(mcp_port)])
        agent = stack.enter_context(connect(relay, mode="legacy"))
        monitor = stack.enter_context(socket.socket(socket.AF_UNIX))
        monitor.connect(str(folder / "monitor"))
        yield UsbBoard(shell, agent, Monitor(monitor), shims, folder / "trace")
