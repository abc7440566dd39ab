import type { Terminal } from "@xterm/xterm";
import { byId, setText } from "../dom.ts";
import { formatInstant, formatSpan } from "../format.ts";
import type { LineTimes } from "./line-times.ts";
import type { TerminalSettings } from "./settings.ts";

/** Each with the space after it. */
const TIME_COLUMNS = 13;
const PAUSE_COLUMNS = 10;

export function gutterColumns({ habits }: TerminalSettings): number {
  return (habits.timestamps ? TIME_COLUMNS : 0) + (habits.pauses ? PAUSE_COLUMNS : 0);
}

/** The times beside the terminal. They are no part of its text, so they are neither copied nor searched. */
export function mountGutter(terminal: Terminal, times: LineTimes, settings: TerminalSettings): void {
  const gutter = byId("gutter");

  function stampOf(row: number): string {
    const [time, before] = [times.of(row), times.ofLineBefore(row)];
    if (time === undefined) return "";
    const pause = before === undefined ? "" : `+${formatSpan(time - before)}`;
    const { timestamps, pauses } = settings.habits;
    return [timestamps && formatInstant(time), pauses && pause.padStart(PAUSE_COLUMNS - 1)]
      .filter(Boolean)
      .join(" ");
  }

  function draw(): void {
    gutter.hidden = gutterColumns(settings) === 0;
    if (gutter.hidden) return;
    const top = terminal.buffer.active.viewportY;
    setText(gutter, Array.from({ length: terminal.rows }, (_, row) => stampOf(top + row)).join("\n"));
    gutter.style.width = `${gutterColumns(settings)}ch`;
    gutter.style.fontSize = `${terminal.options.fontSize}px`;
    gutter.style.lineHeight = document.querySelector<HTMLElement>(".xterm-rows > div")?.style.height ?? "";
  }

  terminal.onRender(draw);
  settings.onChange(draw);
  draw();
}

/** Says in the status bar how much time lies between the first and the last line of a selection. */
export function mountSelectionSpan(terminal: Terminal, times: LineTimes): void {
  terminal.onSelectionChange(() => {
    const { start, end } = terminal.getSelectionPosition() ?? {};
    const [first, last] = start && end ? [start.y, end.x === 0 ? end.y - 1 : end.y] : [0, 0];
    const [from, to] = [times.ofLineWith(first), times.ofLineWith(last)];
    const isKnown = last > first && from !== undefined && to !== undefined;
    setText(byId("status-span"), isKnown ? `Δ ${formatSpan(to - from)}` : "");
  });
}
