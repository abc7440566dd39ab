"""What the emulated boards boot from. Each image is built once, into the cache folder.

lab/board imports these without the lab's virtual environment, so they use only the standard library.
"""

import os
import subprocess
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "serial-lab"
PASSWORDS = {"root": "s3cret!", "admin": "hunter2"}
KERNEL_OPTIONS = "console=ttyS0 mitigations=off"


def sh(*command: str, cwd: str | Path | None = None) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=cwd).stdout
