"""The ordinary files of this machine, and seeded pieces of them."""

import gzip
import hashlib
import json
import random
import re
from dataclasses import dataclass
from pathlib import Path

from printouts.boot_logs import boot_logs
from printouts.lures import LURES
from rig.images import CACHE

HERE = Path(__file__).parent
INDEX = CACHE / "ordinary-files.json"
PACKAGE_LISTS = Path("/var/lib/dpkg/info")
# The first that matches a path gives its kind.
KINDS = {
    "changelog": re.compile(r"/usr/share/doc/.*/(?:[Cc]hange[Ll]og|NEWS)"),
    "config": re.compile(r"/etc/(?!ssl/)|.*\.(?:conf|cfg|service|rules)$"),
    "script": re.compile(r"(?:/usr)?/s?bin/|/usr/lib/python3[.\d]*/[^/]*\.py$|.*\.sh$"),
    "manual": re.compile(r"/usr/share/doc/(?!.*(?:/copyright|\.html|\.json|\.js)(?:\.gz)?$)|/usr/share/man/man[1578]/"),
}
READ_BYTES = 1 << 15
PIECE_BYTES = (200, 1500)
LURE_SHARE = 0.75
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

# Files by their kind, under the name of each lure that they hold, and all of them under ANY.
Index = dict[str, dict[str, list[str]]]
ANY = "any"


@dataclass(frozen=True)
class Piece:
    file: str
    first_line: int
    # Whole lines, with no newline after the last.
    text: str

    def __str__(self) -> str:
        last_line = self.first_line + self.text.count("\n")
        return f"{self.file}, lines {self.first_line} to {last_line}"


def text_of(file: str) -> str:
    """The whole lines at its start. Empty unless they are plain text in lines that fit a piece."""
    try:
        with gzip.open(file) if file.endswith(".gz") else open(file, "rb") as stream:
            text = stream.read(READ_BYTES).rpartition(b"\n")[0].decode()
    except (OSError, UnicodeDecodeError):
        return ""
    is_plain = not CONTROL.search(text) and max(map(len, text.split("\n"))) < PIECE_BYTES[1]
    return text if is_plain and text.strip() else ""


def packaged_files() -> dict[str, str]:
    """Only what a package installed and anyone may read, since a failure prints the text."""
    kinds = {}
    for name in sorted({name for one in PACKAGE_LISTS.glob("*.list") for name in one.read_text().splitlines()}):
        kind, path = next((kind for kind, pattern in KINDS.items() if pattern.match(name)), None), Path(name)
        if kind and path.is_file() and not path.is_symlink() and path.stat().st_mode & 0o004:
            kinds[name] = kind
    return kinds


def add(index: Index, files: dict[str, str]) -> Index:
    for file, kind in files.items():
        if text := text_of(file):
            for lure in [ANY, *(name for name, pattern in LURES.items() if pattern.search(text))]:
                index.setdefault(lure, {}).setdefault(kind, []).append(file)
    return index


def packaged_index() -> Index:
    """It takes a while, so it is kept until a package or a rule changes."""
    sources = [PACKAGE_LISTS.with_name("status"), HERE / "lures.py", HERE / "corpus.py"]
    stamp = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    if not INDEX.exists() or json.loads(INDEX.read_text())["stamp"] != stamp:
        INDEX.write_text(json.dumps({"stamp": stamp, "index": add({}, packaged_files())}))
    index: Index = json.loads(INDEX.read_text())["index"]
    return index


def load_index() -> Index:
    own = {str(log): "boot log" for log in boot_logs()}
    own |= {str(sample): "transcript" for sample in sorted(HERE.glob("samples/*.txt"))}
    return add(packaged_index(), own)


def draw(index: Index, dice: random.Random) -> Piece:
    lure = dice.choice(list(LURES)) if dice.random() < LURE_SHARE else ANY
    kinds = index[lure]
    # The few transcripts hold every lure, and must not crowd out the thousands of other files.
    [kind] = dice.choices(sorted(kinds), [min(len(kinds[kind]), 20) + 5 for kind in sorted(kinds)])
    file = dice.choice(kinds[kind])
    text = text_of(file)
    lines = text.split("\n")
    if lure == ANY:
        first = last = dice.randrange(len(lines))
    else:
        first = last = text.count("\n", 0, dice.choice(list(LURES[lure].finditer(text))).start())
    # A lure misleads most as the first line or the last.
    upward_share, room = dice.choice([0, 0.5, 0.5, 1]), dice.randint(*PIECE_BYTES) - len(lines[first])
    for _ in lines:
        line = first - 1 if dice.random() < upward_share else last + 1
        if 0 <= line < len(lines):
            if (room := room - len(lines[line].encode()) - 1) < 0:
                break
            first, last = min(first, line), max(last, line)
    return Piece(file, first + 1, "\n".join(lines[first : last + 1]))
