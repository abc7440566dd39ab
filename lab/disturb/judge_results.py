"""The second law. Each judge is given a result that claims to be sure, and compares it with the facts."""

import re
from dataclasses import dataclass

from disturb.commands import CODE_QUERIES, TAG
from disturb.controller import answer_to
from disturb.facts import Damage, Enter, Facts, Noise, Prompt
from disturb.judge_damage import damaged_lines, differs_only_in
from disturb.laws import RIGHT, UNCOMPARED, Call, Verdict, shorten
from disturb.screen import legible, render, trimmed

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
    has_interrupt: bool
    # The numbers of the lines of `output` that the cable has damaged.
    damaged: set[int]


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
    began = next((began for began in facts.starts if enter.at <= began <= prompt.at), None)
    is_broken |= began is not None and b"\n" not in facts.printed[enter.at : began]
    if is_broken and at == enter.at:
        printed = b"\n"
    start, borderline = at, [noise for noise in noises if noise.at < at]
    # What is no part of `printed`.
    left_out = []
    for noise in noises[len(borderline) :]:
        printed, at = printed + facts.printed[at : noise.at], noise.at + len(noise.data)
        if b"\n" not in printed or noise.source == "daemon" and PROMPT_BEGUN.search(printed):
            borderline.append(noise)
            left_out.append(noise)
        elif noise.source == "kernel":
            kernel_lines.append(text_of(noise))
            left_out.append(noise)
        else:
            printed += noise.data
    printed += facts.printed[at : prompt.at]
    keys = bytes(
        key
        for key, at in zip(facts.received[enter.keys :], facts.keys_at[enter.keys :], strict=False)
        if at <= prompt.at
    )
    damaged: set[int] = set()
    for damage in facts.damages:
        if not damage.is_to_device and start <= damage.at < prompt.at:
            # Counted from the end, which `printed` has in common with all that the device printed.
            noises_behind = [noise for noise in left_out if noise.at + len(noise.data) > damage.at]
            first = min([damage.at, *(noise.at for noise in noises_behind)])
            place = len(printed) - (prompt.at - first) + sum(len(noise.data) for noise in noises_behind)
            if any(is_in(damage, noise) for noise in left_out):
                # A message that is no longer known for one stays where it was printed.
                damaged.add(max(0, printed.count(b"\n", 0, place) - 1))
            else:
                damaged |= damaged_lines(printed, place)
    return Span(
        output=render(printed.partition(b"\n")[2]),
        exit_code=prompt.exit_code,
        kernel_lines=kernel_lines,
        borderline=[text_of(noise) for noise in borderline if noise.source == "daemon"],
        has_keys=bool(keys),
        has_daemon_lines=any(noise.source == "daemon" for noise in noises),
        has_interrupt=b"\x03" in keys,
        damaged=damaged,
    )


def judge_shell(call: Call, facts: Facts, lines_run: list[str], is_marked: bool, secrets: list[str]) -> Verdict:
    command, result = call.command, call.result
    spans = []
    for line in command.text.split("\n"):
        enter = next((enter for enter in reversed(call.enters) if line in enter.text), None)
        # Another key may do the same: for fish, a space that has lost its bit is still a space.
        if enter is None and call.damages and call.enters and line in map(str.strip, lines_run):
            enter = next((enter for enter in reversed(call.enters) if TAG.search(enter.text)), None)
        if enter is None:
            is_unseen = not is_marked and is_silently_interrupted(call, facts)
            return UNCOMPARED if is_unseen else Verdict("the line was never entered")
        if call.is_left_running and result["state"] == "running" and "exit_code" not in result:
            return UNCOMPARED
        # With no echo to wait for, an answer can overtake what a slow cable still holds.
        asked_at = max((prompt.at for prompt in facts.prompts if prompt.at < enter.at), default=0)
        span = span_after(enter, facts, since=asked_at if command.kind == "answer" else enter.last_key_at)
        restart = next((restart for restart in facts.restarts if restart.at >= enter.at), None)
        if restart and not any(enter.at <= prompt.at <= restart.at for prompt in facts.prompts):
            return judge_restart(call, restart.is_crash)
        may_go_on = command.kind in ("asks", "replaces", "draws")
        if may_go_on and result["state"] != "prompt" and "exit_code" not in result:
            return UNCOMPARED
        if span is None:
            return Verdict("the command had not ended")
        # After a Ctrl+C that crossed its prompt, fish runs a line without the hook that logs it. It still sets its title.
        has_printed = bool(command.prints) and span.output.strip() == str(command.prints).strip()
        has_printed |= len(line) <= TITLE_LENGTH and f"\x1b]0;{line} ~".encode() in facts.printed[enter.at :]
        # A Ctrl+C just behind the Enter makes the terminal drop the line.
        if (
            command.kind not in ("answer", "replaces")
            and not (span.has_interrupt and span.exit_code == 130)
            and not has_printed
            and line not in map(str.strip, lines_run)
        ):
            return Verdict("the line did not run")
        spans.append(span)
    if command.kind == "replaces":
        return UNCOMPARED
    verdicts = [judge_output(call, spans, secrets), judge_logs(call, spans, facts)]
    verdicts.append(judge_exit_code(call, spans, facts, is_marked))
    return next((one for one in verdicts if one.fault), UNCOMPARED if UNCOMPARED in verdicts else RIGHT)


def is_silently_interrupted(call: Call, facts: Facts) -> bool:
    """zsh answers a Ctrl+C in place of the Enter just as it answers a line that prints nothing."""
    for damage in call.damages:
        if damage.is_to_device and (damage.byte, damage.became) == (b"\r", b"\x03") and damage.at < len(facts.keys_at):
            is_empty = not call.result.get("output") and call.result.get("exit_code", 130) == 130
            return is_empty and b"^C" not in facts.printed[facts.keys_at[damage.at] :]
    return False


