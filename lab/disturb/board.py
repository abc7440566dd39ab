"""A Linux board: a real shell on a pseudo-terminal, with a model of the kernel and the bootloader around it."""

import os
import shutil
import signal
import subprocess
import termios
import threading
import time
from contextlib import suppress
from pathlib import Path

from disturb.cable import Cable
from disturb.consoles import Shell
from disturb.facts import Facts, Restart
from disturb.line_log import LineLog

ROOTFS = Path(__file__).with_name("rootfs")
USER = "root"
# Damaged commands run for real, so never as root.
NOBODY = 65534
PROGRAMS = ["bash", "busybox", "cat", "dash", "fish", "grep", "mkdir", "seq", "sleep", "stty", "zsh"]
# What a transfer needs. With no lrzsz it sends text, so the cable's reports stay apart from the data.
PROGRAMS += ["base64", "chmod", "dd", "head", "mv", "rm", "sha256sum", "stat", "tr", "wc"]
SCRIPTS = ["announce", "anykey", "ask", "collect", "confirm", "editor", "getty", "unlock"]
# What waits for keys for ever, by the name of its process.
READERS = ["anykey", "ask", "cat"]
SHUTDOWN = ["The system is going down NOW!", "Sent SIGTERM to all processes", "Requesting system reboot"]
PANIC = [
    "Unable to handle kernel NULL pointer dereference at virtual address 0000000000000000",
    "Internal error: Oops: 0000000096000044 [#1] SMP",
    "CPU: 0 PID: 93 Comm: sh Not tainted 6.6.30 #1",
    "Call trace:",
    " sensor_read+0x1c/0x40",
    "Kernel panic - not syncing: Oops: Fatal exception",
    "Rebooting in 1 seconds..",
]
BOOTLOADER = ["", "U-Boot 2024.01 (Jan 08 2024 - 12:00:00 +0000)", "", "DRAM:  512 MiB", "In:    serial"]
KERNEL = [
    "Booting Linux on physical CPU 0x0000000000 [0x410fd034]",
    "Linux version 6.6.30 (build@host) (gcc 12.2.0) #1 SMP Mon Jan  8 12:00:00 UTC 2024",
    "Kernel command line: console=ttyAMA0 root=/dev/mmcblk0p2 panic=1",
    "VFS: Mounted root (ext4 filesystem) on device 179:2.",
    "Freeing unused kernel memory: 1024K",
    "Run /sbin/init as init process",
]


def build_programs(folder: Path) -> None:
    """All that the boards of one run have on their PATH."""
    folder.mkdir()
    for name in PROGRAMS:
        if not (program := shutil.which(name)):
            raise SystemExit(f"{name} is not installed. lab/install.sh lists the packages.")
        (folder / name).symlink_to(program)
    for name in SCRIPTS:
        shutil.copy(ROOTFS / name, folder)
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", folder / "log_lines.so", ROOTFS / "log_lines.c"], check=True)


