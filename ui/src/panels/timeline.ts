import { byId, element } from "../dom.ts";
import { formatDuration, timeOfDay } from "../format.ts";
import type { Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import type { Activity } from "../protocol.ts";
import { visible } from "../visible-text.ts";
import { forPerson } from "../wording.ts";
import { outcomeOf } from "./outcome.ts";
import { stickToEnd } from "./tail.ts";

const MOST_ENTRIES = 500;

/** What agents did on the current port, and what happened to the device. */
export function mountTimeline(hub: Hub, ports: Ports, onPick: (entry: Activity) => void): void {
  const list = byId("timeline");
  const grown = stickToEnd(list);
  const rows = new Map<string, { row: HTMLButtonElement; entry: Activity }>();

  function addRow(id: string): HTMLButtonElement {
    const row = element("button", "entry");
    // One stop for the Tab key; the arrow keys move within the list.
    row.tabIndex = -1;
    row.addEventListener("click", () => {
      const latest = rows.get(id);
      if (latest) onPick(latest.entry);
    });
    list.append(row);
    return row;
  }

  ports.onSwitch(() => {
    rows.clear();
    list.replaceChildren();
  });

  hub.on("activity", ({ port, entries }, drawn) => {
    drawn();
    if (port !== ports.shown?.port) return;
    for (const entry of entries) {
      const row = rows.get(entry.id)?.row ?? addRow(entry.id);
      rows.set(entry.id, { row, entry });
      fill(row, entry);
    }
    for (const [id, { row }] of rows) {
      if (rows.size <= MOST_ENTRIES) break;
      row.remove();
      rows.delete(id);
    }
    grown();
  });

  list.addEventListener("keydown", (event) => {
    if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
    event.preventDefault();
    const from = document.activeElement;
    const neighbour = event.key === "ArrowUp" ? from?.previousElementSibling : from?.nextElementSibling;
    const next = from === list ? list.lastElementChild : neighbour;
    if (next instanceof HTMLElement) next.focus();
  });
}

function fill(row: HTMLElement, entry: Activity): void {
  const { kind, time, author, text, ending, backtrace = [], warning } = entry;
  const { tone, words } = outcomeOf(entry);
  const facts = [timeOfDay(time), author, kind !== "command" && kind].filter(Boolean).join(" · ");
  row.dataset.tone = tone;
  row.dataset.kind = kind;
  row.title = visible(`${time}\n${text}`);
  row.replaceChildren(
    element("i", "dot"),
    element("span", "text", visible(text).replaceAll("\n", " ⏎ ")),
    element("span", "outcome", words),
    element("span", "facts", visible(facts)),
    element("span", "duration", ending && kind !== "request" ? formatDuration(ending.duration_ms) : ""),
    ...backtrace.map((place) => element("span", "backtrace", visible(place))),
  );
  if (warning) row.append(element("span", "warning", visible(forPerson(warning))));
}
