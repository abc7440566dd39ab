"""Debian as its users have it: systemd, agetty, PAM, sudo and a journal."""

import tempfile
from pathlib import Path

from rig.images import CACHE, KERNEL_OPTIONS, PASSWORDS, sh

FOLDER = CACHE / "debian"
PACKAGES = "systemd-sysv udev dbus libpam-systemd login sudo adduser less procps kmod whiptail linux-image-cloud-amd64"
CUSTOMISE = f"""
echo '/dev/vda / ext4 defaults 0 1' >/etc/fstab
echo debian >/etc/hostname
echo '127.0.0.1 localhost debian' >/etc/hosts
: >/etc/resolv.conf
useradd --create-home --shell /bin/bash --groups sudo admin
printf '%s\\n' 'root:{PASSWORDS["root"]}' 'admin:{PASSWORDS["admin"]}' | chpasswd
"""
# fakeroot keeps the files' owners from tar to mke2fs, whoever runs them.
MAKE_DISK = """
mkdir root image
tar -xf root.tar -C root --numeric-owner --exclude './dev/*'
cp root/boot/vmlinuz-* image/vmlinuz
cp root/boot/initrd.img-* image/initrd
/sbin/mke2fs -q -t ext4 -d root image/disk 1G
"""


def sources() -> list[str]:
    """This machine's own release, from the mirror that its apt uses."""
    form = "deb $(REPO_URI) $(RELEASE) main"
    return sorted(
        set(sh("apt-get", "indextargets", "--format", form, "Origin: Debian", "Component: main").splitlines())
    )


def build() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        Path(scratch, "customise").write_text(CUSTOMISE)
        hooks = ["upload customise /customise", 'chroot "$1" sh -e /customise', 'rm "$1/customise"']
        options = ["--quiet", "--variant=apt", f"--include={PACKAGES}", *(f"--customize-hook={hook}" for hook in hooks)]
        # With no suite named, it takes the one that the sources have.
        sh("mmdebstrap", *options, "", "root.tar", *sources(), cwd=scratch)
        sh("fakeroot", "sh", "-ec", MAKE_DISK, cwd=scratch)
        Path(scratch, "image").rename(FOLDER)


def qemu_command(inspect: str | None = None) -> list[str]:
    """Changes to the disk outlive a reboot, and go when QEMU ends. `inspect` is a socket for systemd's debug shell."""
    if not FOLDER.exists():
        build()
    shell_option = " systemd.debug_shell=ttyS1" if inspect else ""
    return [
        *["qemu-system-x86_64", "-m", "512", "-kernel", str(FOLDER / "vmlinuz"), "-initrd", str(FOLDER / "initrd")],
        *["-append", f"root=/dev/vda {KERNEL_OPTIONS}{shell_option}"],
        *["-drive", f"file={FOLDER / 'disk'},format=raw,if=virtio,snapshot=on"],
        *(["-serial", f"unix:{inspect},server=on,wait=off"] if inspect else []),
    ]
