"""The second law. Each judge is given a result that claims to be sure, and returns what is wrong with it."""

import re
from dataclasses import dataclass

from disturb.commands import TAG
from disturb.controller import answer_to
from disturb.facts import Enter, Facts, Noise, Prompt
from disturb.laws import Call, shorten
from disturb.screen import render, trimmed

# How a terminal driver echoes uartist's answer to a query. It is no output of the command.
REPLY_ECHO = re.compile(r"\^\[\[[0-9;?]*[Rcnt]")

# An editor's announcement, or the sign for a missing newline. The command's output is over by then.
PROMPT_BEGUN = re.compile(rb"(\x1b\[\?2004h| {30}\r)[^\n]*\Z")

# How much of a running line fish shows in the terminal's title.
TITLE_LENGTH = 20


@dataclass(frozen=True)
class Span:
    """What the device did between a line's echo and the next prompt."""

    output: str
    exit_code: int
    kernel_lines: list[str]
    # A daemon's lines between the last key and the echo of Enter, or as the prompt begins. They belong to the output or not.
    borderline: list[str]
    has_keys: bool
    has_daemon_lines: bool


def text_of(noise: Noise) -> str:
    return render(noise.data).strip()


def end_of_repainting(enter: Enter, prompt: Prompt, facts: Facts) -> int:
    """After Enter fish may paint the line again, over several rows. Only its last line ending ends the echo."""
    start = next((at for at in facts.starts if enter.at <= at <= prompt.at), enter.at)
    for at in reversed(range(enter.at, start)):
        if facts.printed[at] == ord("\n") and not any(0 <= at - noise.at < len(noise.data) for noise in facts.noises):
            return at
    return enter.at


def span_after(enter: Enter, facts: Facts, since: int) -> Span | None:
    """None while no prompt has followed."""
    prompt = next((prompt for prompt in facts.prompts if prompt.at >= enter.at), None)
    if prompt is None:
        return None
    noises = [noise for noise in facts.noises if since <= noise.at < prompt.at]
    kernel_lines, printed, at = [], b"", end_of_repainting(enter, prompt, facts)
    # BusyBox breaks a line that reaches the margin, and then adds no break for Enter.
    is_broken = facts.printed.endswith(b"\r\r\n", 0, enter.at) and not facts.printed.startswith((b"\r", b"\n"), at)
    # Nor does fish, when the line fills its last row.
    start = next((start for start in facts.starts if enter.at <= start <= prompt.at), None)
    is_broken |= start is not None and b"\n" not in facts.printed[enter.at : start]
    if is_broken and at == enter.at:
        printed = b"\n"
    borderline = [noise for noise in noises if noise.at < at]
    for noise in noises[len(borderline) :]:
        printed, at = printed + facts.printed[at : noise.at], noise.at + len(noise.data)
        if b"\n" not in printed or noise.source == "daemon" and PROMPT_BEGUN.search(printed):
            borderline.append(noise)
        elif noise.source == "kernel":
            kernel_lines.append(text_of(noise))
        else:
            printed += noise.data
    printed += facts.printed[at : prompt.at]
    later_keys = facts.keys_at[enter.keys :]
    return Span(
        output=render(printed.partition(b"\n")[2]),
        exit_code=prompt.exit_code,
        kernel_lines=kernel_lines,
        borderline=[text_of(noise) for noise in borderline if noise.source == "daemon"],
        has_keys=any(at <= prompt.at for at in later_keys[:1]),
        has_daemon_lines=any(noise.source == "daemon" for noise in noises),
    )


