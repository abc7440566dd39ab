import { element } from "../dom.ts";
import { dayOf, timeOfDay } from "../format.ts";
import type { Answer } from "../hub.ts";
import { visibleColumns } from "../visible-text.ts";

export type LogEntry = Answer<"log_page">["entries"][number];

const MOST_ROWS = 3000;

/** A bounded stretch of the log as rows on the page, with the places where it continues. */
export class LogRows {
  /** The `before` for earlier lines; undefined at the start of the log. */
  older: string | undefined;
  /** The `after` for later lines; undefined until something is loaded. */
  newer: string | undefined;
  #rows: { entry: LogEntry; row: HTMLElement }[] = [];
  /** The first row of each day. */
  #headings: HTMLElement[] = [];
  readonly #container: HTMLElement;

  constructor(container: HTMLElement) {
    this.#container = container;
  }

  get isEmpty(): boolean {
    return this.#rows.length === 0;
  }

  clear(): void {
    this.#rows = [];
    this.#headings = [];
    this.older = this.newer = undefined;
    this.#container.replaceChildren();
  }

  append(entries: LogEntry[], newer: string): void {
    const last = this.#rows.at(-1)?.entry;
    const added = entries.filter((entry) => !last || isBefore(last, entry)).map(render);
    this.#container.append(...added.map(({ row }) => row));
    this.#rows.push(...added);
    this.newer = newer;
    const dropped = this.#rows.splice(0, Math.max(0, this.#rows.length - MOST_ROWS));
    for (const { row } of dropped) row.remove();
    if (dropped.length > 0) this.older = this.#rows[0]?.entry.at;
    this.#headDays();
    this.#markGaps();
  }

  prepend(entries: LogEntry[], older: string | undefined): void {
    const first = this.#rows[0]?.entry;
    const added = entries.filter((entry) => !first || isBefore(entry, first)).map(render);
    this.#container.prepend(...added.map(({ row }) => row));
    this.#rows.unshift(...added);
    this.older = older;
    const dropped = this.#rows.splice(MOST_ROWS);
    for (const { row } of dropped) row.remove();
    this.newer = dropped[0]?.entry.at ?? this.newer;
    this.#headDays();
    this.#markGaps();
  }

  rowOf(entry: LogEntry | undefined): HTMLElement | undefined {
    return this.#rows.find((shown) => shown.entry === entry)?.row;
  }

  entryHolding(node: Node): LogEntry | undefined {
    return this.#rows.find(({ row }) => row.contains(node))?.entry;
  }

  /** The first row that reaches below this distance from the list's top. */
  rowAt(offset: number): HTMLElement | undefined {
    return this.#rows.find(({ row }) => row.offsetTop + row.offsetHeight > offset)?.row;
  }

  /** The day of the line at this distance from the list's top. */
  dayAt(offset: number): string | undefined {
    const heading = this.#headings.findLast((row) => row.offsetTop <= offset) ?? this.#headings[0];
    return heading?.dataset.day;
  }

  /** The row at one end, which a change at the other end leaves in place. */
  edge(end: "first" | "last"): HTMLElement | undefined {
    return this.#rows.at(end === "first" ? 0 : -1)?.row;
  }

  #markGaps(): void {
    for (const [index, { entry, row }] of this.#rows.entries()) {
      if (entry.previous)
        row.classList.toggle("follows-gap", entry.previous !== this.#rows[index - 1]?.entry.at);
    }
  }

  /** The style sheet draws a row's `data-day` above it. */
  #headDays(): void {
    for (const row of this.#headings.splice(0)) delete row.dataset.day;
    let previous = "";
    for (const { entry, row } of this.#rows) {
      if (previous !== "" && entry.time.startsWith(previous)) continue;
      previous = dayOf(entry.time);
      row.dataset.day = previous;
      this.#headings.push(row);
    }
  }
}

function render(entry: LogEntry): { entry: LogEntry; row: HTMLElement } {
  const time = element("time", "", timeOfDay(entry.time));
  time.title = entry.time;
  const row = element("div", "line", time, element("span", "", visibleColumns(entry.text)));
  row.classList.toggle("event", entry.event);
  row.classList.toggle("context", entry.is_context === true);
  return { entry, row };
}

/** Pages overlap where the context of their hits does. A place is a day and an offset, such as "20270104:950". */
function isBefore(one: LogEntry, other: LogEntry): boolean {
  return one.at.localeCompare(other.at, "en", { numeric: true }) < 0;
}
