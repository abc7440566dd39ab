"""Boot firmware under QEMU."""

from rig.consoles.console import Console
from rig.images import CACHE

GRUB_MODULES = "serial terminal terminfo normal echo sleep test true read help minicmd"
GRUB_IMAGE = f"""
modules='{CACHE}/grub-pc-bin/usr/lib/grub/i386-pc'
'{CACHE}/grub-common/usr/bin/grub-mkimage' -O i386-pc -d "$modules" -p / -c early.cfg -o core.img {GRUB_MODULES}
cat "$modules/lnxboot.img" core.img >grub.img
"""
GRUB_FILES = {"early.cfg": "serial --unit=0 --speed=115200\nterminal_input serial\nterminal_output serial\n"}
UEFI_FILES = {
    "disk/numbers.txt": "\r\n".join(str(n) for n in range(1, 201)),
    "disk/abc.txt": "abc",
    "disk/forever.nsh": "@echo -off\r\n:again\r\nstall 10000\r\ngoto again\r\n",
    "disk/sub/none": "",
}
AUTOBOOT = {b"stop autoboot": b" "}


def qemu(system: str, options: str) -> str:
    """The `serial` back end makes the terminal raw, where `stdio` would add a CR to each line."""
    uart = "-chardev serial,id=uart,path=/dev/stdin -serial chardev:uart"
    return f"exec qemu-system-{system} {options} -m 256 -nic none -display none -monitor none {uart} >qemu.out 2>&1"


FIRMWARE = [
    Console(
        "uefi",
        qemu("x86_64", "-vga none -bios /usr/share/ovmf/OVMF.fd -drive if=virtio,format=raw,readonly=on,file=fat:disk"),
        "Shell> ",
        "uefi",
        files=UEFI_FILES,
        dialogue={b"to continue.": b"\x1b"},
    ),
    Console("grub", GRUB_IMAGE + qemu("x86_64", "-kernel grub.img"), "grub> ", "grub", files=GRUB_FILES),
    Console(
        "openfirmware",
        qemu("ppc", "-vga none -machine graphics=off -prom-env 'auto-boot?=false'"),
        "0 > ",
        "openfirmware",
    ),
    Console(
        "uboot-arm32",
        qemu("arm", "-M virt -bios /usr/lib/u-boot/qemu_arm/u-boot.bin"),
        "=> ",
        "uboot",
        dialogue=AUTOBOOT,
    ),
]