def judge_shell(call: Call, facts: Facts, lines_run: list[str], is_marked: bool, secrets: list[str]) -> str | None:
    command, result = call.command, call.result
    spans = []
    for line in command.text.split("\n"):
        enter = next((enter for enter in reversed(call.enters) if line in enter.text), None)
        # Another key may do the same: for fish, a space that has lost its bit is still a space.
        if enter is None and call.damages and call.enters and line in map(str.strip, lines_run):
            enter = next((enter for enter in reversed(call.enters) if TAG.search(enter.text)), None)
        if enter is None:
            return "the line was never entered"
        if call.is_left_running and result["state"] == "running" and "exit_code" not in result:
            return None
        # With no echo to wait for, an answer can overtake what a slow cable still holds.
        asked_at = max((prompt.at for prompt in facts.prompts if prompt.at < enter.at), default=0)
        span = span_after(enter, facts, since=asked_at if command.kind == "answer" else enter.last_key_at)
        restart = next((restart for restart in facts.restarts if restart.at >= enter.at), None)
        if restart and not any(enter.at <= prompt.at <= restart.at for prompt in facts.prompts):
            return judge_restart(call, restart.is_crash)
        may_go_on = command.kind in ("asks", "replaces", "draws")
        if may_go_on and result["state"] != "prompt" and "exit_code" not in result:
            return None
        if span is None:
            return "the command had not ended"
        # After a Ctrl+C that crossed its prompt, fish runs a line without the hook that logs it. It still sets its title.
        has_printed = bool(command.prints) and span.output.strip() == str(command.prints).strip()
        has_printed |= len(line) <= TITLE_LENGTH and f"\x1b]0;{line} ~".encode() in facts.printed[enter.at :]
        # A Ctrl+C just behind the Enter makes the terminal drop the line.
        if (
            command.kind not in ("answer", "replaces")
            and span.exit_code != 130
            and not has_printed
            and line not in map(str.strip, lines_run)
        ):
            return "the line did not run"
        spans.append(span)
    if command.kind == "replaces":
        return None
    if any(not damage.is_to_device for damage in call.damages):
        return None
    return judge_output(call, spans, secrets) or judge_exit_code(call, spans, is_marked)


def judge_restart(call: Call, is_crash: bool) -> str | None:
    if is_crash:
        return "the device crashed before the command had ended"
    if "exit_code" in call.result:
        return "the device restarted before the command had ended, so it has no exit code"
    if not call.result.get("alerts"):
        return "the device restarted before the command had ended, and no alert says so"
    return None


def judge_output(call: Call, spans: list[Span], secrets: list[str]) -> str | None:
    if call.command.kind == "draws":
        return None
    output = call.result.get("output", "")
    # An Enter that the cable doubled is echoed too, and so is a key like anyone else's.
    is_undisturbed = not call.damages and not any(span.has_keys or span.has_daemon_lines for span in spans)
    if call.command.prints is not None and is_undisturbed:
        truth = call.command.prints
    elif output == call.command.prints and not any(span.has_daemon_lines for span in spans):
        # The command's whole output, without the echo of keys that were not meant for it.
        return None
    else:
        truth = trimmed("\n".join(filter(None, (trimmed(span.output) for span in spans))))
        for span in spans:
            for line in span.borderline:
                output = output.replace(line, "", 1)
        # The terminal's echo of an interrupt may be kept or left out.
        truth, output = trimmed(truth.replace("^C", "")), trimmed(output.replace("^C", ""))
        truth = trimmed(REPLY_ECHO.sub("", truth))
    # An echoed secret may be masked or left out.
    pattern = re.escape(truth)
    for secret in secrets:
        pattern = pattern.replace(re.escape(f"{secret}\n"), r"(\*+\n)?")
    if output != truth and not re.fullmatch(pattern, output):
        return f"the device printed {shorten(truth)}"
    logs = str(call.result.get("logs", ""))
    lost = [line for span in spans for line in span.kernel_lines if line not in logs]
    # A flood of them is cut to the result's budget.
    if lost and len(logs) < 500:
        return f"`logs` lacks {lost[0]!r}"
    return None


def judge_exit_code(call: Call, spans: list[Span], is_marked: bool) -> str | None:
    result, truth = call.result, call.command.exit_code
    if truth is None or spans[-1].has_keys:
        truth = spans[-1].exit_code
    if "exit_code" not in result:
        return f"the exit code, {truth}, is missing with no warning" if is_marked and "warning" not in result else None
    if result["exit_code"] != truth:
        return f"the exit code was {truth}"
    failed = [number for number, span in enumerate(spans, 1) if span.exit_code]
    if is_marked and len(spans) > 1 and result.get("failed_lines", []) != failed:
        return f"the lines that failed were {failed}"
    return None


def judge_controller(call: Call, facts: Facts, lines_run: list[str]) -> str | None:
    if call.damages or call.is_left_running and call.result["state"] == "running":
        return None
    lines = call.command.text.split("\n")
    if any(line not in lines_run for line in lines):
        return "the line did not run"
    output = call.result.get("output", "")
    # With no echo, nothing tells a message that came just before the line from one just after.
    for noise in facts.noises:
        output = output.replace(f"{text_of(noise)}\n", "", 1).lstrip("\n")
    truth = "\n".join(part for line in lines for part in answer_to(line))
    if output != truth:
        return f"the device answered {truth!r}"
    return None
