"""Facts about the checkout, and running programs in it."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
DIST = ROOT / "dist"
LICENSES = ROOT / "licenses"
PAGE = ROOT / "ui/dist"
PACKAGE = tomllib.loads((ROOT / "Cargo.toml").read_text("utf-8"))["package"]
NAME, VERSION = PACKAGE["name"], PACKAGE["version"]
# The MCP registry takes a name only from the account that it names, which the release workflow knows.
REGISTRY_NAME = f"io.github.{os.environ.get('GITHUB_REPOSITORY_OWNER', 'OWNER')}/{NAME}"

# Rust's name for each released platform, and Node's.
PLATFORMS = {
    "x86_64-unknown-linux-musl": "linux-x64",
    "aarch64-unknown-linux-musl": "linux-arm64",
    "x86_64-apple-darwin": "darwin-x64",
    "aarch64-apple-darwin": "darwin-arm64",
    "x86_64-pc-windows-msvc": "win32-x64",
}


def find(program: str) -> str:
    """Windows finds npm.cmd only by its full name."""
    path = shutil.which(program)
    if path is None:
        raise SystemExit(f"{program} is not on PATH; docs/install.md says what the packages need.")
    return path


def run(program: str, *arguments: str | Path, cwd: Path = ROOT, **options: Any) -> str:
    command = [find(program), *arguments]
    return str(subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, encoding="utf-8", **options).stdout)
