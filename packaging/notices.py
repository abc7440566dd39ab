"""Gathers the licences of everything that is linked or bundled into the binary."""

import json
import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any

from project import LICENSES, PAGE, PLATFORMS, run

PREFACE = """\
uartist is built from these Rust crates, unmodified; not every platform uses all of them.
The source of each, serialport under the MPL among them, is on crates.io under the name and version given.
"""


def linked_crates() -> list[dict[str, Any]]:
    targets = [f"--target={target}" for target in PLATFORMS]
    tree = run("cargo", "tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none", *targets)
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    crates = json.loads(run("cargo", "metadata", "--locked", "--format-version=1"))["packages"]
    return [crate for crate in crates if crate["source"] and (crate["name"], f"v{crate['version']}") in linked]


def texts_of(crate: dict[str, Any]) -> list[str]:
    folder = Path(crate["manifest_path"]).parent
    names = ("licen", "copying", "copyright", "notice")
    paths = [path for path in sorted(folder.iterdir()) if any(name in path.name.lower() for name in names)]
    files = [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    if not files:
        raise SystemExit(f"{crate['name']} {crate['version']} has no licence file to pass on.")
    return [file.read_text("utf-8").strip("\n") for file in files]


def write(target: str) -> None:
    users = defaultdict(list)
    for crate in linked_crates():
        for text in texts_of(crate):
            users[text].append(f"{crate['name']} {crate['version']} ({crate['license']})")
    sections = [f"{'=' * 80}\n" + "\n".join(crates) + f"\n\n{text}\n" for text, crates in users.items()]
    shutil.rmtree(LICENSES, ignore_errors=True)
    LICENSES.mkdir()
    (LICENSES / "crates.txt").write_text("\n".join([PREFACE, *sections]), "utf-8")
    shutil.copy(PAGE / "licenses.txt", LICENSES / "page.txt")
    sysroot = Path(run("rustc", "--print=sysroot").strip())
    shutil.copy(sysroot / "share/doc/rust/COPYRIGHT-library.html", LICENSES / "rust.html")
    if target.endswith("-musl"):
        # From Debian's or Ubuntu's package; Rust links the library but does not carry its notice.
        shutil.copy("/usr/share/doc/musl/copyright", LICENSES / "musl.txt")
