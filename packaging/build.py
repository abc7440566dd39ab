#!/usr/bin/env python3
"""Builds the packages into dist/, installs each outside the checkout, and uses it on the demo board."""

import argparse
import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cached_property
from pathlib import Path

import notices
import npm_registry
import packages
import plugins
from installed import DEADLINE, Installed, fetch, type_in_page
from project import DIST, LICENSES, PAGE, ROOT, VERSION, find, run

KINDS = ["git", "crate", "wheel", "npm", "archive", "mcpb", "claude", "gemini"]


class Installer:
    """Each kind of package has a method, which installs it in `folder`."""

    def __init__(self, target: str | None, profile: str) -> None:
        self.asked_target, self.profile = target, profile
        self.target = target or run("rustc", "--print=host-tuple").strip()
        # One for all, so that the dependencies compile once.
        self.target_folder = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target/packages")).resolve()
        os.environ["CARGO_TARGET_DIR"] = str(self.target_folder)

    @cached_property
    def built_wheel(self) -> Path:
        return packages.wheel(self.asked_target, self.profile)

    def cargo_install(self, folder: Path, *source: str, path: str) -> Installed:
        options = ["--locked", f"--root={folder}", f"--profile={self.profile}", f"--target-dir={self.target_folder}"]
        run("cargo", "install", *source, *options, cwd=folder, env={**os.environ, "PATH": path})
        return Installed([str(folder / "bin/uartist")], folder)

    def git(self, folder: Path) -> Installed:
        source = [f"--git={ROOT.as_uri()}", f"--rev={run('git', 'rev-parse', 'HEAD').strip()}"]
        return self.cargo_install(folder, *source, path=os.environ["PATH"])

    def crate(self, folder: Path) -> Installed:
        shutil.unpack_archive(packages.crate(self.target_folder), folder, "gztar")
        assert_licenses_in(folder)
        return self.cargo_install(folder, f"--path=uartist-{VERSION}", path=path_without_node(folder / "path"))

    def wheel(self, folder: Path) -> Installed:
        shutil.copy(self.built_wheel, folder)
        command = [find("uvx"), "--no-index", f"--find-links={folder}", f"--python={sys.executable}", "uartist"]
        return first_run(Installed(command, folder, UV_CACHE_DIR=str(folder / "cache")))

    def npm(self, folder: Path) -> Installed:
        uartist = Installed([find("npx"), "--yes", "uartist"], folder, npm_config_cache=str(folder / "cache"))
        with npm_registry.serving([packages.npm_launcher(), packages.npm_binary(self.built_wheel, self.target)]) as url:
            uartist.env = {name: value for name, value in uartist.env.items() if name.lower() != "npm_config_registry"}
            uartist.env |= {"npm_config_registry": url, "npm_config_audit": "false"}
            first_run(uartist)
        uartist.env["npm_config_offline"] = "true"
        (listed,) = json.loads(plugins.registry_entry().read_text("utf-8"))["packages"]
        uartist.server = [
            *uartist.command[:-1],
            listed["identifier"],
            *(one["value"] for one in listed["packageArguments"]),
        ]
        return uartist

    def archive(self, folder: Path) -> Installed:
        shutil.unpack_archive(packages.archive(self.built_wheel, self.target), folder)
        return first_run(Installed([str(next(folder.glob("*/uartist*")))], folder))

    def mcpb(self, folder: Path) -> Installed:
        plugins.tool("mcpb", "unpack", packages.bundle(self.built_wheel, self.target), folder / "bundle")
        server = json.loads((folder / "bundle/manifest.json").read_text("utf-8"))["server"]["mcp_config"]
        words = [word.replace("${user_config.folder}", str(folder)) for word in server["args"]]
        uartist = Installed([server["command"].replace("${__dirname}", str(folder / "bundle"))], folder)
        uartist.server = [*uartist.command, *words]
        return first_run(uartist)

    def plugin(self, folder: Path, archive: Path, manifest: str) -> Installed:
        uartist = self.archive(folder)
        shutil.unpack_archive(archive, folder / "plugin")
        server = json.loads((folder / "plugin" / manifest).read_text("utf-8"))["mcpServers"]["uartist"]
        program = shutil.which(server["command"], path=Path(uartist.command[0]).parent)
        uartist.server = [str(program), *server["args"]]
        return uartist

    def claude(self, folder: Path) -> Installed:
        return self.plugin(folder, plugins.claude_plugin(), ".mcp.json")

    def gemini(self, folder: Path) -> Installed:
        return self.plugin(folder, plugins.gemini_extension(), "gemini-extension.json")


def path_without_node(folder: Path) -> str:
    """Node often shares its folder with the linker, so every other program gets a link in a new one."""
    folder.mkdir()
    for programs in filter(Path.is_dir, map(Path, os.get_exec_path())):
        for program in programs.iterdir():
            if program.stem not in ("node", "nodejs", "npm", "npx") and not os.path.lexists(folder / program.name):
                (folder / program.name).symlink_to(program)
    return str(folder)


def assert_licenses_in(folder: Path) -> None:
    for notice in [ROOT / "LICENSE", *LICENSES.iterdir()]:
        assert notice.read_bytes() in map(Path.read_bytes, folder.rglob(notice.name)), f"{notice.name} was left out"


def first_run(uartist: Installed) -> Installed:
    """It is what makes uvx and npx install."""
    answer = uartist.cli("--version")
    assert answer.stdout == f"uartist {VERSION}\n", answer
    assert_licenses_in(uartist.folder)
    return uartist


async def use(uartist: Installed) -> None:
    async with uartist.agent() as agent:
        connected = await agent.ok("serial_connect", port="demo", login_user="root", login_pass="demo", web_port=0)
        try:
            sent = await agent.ok("serial_send", command="uname -r")
            assert (sent["output"], sent["exit_code"]) == ("6.6.0-demo", 0), sent
            failed = uartist.cli("send", "cat", "nothing")
            assert (failed.stdout, failed.returncode) == ("cat: nothing: No such file or directory\n", 1), failed
            for file in PAGE.iterdir():
                served = fetch(f"{connected['web_url']}/{file.name.removesuffix('index.html')}")
                assert served == file.read_bytes(), f"the page's {file.name} differs"
            await type_in_page(connected["web_url"], "demo", "cat sensor\r", "temperature=41.5")
        finally:
            uartist.stop()
    assert "  6.6.0-demo\n" in Path(connected["log_file"]).read_text("utf-8")


def run_standalone(uartist: Installed) -> None:
    """A launcher must pass on the signal that ends it."""
    command = [*uartist.command, "--port=demo", "--web-port=0"]
    with subprocess.Popen(command, env=uartist.env, cwd=uartist.folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None and process.stdout.readline().split() == ["Port", "demo"]
            process.terminate()
            process.communicate(timeout=DEADLINE)
            assert '"connected":false' in uartist.cli("status", "--json").stdout
        finally:
            uartist.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--target", help="of the wheel, the npm package and the archive; it must run here")
    parser.add_argument("--profile", default="release", help="dev is quicker")
    options = parser.parse_args()
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    installer = Installer(options.target, options.profile)
    DIST.mkdir(exist_ok=True)
    packages.page()
    notices.write(installer.target)
    for kind in options.only:
        with tempfile.TemporaryDirectory() as folder:
            uartist = getattr(installer, kind)(Path(folder))
            asyncio.run(use(uartist))
            if os.name == "posix":
                run_standalone(uartist)
        print(f"ok: {kind}", flush=True)


if __name__ == "__main__":
    main()
