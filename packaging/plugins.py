"""Makes what each MCP client and the MCP registry install, in dist/, and has its maker's validator check it."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from project import DIST, NAME, PACKAGE, REGISTRY_NAME, ROOT, VERSION, find

FACTS = {"name": NAME, "version": VERSION, "description": PACKAGE["description"]}
CREDITS = {"author": {"name": "The uartist project"}, "license": PACKAGE["license"], "keywords": PACKAGE["keywords"]}
# A plugin is the same on every platform, so it takes the binary from the PATH.
SERVER = {"command": NAME, "args": ["mcp"]}
VALIDATORS = {"claude": "@anthropic-ai/claude-code", "gemini": "@google/gemini-cli", "mcpb": "@anthropic-ai/mcpb"}


def tool(program: str, *arguments: str | Path) -> None:
    """In a home of its own, so that it neither reads nor changes the user's settings."""
    with tempfile.TemporaryDirectory() as home:
        installed = shutil.which(program)
        command = [installed] if installed else [find("npx"), "--yes", f"--package={VALIDATORS[program]}", program]
        own = {"CLAUDE_CONFIG_DIR": home, "GEMINI_CLI_HOME": home, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        subprocess.run([*command, *arguments], env=os.environ | own, stdin=subprocess.DEVNULL, check=True)


def write_json(path: Path, content: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=2) + "\n", "utf-8")


def with_skill(name: str, files: dict[str, dict[str, Any]], *validation: str) -> Path:
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, NAME)
        shutil.copytree(ROOT / "skills", folder / "skills")
        shutil.copy(ROOT / "LICENSE", folder)
        for file, content in files.items():
            write_json(folder / file, content)
        tool(*validation, folder)
        return Path(shutil.make_archive(str(DIST / f"{NAME}-{VERSION}-{name}"), "zip", folder))


def claude_plugin() -> Path:
    files = {".claude-plugin/plugin.json": FACTS | CREDITS, ".mcp.json": {"mcpServers": {NAME: SERVER}}}
    return with_skill("claude-plugin", files, "claude", "plugin", "validate", "--strict")


def gemini_extension() -> Path:
    files = {"gemini-extension.json": FACTS | {"mcpServers": {NAME: SERVER}}}
    return with_skill("gemini-extension", files, "gemini", "extensions", "validate")


def bundle(folder: Path, target: str, system: str) -> Path:
    """`folder` holds the binary. Claude Desktop has no project, so its user chooses one."""
    (binary,) = folder.glob(f"{NAME}*")
    server = {"command": f"${{__dirname}}/{binary.name}", "args": ["mcp", "--folder", "${user_config.folder}"]}
    choice = {"type": "directory", "title": "Folder", "description": "Files to and from a board stay under it."}
    manifest = {
        "manifest_version": "0.3",
        **FACTS,
        **CREDITS,
        "server": {"type": "binary", "entry_point": binary.name, "mcp_config": server},
        "user_config": {"folder": choice},
        "compatibility": {"platforms": [system]},
    }
    write_json(folder / "manifest.json", manifest)
    packed = DIST / f"{NAME}-{VERSION}-{target}.mcpb"
    tool("mcpb", "validate", folder / "manifest.json")
    tool("mcpb", "pack", folder, packed)
    return packed


def registry_entry() -> Path:
    package = {
        "registryType": "npm",
        "identifier": NAME,
        "version": VERSION,
        "transport": {"type": "stdio"},
        "packageArguments": [{"type": "positional", "value": word} for word in SERVER["args"]],
    }
    schema = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
    write_json(DIST / "server.json", {"$schema": schema, **FACTS, "name": REGISTRY_NAME, "packages": [package]})
    return DIST / "server.json"
