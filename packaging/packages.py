"""Makes each kind of package, in dist/."""

import json
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import plugins
from project import DIST, LICENSES, PACKAGE, PAGE, PLATFORMS, REGISTRY_NAME, ROOT, VERSION, run


def page() -> None:
    if not (ROOT / "ui/node_modules").exists():
        run("npm", "ci", "--no-audit", "--no-fund", cwd=ROOT / "ui")
    shutil.rmtree(PAGE, ignore_errors=True)
    run("node", "build.mjs", PAGE, cwd=ROOT / "ui")


def crate(target_folder: Path) -> Path:
    # The built page and the licences are not in git, which is what cargo calls dirty.
    run("cargo", "package", "--locked", "--allow-dirty", "--no-verify")
    return Path(shutil.copy(target_folder / f"package/uartist-{VERSION}.crate", DIST))


def wheel(target: str | None, profile: str) -> Path:
    options = [f"--profile={profile}", *([f"--target={target}"] if target else [])]
    if target and target.endswith("-musl"):
        # A static binary runs whichever C library the system has.
        options += ["--compatibility", "manylinux_2_17", "musllinux_1_1"]
    with tempfile.TemporaryDirectory() as folder:
        run("maturin", "build", "--out", folder, *options)
        (built,) = Path(folder).iterdir()
        return Path(shutil.copy(built, DIST))


def _unpack_binary(wheel: Path, folder: Path) -> None:
    """Every package of a platform has the same bytes, and the same licences beside them."""
    shutil.copytree(LICENSES, folder / "licenses")
    shutil.copy(ROOT / "LICENSE", folder)
    with zipfile.ZipFile(wheel) as files:
        (name,) = (name for name in files.namelist() if ".data/scripts/" in name)
        binary = folder / Path(name).name
        binary.write_bytes(files.read(name))
    binary.chmod(0o755)


def archive(wheel: Path, target: str) -> Path:
    name = f"uartist-{VERSION}-{target}"
    with tempfile.TemporaryDirectory() as folder:
        _unpack_binary(wheel, Path(folder, name))
        return Path(shutil.make_archive(str(DIST / name), "zip" if "windows" in target else "gztar", folder, name))


def _platform(target: str) -> str:
    return PLATFORMS[target.replace("-linux-gnu", "-linux-musl")]


def bundle(wheel: Path, target: str) -> Path:
    with tempfile.TemporaryDirectory() as folder:
        _unpack_binary(wheel, Path(folder))
        return plugins.bundle(Path(folder), target, _platform(target).split("-")[0])


def _pack(folder: Path, manifest: dict[str, Any]) -> Path:
    shared = {"version": VERSION, "description": PACKAGE["description"], "license": PACKAGE["license"]}
    (folder / "package.json").write_text(json.dumps({**manifest, **shared}, indent=2), "utf-8")
    return DIST / run("npm", "pack", "--silent", "--pack-destination", DIST, cwd=folder).strip()


def npm_binary(wheel: Path, target: str) -> Path:
    platform = _platform(target)
    system, processor = platform.split("-")
    with tempfile.TemporaryDirectory() as folder:
        _unpack_binary(wheel, Path(folder))
        manifest = {"name": f"@uartist/{platform}", "os": [system], "cpu": [processor], "preferUnplugged": True}
        return _pack(Path(folder), manifest)


def npm_launcher() -> Path:
    with tempfile.TemporaryDirectory() as folder:
        for name in ("packaging/npm/uartist.js", "LICENSE", "README.md"):
            shutil.copy(ROOT / name, folder)
        manifest = {
            "name": "uartist",
            "mcpName": REGISTRY_NAME,
            "keywords": PACKAGE["keywords"],
            "bin": {"uartist": "uartist.js"},
            "engines": {"node": ">=18"},
            "optionalDependencies": {f"@uartist/{platform}": VERSION for platform in PLATFORMS.values()},
        }
        return _pack(Path(folder), manifest)
