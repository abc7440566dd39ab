"""A small Linux that boots in seconds: Debian's kernel, BusyBox and bash in an initramfs."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from rig.images import CACHE, KERNEL_OPTIONS, PASSWORDS, sh

ACCOUNTS = {"root": (0, "/bin/sh"), "admin": (1000, "/bin/bash")}
USB_MODULES = [
    *["usb-common", "usbcore", "uhci-hcd", "usbmon", "usbserial", "ftdi_sio", "usb_wwan", "option", "cdc-acm"],
    # With these the kernel plays a USB serial device to itself.
    *["configfs", "udc-core", "dummy_hcd", "libcomposite", "u_serial", "usb_f_acm", "usb_f_serial", "g_serial"],
]
ROOT_FILES = {
    "init": "#!/bin/busybox sh\n/bin/busybox --install -s /bin\n"
    "mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev\n"
    "chmod 1777 /tmp; hostname board\nexec /bin/init\n",
    "etc/inittab": "ttyS0::respawn:/bin/getty -L 115200 ttyS0 vt100\n",
    "etc/issue": "Lab Linux \\r \\l\n\n",
    "etc/motd": "Last login: Thu Jan  1 00:00:07 on ttyS0\n",
    "etc/group": "root:x:0:\nadmin:x:1000:\n",
    "etc/profile": 'export PATH=/bin:/usr/bin\nif [ "$USER" = admin ]; then\n'
    "  bind 'set enable-bracketed-paste on'\n"
    "  PS1='\\[\\e]0;\\u@\\h\\a\\e[1;32m\\]\\u@\\h\\[\\e[0m\\]:\\[\\e[1;34m\\]\\w\\[\\e[0m\\]$ '\n"
    "else PS1='\\w # '; fi\n",
}


# apt gets a source list and a state of its own, so the system's stay as they are.
BUILD_RX = r"""
mkdir -p lists/partial
apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' 'Component: main' | sort -u >list
own="-o Dir::Etc::SourceList=$PWD/list -o Dir::Etc::SourceParts=- -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD"
apt-get $own update
apt-get $own source --download-only busybox
tar -xf busybox_*.orig.tar.bz2 --strip-components 1
make allnoconfig
sed -i -E 's/# CONFIG_(RX|LFS) is not set/CONFIG_\1=y/' .config
make -j2
"""


def build_rx(folder: Path) -> Path:
    """BusyBox's XMODEM receiver, which Debian's binaries leave out."""
    folder.mkdir()
    sh("sh", "-ec", BUILD_RX, cwd=folder)
    return folder / "busybox"


def unpack_kernel(flavour: str, folder: Path, modules: list[str]) -> None:
    """Puts Debian's kernel into `folder` as vmlinuz, and those modules beside it."""
    with tempfile.TemporaryDirectory() as scratch:
        package = re.findall(r"Depends: (\S+)", sh("apt-cache", "depends", f"linux-image-{flavour}"))[0]
        sh("apt-get", "download", package, cwd=scratch)
        wanted = ["./boot/vmlinuz*", *(f"*/{module}.ko*" for module in modules)]
        sh("sh", "-c", 'dpkg-deb --fsys-tarfile *.deb | tar -x --wildcards "$@"', "sh", *wanted, cwd=scratch)
        for module in modules:
            shutil.copy(next(Path(scratch).rglob(f"{module}.ko*")), folder / f"{module}.ko")
        shutil.copy(next(Path(scratch, "boot").glob("vmlinuz*")), folder / "vmlinuz")


def usb_kernel() -> Path:
    """The folder of the generic kernel, which has the USB drivers that the quicker cloud kernel lacks."""
    folder = CACHE / "usb-kernel"
    if not (folder / "vmlinuz").exists():
        folder.mkdir(parents=True, exist_ok=True)
        unpack_kernel("amd64", folder, USB_MODULES)
    return folder


def copy_program(program: str, root: Path) -> None:
    libraries = re.findall(r"/\S+", sh("ldd", program))
    for path in [program, *libraries]:
        target = root / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)


def build() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    unpack_kernel("cloud-amd64", CACHE, [])
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "root")
        for folder in ["bin", "etc", "proc", "sys", "dev", "tmp", "root", "home/admin", "var/run"]:
            (root / folder).mkdir(parents=True)
        shutil.copy("/bin/busybox", root / "bin")
        for program in ["/bin/bash", "/usr/bin/sz", "/usr/bin/rz"]:
            copy_program(program, root)
        shutil.copytree("/lib/terminfo/v", root / "lib/terminfo/v")
        shutil.copy(build_rx(Path(scratch, "busybox")), root / "bin/rx")
        passwd = ""
        for user, (uid, shell) in ACCOUNTS.items():
            digest = sh("busybox", "mkpasswd", "-m", "md5", PASSWORDS[user]).strip()
            passwd += f"{user}:{digest}:{uid}:{uid}::{'/home/admin' if uid else '/root'}:{shell}\n"
        for name, text in {**ROOT_FILES, "etc/passwd": passwd}.items():
            (root / name).write_text(text)
        (root / "init").chmod(0o755)
        sh("sh", "-c", f"find . | cpio -o -H newc > '{CACHE}/initramfs.new'", cwd=root)
        (CACHE / "initramfs.new").rename(CACHE / "initramfs")


def qemu_command() -> list[str]:
    if not (CACHE / "initramfs").exists():
        build()
    files = ["-kernel", str(CACHE / "vmlinuz"), "-initrd", str(CACHE / "initramfs")]
    return ["qemu-system-x86_64", "-m", "256", *files, "-append", KERNEL_OPTIONS]


def carrying(program: str, command: list[str], scratch: Path) -> list[str]:
    """The same Linux board with `program` in /bin, and a second UART whose TX is wired to its RX."""
    root, image, wire = scratch / "root", scratch / "image", scratch / "wire"
    copy_program(program, root)
    (root / "bin").mkdir(exist_ok=True)
    (root / "bin" / Path(program).name).symlink_to(program)
    # The kernel unpacks one archive after another.
    sh("sh", "-c", '(cat "$0"; find . | cpio --quiet -o -H newc) >"$1"', str(CACHE / "initramfs"), str(image), cwd=root)
    os.mkfifo(wire)
    command = [str(image) if word == str(CACHE / "initramfs") else word for word in command]
    return [*command, "-chardev", f"pipe,id=loop,path={wire}", "-device", "isa-serial,chardev=loop,index=1"]


def with_usb(command: list[str], root: Path) -> list[str]:
    """The same Linux board with a USB controller. Its drivers are put into /modules of `root`."""
    kernel = usb_kernel()
    shutil.copytree(kernel, root / "modules", ignore=shutil.ignore_patterns("vmlinuz"))
    # Without ACPI's list of them, the UARTs are `platform` devices, as those of a SoC are.
    changes = {str(CACHE / "vmlinuz"): str(kernel / "vmlinuz"), KERNEL_OPTIONS: f"{KERNEL_OPTIONS} quiet pnpacpi=off"}
    return [*(changes.get(word, word) for word in command), "-usb"]
