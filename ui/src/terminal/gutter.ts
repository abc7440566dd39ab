import type { Terminal } from "@xterm/xterm";
import { byId, setText } from "../dom.ts";
import { formatInstant } from "../format.ts";
import type { LineTimes } from "./line-times.ts";
import type { TerminalSettings } from "./settings.ts";

/** A time and the space after it. */
export const GUTTER_COLUMNS = 13;

/** The timestamps beside the terminal. They are no part of its text, so they are neither copied nor searched. */
export function mountGutter(terminal: Terminal, times: LineTimes, settings: TerminalSettings): void {
  const gutter = byId("gutter");
  gutter.style.width = `${GUTTER_COLUMNS}ch`;

  function draw(): void {
    gutter.hidden = !settings.habits.timestamps;
    if (gutter.hidden) return;
    const top = terminal.buffer.active.viewportY;
    const stamps = Array.from({ length: terminal.rows }, (_, row) => times.of(top + row));
    setText(gutter, stamps.map((time) => (time === undefined ? "" : formatInstant(time))).join("\n"));
    gutter.style.fontSize = `${terminal.options.fontSize}px`;
    gutter.style.lineHeight = document.querySelector<HTMLElement>(".xterm-rows > div")?.style.height ?? "";
  }

  terminal.onRender(draw);
  settings.onChange(draw);
  draw();
}
