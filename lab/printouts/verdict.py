"""What a result is worth, given the text that was printed."""

import difflib
from enum import Enum
from typing import Any

DIFFERENCE_LINES = 14


class Verdict(Enum):
    EXACT = "Exact and sure"
    DOUBTED = "Doubted"
    WRONG = "Wrong and sure"
    FALSE_ALERT = "False alert"


def shown(text: str) -> list[str]:
    """A terminal doesn't show the blanks at a line's end."""
    return [line.rstrip(" \t") for line in text.split("\n")]


def difference(printed: str, output: str) -> list[str]:
    lines = list(difflib.unified_diff(shown(printed), shown(output), n=1, lineterm=""))[2:]
    rest = len(lines) - DIFFERENCE_LINES
    return lines[:DIFFERENCE_LINES] + ([f"and {rest} more lines"] if rest > 0 else [])


def judge(printed: str, result: dict[str, Any], is_marked: bool) -> tuple[Verdict, str]:
    """Also gives the reason. Nothing but the printout happened, so any alert is false."""
    if result.get("alerts") or result.get("code") == "crashed":
        return Verdict.FALSE_ALERT, "; ".join(f"{one['kind']} at {one['line']!r}" for one in result.get("alerts", []))
    if result["status"] != "ok":
        return Verdict.DOUBTED, f"{result['code']}: {result['message']}"
    if "uncertain" in result:
        return Verdict.DOUBTED, result["uncertain"]
    if result["state"] != "prompt":
        return Verdict.WRONG, f"the state is {result['state']}"
    if shown(result["output"]) != shown(printed) or "logs" in result:
        return Verdict.WRONG, "some of it is in logs" if "logs" in result else "the output differs"
    if result.get("exit_code", 0) != 0:
        return Verdict.WRONG, f"the exit code is {result['exit_code']}"
    if is_marked and "exit_code" not in result:
        return Verdict.DOUBTED, "there is no exit code"
    return Verdict.EXACT, ""
