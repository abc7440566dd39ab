import type { Terminal } from "@xterm/xterm";
import { clamp } from "../clamp.ts";
import { byId, setText } from "../dom.ts";
import type { Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { recall, remember } from "../preferences.ts";
import { succeeded } from "../toast.ts";
import { gutterColumns } from "./gutter.ts";
import type { TerminalSettings } from "./settings.ts";
import { stretcher } from "./stretch.ts";

/** The sizes that the page picks from. Where the last is too large, the terminal scrolls. */
const AUTOMATIC_SIZES = [16, 15, 14, 13, 12.5, 12, 11.5, 11];
const READABLE_SIZE = 11;
const COMFORTABLE_SIZE = 14;
const CHOSEN_SIZES = { min: 8, max: 32 };

/** The padding of #terminal, with room for both scroll bars. */
const MARGIN = { width: 24, height: 24 };
/** The hub's limits. */
const COLUMNS = { min: 20, max: 500 };
const ROWS = { min: 5, max: 200 };

/** The columns belong to the port, so the font and the layout adapt to them. The rows follow the window. */
export function mountSizing(hub: Hub, ports: Ports, terminal: Terminal, settings: TerminalSettings): void {
  const workspace = byId("workspace");
  const scroller = byId("scroller");
  const ruler = document.createElement("canvas").getContext("2d");
  const stretchTo = stretcher(hub, ports);
  let leastRows = 0;
  let chosenSize = Number(recall("font-size")) || undefined;

  /** A cell in CSS pixels, rounded as xterm.js rounds it. */
  function cell(size: number): { width: number; height: number } {
    if (!ruler) return { width: size * 0.6, height: size * 1.3 };
    ruler.font = `${size}px ${terminal.options.fontFamily}`;
    const { width, fontBoundingBoxAscent, fontBoundingBoxDescent } = ruler.measureText("W");
    const glyph = Math.ceil((fontBoundingBoxAscent + fontBoundingBoxDescent) * devicePixelRatio);
    return { width, height: Math.floor(glyph * (terminal.options.lineHeight ?? 1)) / devicePixelRatio };
  }

  /** A banner comes and goes, and must not change the terminal's size each time. */
  function tallest(): number {
    const alone = byId("room").offsetHeight - byId("line-form").offsetHeight;
    return workspace.classList.contains("solo") ? alone : scroller.offsetHeight;
  }

  function capacity(size: number, room = scroller.offsetWidth): { cols: number; rows: number } {
    const { width, height } = cell(size);
    return {
      cols: clamp(
        Math.floor((room - MARGIN.width) / width) - gutterColumns(settings),
        COLUMNS.min,
        COLUMNS.max,
      ),
      rows: clamp(Math.floor((tallest() - MARGIN.height) / height), ROWS.min, ROWS.max),
    };
  }

  function fits(size: number): boolean {
    const { cols, rows } = capacity(size);
    return cols >= terminal.cols && rows >= (hub.readOnly ? terminal.rows : leastRows);
  }

  function arrange(): void {
    if (scroller.offsetWidth === 0) return;
    // The timeline stands beside a terminal that leaves room for it, and under one that does not.
    const beside = workspace.offsetWidth - byId("activity").offsetWidth;
    workspace.classList.toggle("wide", capacity(chosenSize ?? COMFORTABLE_SIZE, beside).cols < terminal.cols);
    const size = chosenSize ?? AUTOMATIC_SIZES.find(fits) ?? READABLE_SIZE;
    terminal.options.fontSize = size;
    stretchTo(Math.max(capacity(size).rows, Math.min(leastRows, terminal.rows)));
    setText(byId("font-auto"), chosenSize ? `${chosenSize} px` : "Auto");
    setText(byId("status-size"), `${terminal.cols}×${terminal.rows}`);
    requestAnimationFrame(() => revealCursor("row"));
  }

  /** Output moves the view only up and down: sideways it would shake with every long line. */
  function revealCursor(what: "row" | "cell"): void {
    const { width, height } = cell(terminal.options.fontSize ?? READABLE_SIZE);
    const { cursorX, cursorY } = terminal.buffer.active;
    const top = cursorY * height;
    scroller.scrollTop = clamp(scroller.scrollTop, top + height + MARGIN.height - scroller.clientHeight, top);
    if (what === "row") return;
    const left = (gutterColumns(settings) + cursorX) * width;
    const inFirstView = left + MARGIN.width < scroller.clientWidth;
    scroller.scrollLeft = inFirstView ? 0 : left + 4 * MARGIN.width - scroller.clientWidth;
  }

  function choose(size: number | undefined): void {
    chosenSize = size && clamp(size, CHOSEN_SIZES.min, CHOSEN_SIZES.max);
    remember("font-size", String(chosenSize ?? "auto"));
    arrange();
  }

  const shownSize = () => terminal.options.fontSize ?? COMFORTABLE_SIZE;
  byId("font-smaller").addEventListener("click", () => choose(Math.ceil(shownSize()) - 1));
  byId("font-larger").addEventListener("click", () => choose(Math.floor(shownSize()) + 1));
  byId("font-auto").addEventListener("click", () => choose(undefined));
  byId("fit").addEventListener("click", async () => {
    const port = ports.current?.port;
    const size = capacity(chosenSize ?? COMFORTABLE_SIZE);
    if (port) succeeded(await hub.call("fit", { port, ...size }));
  });

  let typed = false;
  terminal.onKey(() => (typed = true));
  terminal.onCursorMove(() => {
    revealCursor(typed ? "cell" : "row");
    typed = false;
  });
  terminal.onResize(arrange);
  ports.onSwitch(arrange);
  ports.onChange(() => {
    if (!ports.current || ports.current.least_rows === leastRows) return;
    leastRows = ports.current.least_rows;
    arrange();
  });
  settings.onChange(arrange);
  // In the next frame, since `arrange` may itself change the size of what is observed.
  const observer = new ResizeObserver(() => requestAnimationFrame(arrange));
  for (const part of [scroller, byId("activity")]) observer.observe(part);
}