class Board:
    def __init__(self, folder: Path, programs: Path, shell: Shell, password: str | None, facts: Facts) -> None:
        self.shell, self.facts = shell, facts
        self.home, self.history = folder / "board", folder / "board/lines"
        self.command = [*(["getty"] if password else []), *shell.command.split()]
        self.env = {
            "PATH": str(programs),
            "HOME": str(self.home),
            "TERM": shell.term,
            "ENV": str(self.home / "profile"),
            "XDG_CONFIG_HOME": str(self.home),
            "XDG_DATA_HOME": str(self.home),
            "HISTFILE": str(self.history),
            "LD_PRELOAD": str(programs / "log_lines.so"),
            "FIRST_PS1": shell.report + shell.prompt,
            "OTHER_PS1": shell.report + "admin@box$ ",
        }
        self.home.mkdir()
        for name in ["profile", ".bashrc", ".zshrc"]:
            shutil.copy(ROOTFS / "profile", self.home / name)
        # Without the second folder, fish would build completions from the manual pages.
        fish = self.home / "fish"
        (fish / "generated_completions").mkdir(parents=True)
        shutil.copy(ROOTFS / "config.fish", fish)
        self.write("lines", "")
        # Each program that reads the terminal appends what it took to a file of its name.
        self.taken = self.home / "taken"
        self.taken.mkdir()
        self.line_log = LineLog(self.history)
        self.write("account", f"{USER}:{password}")
        self.write("password-prompt", "Password: ")
        self.outside, self.terminal = os.openpty()
        self.user = NOBODY if os.getuid() == 0 else None
        if self.user:
            for owned in (self.home, fish, self.taken, self.history, self.terminal):
                os.chown(owned, self.user, self.user)
        self.settings = termios.tcgetattr(self.terminal)
        self.booted = time.monotonic() - 100
        self.cable = Cable(folder / "port", self.outside, facts, self.on_request)
        # Held while the board restarts or its shell is started anew.
        self.power = threading.Lock()
        self.is_on = True
        self.start_shell()

    def write(self, name: str, text: str) -> None:
        (self.home / name).write_bytes(text.encode())

    def lines_run(self) -> list[str]:
        return self.line_log.read()

    def keys_taken(self) -> dict[str, str]:
        return {file.name: file.read_bytes().decode(errors="replace") for file in self.taken.iterdir()}

    def start_shell(self) -> None:
        termios.tcsetattr(self.terminal, termios.TCSANOW, self.settings)
        termios.tcsetwinsize(self.terminal, (24, 80))
        termios.tcflush(self.terminal, termios.TCIFLUSH)
        self.process = subprocess.Popen(
            # A run that was started in the background ignores Ctrl+C, and would pass that on.
            ["/usr/bin/env", "--default-signal", "/usr/bin/setsid", "--ctty", *self.command],
            stdin=self.terminal,
            stdout=self.terminal,
            stderr=self.terminal,
            cwd=self.home,
            env=self.env,
            user=self.user,
            group=self.user,
            extra_groups=[] if self.user else None,
        )
        threading.Thread(target=self.respawn, args=[self.process], daemon=True).start()

    def respawn(self, process: subprocess.Popen[bytes]) -> None:
        process.wait()
        with self.power:
            if self.is_on and process is self.process:
                self.facts.note("board", "the shell ended, and init starts another")
                self.kill_session()
                self.start_shell()

    def kill_session(self) -> None:
        """All are stopped first, the shell before its jobs, so that none has time to report on another's end."""
        self.process.send_signal(signal.SIGSTOP)
        self.signal_jobs(signal.SIGSTOP)
        self.signal_jobs(signal.SIGKILL)
        self.process.kill()
        self.process.wait()

    def signal_jobs(self, sign: signal.Signals) -> None:
        for pid in [int(entry) for entry in os.listdir("/proc") if entry.isdigit()]:
            with suppress(ProcessLookupError):
                if pid != self.process.pid and os.getsid(pid) == self.process.pid:
                    os.kill(pid, sign)

    def foreground(self) -> tuple[str, str]:
        """The name and the state of the process that has the terminal."""
        try:
            stat = Path(f"/proc/{os.tcgetpgrp(self.outside)}/stat").read_text()
        except OSError:
            return "", ""
        name, _, rest = stat.partition("(")[2].rpartition(") ")
        return name, rest[0]

    def is_at_login(self) -> bool:
        return self.foreground()[0] == "getty"

    def is_idle(self) -> bool:
        name, state = self.foreground()
        waiting = ["getty", "dash", self.shell.command.split()[0], *READERS]
        return not self.power.locked() and state == "S" and name in waiting

    def end_job(self, sign: signal.Signals = signal.SIGTERM) -> None:
        group = os.tcgetpgrp(self.outside)
        with suppress(ProcessLookupError):
            if group > 0 and group != self.process.pid and os.getsid(group) == self.process.pid:
                self.facts.note("board", "the job is killed")
                os.killpg(group, sign)

    def stamped(self, text: str) -> str:
        return f"[{time.monotonic() - self.booted:12.6f}] {text}"

    def print_kernel_line(self, text: str) -> None:
        with self.cable.lock:
            self.cable.print_noise("kernel", f"{self.stamped(text)}\r\n".encode())

    def print_lines(self, lines: list[str], pause: float) -> None:
        self.cable.print("".join(f"{line}\r\n" for line in lines).encode())
        time.sleep(pause)

    def on_request(self, request: str) -> None:
        if request == "kernel":
            self.print_kernel_line("random: crng init done")
        elif request in ("reboot", "panic"):
            threading.Thread(target=self.restart, args=[request], daemon=True).start()
        else:
            self.facts.announced.add(request)

    def restart(self, cause: str) -> None:
        """`cause` is reboot, panic or reset."""
        with self.power:
            if not self.is_on:
                return
            self.kill_session()
            # Nothing echoes until the next shell, and a Ctrl+S is forgotten.
            dead = termios.tcgetattr(self.terminal)
            dead[0] = dead[3] = 0
            termios.tcsetattr(self.terminal, termios.TCSANOW, dead)
            self.cable.flush_output()
            self.facts.note("board", cause)
            self.facts.restarts.append(Restart(cause == "panic", len(self.facts.printed)))
            if cause == "reboot":
                self.print_lines([*SHUTDOWN, self.stamped("reboot: Restarting system")], 0.2)
            elif cause == "panic":
                self.print_lines([self.stamped(line) for line in PANIC], 1)
            self.boot()

    def boot(self) -> None:
        self.print_lines(BOOTLOADER, 0.05)
        self.cable.print(b"Hit any key to stop autoboot:  1 ")
        time.sleep(0.4)
        self.print_lines(["\b\b\b 0 ", "Starting kernel ...", ""], 0.15)
        self.booted = time.monotonic()
        for line in KERNEL:
            self.print_lines([self.stamped(line)], 0.03)
        self.cable.print(b"Starting network: ")
        time.sleep(0.2)
        self.print_lines(["OK", "", "Welcome to the board"], 0)
        self.start_shell()

    def close(self) -> None:
        with self.power:
            self.is_on = False
            self.kill_session()
        self.cable.close()
        os.close(self.outside)
        os.close(self.terminal)
