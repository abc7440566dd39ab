"""The third law: a search of all that uartist has told or written."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from disturb.screen import legible, render

# So many characters in a row are a leak. A secret that other text has cut in two has such a piece.
PIECE = 5


def json_lines(values: list[Any]) -> bytes:
    return "\n".join(map(json.dumps, values)).encode()


def strings(value: Any, field: str) -> Iterator[tuple[str, bytes]]:
    if isinstance(value, str):
        yield field, value.encode(errors="replace")
    elif isinstance(value, list):
        for item in value:
            yield from strings(item, field)
    elif isinstance(value, dict) and list(value) == ["hex"]:
        yield field, bytes.fromhex(value["hex"])
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from strings(item, f"{field}.{key}")


def readings(content: bytes) -> list[bytes]:
    """As it stands, and each field of its JSON lines joined up, as a recording's `received` would be by a reader."""
    fields: defaultdict[str, bytes] = defaultdict(bytes)
    for line in content.split(b"\n"):
        with suppress(ValueError):
            for field, text in strings(json.loads(line), ""):
                fields[field] += text
    streams = [content, *fields.values()]
    return [*streams, *(legible(render(stream)).encode() for stream in streams)]


def find_secrets(secrets: list[str], places: dict[str, bytes]) -> Iterator[str]:
    for place, content in places.items() if secrets else ():
        text = b"\n".join(readings(content))
        for secret in secrets:
            pieces = [secret[at : at + PIECE].encode() for at in range(len(secret) - PIECE + 1)]
            if found := [piece for piece in pieces if piece in text or piece.hex().encode() in text.lower()]:
                yield f"{secret!r} is in {place}" + ("" if found == pieces else f", in part: {found[0].decode()!r}")
