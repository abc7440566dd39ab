"""Interpreters, debuggers and other command lines. Between them they have most line editors in use."""

import shlex

from rig.consoles.console import Console
from rig.images import CACHE

FRR = f"""
export LD_LIBRARY_PATH="$(echo '{CACHE}'/frr/usr/lib/*/frr)" PATH="$PWD:$PATH" VTYSH_PAGER="busybox more"
ln -s /bin/busybox ping
busybox ip link set lo up
setsid '{CACHE}/frr/usr/lib/frr/bgpd' --skip_runas --no_zebra --bgp_port 0 --vty_port 0 --vty_socket . \\
    --config_file "$PWD/bgpd.conf" --pid_file bgpd.pid </dev/null >bgpd.out 2>&1 &
until [ -S bgpd.vty ]; do sleep 0.05; done
exec '{CACHE}/frr/usr/bin/vtysh' --config_dir "$PWD" --vty_socket .
"""
FRR_FILES = {
    "vtysh.conf": "hostname r1\nusername root nopassword\n",
    "bgpd.conf": "".join(f"ip prefix-list LAB seq {n} permit 10.0.{n}.0/24\n" for n in range(1, 201)),
}
# The server is one more name of this program.
REDIS = """
ln -s /usr/bin/redis-check-rdb redis-server
setsid ./redis-server --port 0 --unixsocket db --save '' </dev/null >redis.out 2>&1 &
until [ -S db ]; do sleep 0.05; done
exec redis-cli -s db
"""


def isolated(script: str) -> str:
    """With a network of its own, and with daemons that end when the console does."""
    return f"exec unshare --map-root-user --net --pid --kill-child sh -ec {shlex.quote(script)}"


PROGRAMS = [
    Console("micropython", f"exec '{CACHE}/micropython/bin/micropython'", ">>> ", "micropython"),
    # Its own editor needs more of a terminal than a VT100 has.
    Console("python3.13", f"exec '{CACHE}/python3.13/bin/python3.13'", ">>> ", "python", {"TERM": "xterm-256color"}),
    Console("gdb", "exec gdb -nx", "(gdb) ", "gdb"),
    Console("sqlite3", "exec sqlite3", "sqlite> "),
    Console("node", "exec node", "> "),
    Console("lua", "exec lua5.4", "> "),
    Console("tclsh", "exec tclsh", "% "),
    # Its editor is linenoise, as in ESP-IDF and much other firmware.
    Console("redis-cli", isolated(REDIS), "db> "),
    Console("frr", isolated(FRR), "r1# ", "frr", files=FRR_FILES),
]
