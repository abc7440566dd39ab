"""Gives an image to the loader: flasher.py PORT IMAGE."""

import fcntl
import sys
from pathlib import Path


def main() -> None:
    image = Path(sys.argv[2]).read_bytes()
    with open(sys.argv[1], "r+b", buffering=0) as port:
        # As esptool does. It fails unless the port has been released.
        fcntl.flock(port, fcntl.LOCK_EX | fcntl.LOCK_NB)
        port.write(b"F" + len(image).to_bytes(2, "little") + image)
        while port.read(1) != b"K":
            pass


if __name__ == "__main__":
    main()