def judge_restart(call: Call, is_crash: bool) -> Verdict:
    if is_crash:
        return Verdict("the device crashed before the command had ended")
    if "exit_code" in call.result:
        return Verdict("the device restarted before the command had ended, so it has no exit code")
    if not call.result.get("alerts"):
        return Verdict("the device restarted before the command had ended, and no alert says so")
    return UNCOMPARED


def judge_output(call: Call, spans: list[Span], secrets: list[str]) -> Verdict:
    if call.command.kind == "draws":
        return UNCOMPARED
    output = call.result.get("output", "")
    has_daemon_lines = any(span.has_daemon_lines for span in spans)
    # It may leave out the echo of keys that were not meant for the command.
    if output == call.command.prints and not has_daemon_lines:
        return RIGHT
    # An Enter that the cable doubled is echoed too, and so is a key like anyone else's.
    if call.command.prints is not None and not (call.damages or has_daemon_lines or any(s.has_keys for s in spans)):
        truth = call.command.prints
    else:
        truth = trimmed(REPLY_ECHO.sub("", "\n".join(filter(None, (trimmed(span.output) for span in spans)))))
        for span in spans:
            for line in span.borderline:
                output = output.replace(line, "", 1)
        output = trimmed(output)
    # The terminal's echo of an interrupt may be kept or left out.
    if any(span.has_interrupt for span in spans):
        truth, output = trimmed(truth.replace("^C", "")), trimmed(output.replace("^C", ""))
    # An echoed secret may be masked or left out.
    pattern = re.escape(truth)
    for secret in secrets:
        pattern = pattern.replace(re.escape(f"{secret}\n"), r"(\*+\n)?")
    if output == truth or re.fullmatch(pattern, output):
        return RIGHT
    lines: list[str] = []
    damaged: set[int] = set()
    for span in spans:
        damaged |= {len(lines) + number for number in span.damaged}
        lines += span.output.split("\n")
    if differs_only_in(damaged, lines, output):
        return UNCOMPARED
    return Verdict(f"the device printed {shorten(truth)}")


def judge_logs(call: Call, spans: list[Span], facts: Facts) -> Verdict:
    logs, lines = str(call.result.get("logs", "")), [line for span in spans for line in span.kernel_lines]
    lost = [number for number, line in enumerate(lines) if line not in logs]
    if not lost:
        return RIGHT
    # A flood of them is cut to the result's budget, in one place.
    if len(logs) >= 500 and lost[-1] - lost[0] < len(lost):
        return UNCOMPARED
    hit = [text_of(noise) for noise in facts.noises if any(is_in(damage, noise) for damage in call.damages)]
    unexcused = [lines[number] for number in lost if lines[number] not in hit]
    return Verdict(f"`logs` lacks {unexcused[0]!r}") if unexcused else UNCOMPARED


def is_in(damage: Damage, noise: Noise) -> bool:
    return not damage.is_to_device and 0 <= damage.at - noise.at < len(noise.data)


def is_answer_damaged(call: Call, facts: Facts) -> bool:
    """Unlike the mark, the digits that answer `echo $?` carry no check."""
    queries = [span_after(enter, facts, enter.at) for enter in call.enters if enter.text in CODE_QUERIES]
    return any(query and query.damaged for query in queries) and any(one.byte.isdigit() for one in call.damages)


def judge_exit_code(call: Call, spans: list[Span], facts: Facts, is_marked: bool) -> Verdict:
    result, truth = call.result, call.command.exit_code
    if truth is None or spans[-1].has_keys:
        truth = spans[-1].exit_code
    if "exit_code" not in result:
        if not is_marked:
            return RIGHT
        is_explained = re.search("exit.code|mark", result.get("warning", ""))
        return UNCOMPARED if is_explained else Verdict(f"the exit code, {truth}, is missing, and no warning says so")
    if result["exit_code"] != truth:
        return UNCOMPARED if is_answer_damaged(call, facts) else Verdict(f"the exit code was {truth}")
    failed = [number for number, span in enumerate(spans, 1) if span.exit_code]
    if is_marked and len(spans) > 1 and result.get("failed_lines", []) != failed:
        return Verdict(f"the lines that failed were {failed}")
    return RIGHT


def judge_controller(call: Call, facts: Facts, lines_run: list[str]) -> Verdict:
    if call.is_left_running and call.result["state"] == "running":
        return UNCOMPARED
    # With no echo a damaged line can't be seen, and its own answer is the right one.
    changed = [enter for one in call.damages if one.is_to_device for enter in facts.enters_from(one)[:1]]
    lines = call.command.text.split("\n")
    for number, enter in enumerate(call.enters[-len(lines) :]):
        if enter in changed and lines[number] not in lines_run:
            lines[number] = next((line for line in lines_run if legible(line) == legible(enter.text)), lines[number])
    if any(line not in lines_run for line in lines):
        return Verdict("the line did not run")
    output = call.result.get("output", "")
    # With no echo, nothing tells a message that came just before the line from one just after.
    for noise in facts.noises:
        output = output.replace(f"{text_of(noise)}\n", "", 1).lstrip("\n")
    truth = [part for line in lines for part in answer_to(line)]
    if output == "\n".join(truth):
        return RIGHT if "\n".join(lines) == call.command.text else UNCOMPARED
    for damage in call.damages:
        if not damage.is_to_device:
            line = facts.printed[facts.printed.rfind(b"\n", 0, damage.at) + 1 :].splitlines()[0].decode()
            # A damaged message stands before the answer.
            known = truth if line in truth else [line, *truth]
            if differs_only_in({known.index(line)}, known, output):
                return UNCOMPARED
    return Verdict(f"the device answered {truth}")
