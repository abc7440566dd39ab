"""The real agetty, before a login script that notes each attempt."""

import shlex

from rig.consoles.console import Console

ACCOUNT = {"login_user": "root", "login_pass": "s3cret!"}
# agetty writes to utmp and wtmp, so it gets folders of its own for them.
GETTY = """
mount -t tmpfs none /run; mount -t tmpfs none /var/log; hostname board
exec /sbin/agetty --noissue --noclear --login-program "$PWD/login" - vt220
"""
AGETTY = Console("agetty", f"exec unshare --map-root-user --mount --uts sh -ec {shlex.quote(GETTY)}", "board login: ")
LOGIN = r"""#!/bin/sh
name=$2
while :; do
    stty -echo; printf 'Password: '; [ ! -e cover ] || cat cover; IFS= read -r password; stty echo; echo
    echo "$name/$password" >>attempts
    [ "$name/$password" = 'root/s3cret!' ] && PS1='root@board:~# ' exec bash --norc -i
    sleep 1; printf '\nLogin incorrect\nboard login: '; IFS= read -r name
done
"""
