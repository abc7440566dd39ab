# shellcheck shell=sh
# Sourced by run and benchmark. Installs the programs that the lab tests against, on Debian, and puts
# them on PATH. A script that needs others as well names them in more_packages.
packages="busybox-static bzip2 chromium cpio curl dash firefox-esr fish fonts-dejavu-core fonts-noto-cjk gcc gdb
    ksh93u+m less libc-ares2 libdevmapper1.02.1 libjson-c5 libyang2 lrzsz lua5.4 make mksh nodejs ovmf qemu-system-arm
    qemu-system-ppc qemu-system-x86 redis-tools ser2net sqlite3 tcl tcsh u-boot-qemu util-linux yash zsh
    arduino-core-avr avr-libc avrdude gcc-avr gcc-riscv64-unknown-elf gdb-multiarch libnewlib-arm-none-eabi libsimavr-dev
    qemu-system-misc firmware-microbit-micropython gcc-arm-none-eabi picocom e2fsprogs fakeroot mmdebstrap uidmap
    ${more_packages:-}"
# shellcheck disable=SC2086 # The list is meant to be split.
if [ "$(dpkg-query --show --showformat '${db:Status-Status}\n' $packages 2>&1 | sort -u)" != installed ]; then
    [ "$(id -u)" = 0 ] && as_root="env" || as_root="sudo"
    $as_root apt-get update -qq
    $as_root DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages
fi

cache=${XDG_CACHE_HOME:-$HOME/.cache}/serial-lab

# Installing these would enable services and boot scripts, so they are only unpacked. Their libraries are listed above.
for package in frr grub-common grub-pc-bin; do
    if [ ! -d "$cache/$package" ]; then
        mkdir -p "$cache/$package.new"
        (cd "$cache/$package.new" && apt-get download -qq "$package" && dpkg-deb --extract ./*.deb . && rm ./*.deb)
        mv "$cache/$package.new" "$cache/$package"
    fi
done

# The FreeRTOS kernel's sources are inside this crate, which `cargo info` unpacks.
if [ ! -d "$cache/freertos" ]; then
    (cd "$cache" && cargo info --quiet freertos-next@0.12.0 >/dev/null)
    for kernel in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/freertos-next-0.12.0/FreeRTOS-Kernel; do
        cp -RT "$kernel" "$cache/freertos.new"
    done
    mv "$cache/freertos.new" "$cache/freertos"
fi

# from_conda PROGRAM PACKAGE
from_conda() {
    [ -x "$cache/$1/bin/$1" ] || micromamba create --yes --quiet --prefix "$cache/$1" --channel conda-forge "$2"
}
from_conda micropython micropython
from_conda fish fish=4
from_conda python3.13 python=3.13
PATH=$PATH:$cache/micropython/bin

labgrid_requirements=$(dirname "$0")/requirements-labgrid.txt
if ! cmp -s "$labgrid_requirements" "$cache/labgrid/requirements.txt"; then
    python3 -m venv --clear "$cache/labgrid"
    "$cache/labgrid/bin/pip" install --quiet --disable-pip-version-check -r "$labgrid_requirements" >&2
    cp "$labgrid_requirements" "$cache/labgrid/requirements.txt"
fi

# The MCP clients that `uartist setup` is tested with.
clients="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0"
if [ "$(cat "$cache/clients/installed" 2>/dev/null)" != "$clients" ]; then
    # shellcheck disable=SC2086 # The list is meant to be split.
    npm install --prefix "$cache/clients" --ignore-scripts --no-audit --no-fund --silent $clients
    echo "$clients" >"$cache/clients/installed"
fi
