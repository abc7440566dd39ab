"""Bytes as lines of text. It knows no modes and no margin, so that nothing printed can get lost in it."""

import re

TOKEN = re.compile(r"\x1b\][^\a\x1b]*(?:\a|\x1b\\)|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[ -/]*[0-~]|[\x00-\x08\x0b-\x1f\x7f]|.")
SIDESTEP = re.compile(r"\x1b\[(\d*)([CD])")
# zsh and fish end each output with a sign and a row of spaces, which the prompt then covers.
ZSH_LINE_END = re.compile(r"(?:\x1b\[\d+m)+[%#](?:\x1b\[\d*m|\x0f)* {20,}\r \r")
FISH_LINE_END = re.compile(r"\x1b\[2m⏎\x1b\(B\x1b\[m {20,}\r⏎ \r\x1b\[K")


def render(data: bytes) -> str:
    text = FISH_LINE_END.sub("", ZSH_LINE_END.sub("", data.replace(b"\0", b"").decode(errors="replace")))
    return "\n".join(render_line(line) for line in text.split("\n"))


def render_line(line: str) -> str:
    cells: list[str] = []
    column = 0
    for token in TOKEN.findall(line):
        if token == "\r":
            column = 0
        elif token == "\b":
            column = max(0, column - 1)
        elif step := SIDESTEP.fullmatch(token):
            column = max(0, column + int(step[1] or 1) * (1 if step[2] == "C" else -1))
        elif token in ("\x1b[K", "\x1b[J"):
            del cells[column:]
        elif token.isprintable() or token == "\t":
            cells += " " * (column - len(cells))
            cells[column : column + 1] = [token]
            column += 1
    return "".join(cells)


def legible(text: str) -> str:
    """Without the keys that one device keeps and another drops."""
    return re.sub(r"[^!-~]", "", text)


def trimmed(text: str) -> str:
    """Without what a terminal does not show: spaces at the end of a line, and blank lines at either end."""
    return "\n".join(line.rstrip() for line in text.split("\n")).strip("\n")
