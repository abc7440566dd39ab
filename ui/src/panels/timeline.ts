import { byId, element } from "../dom.ts";
import { formatDuration, timeOfDay } from "../format.ts";
import type { Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import type { Activity } from "../protocol.ts";
import { stickToEnd } from "./tail.ts";

const MOST_ENTRIES = 500;
const TAKES_TIME = new Set<Activity["kind"]>(["command", "wait", "transfer", "control"]);

/** What agents did on the current port, and what happened to the device. */
export function mountTimeline(hub: Hub, ports: Ports, onPick: (entry: Activity) => void): void {
  const list = byId("timeline");
  const grown = stickToEnd(list);
  const rows = new Map<number, HTMLButtonElement>();

  function addRow(entry: Activity): HTMLButtonElement {
    const row = element("button", "entry");
    row.title = `${entry.time}\n${entry.text}`;
    // One stop for the Tab key; the arrow keys move within the list.
    row.tabIndex = -1;
    row.addEventListener("click", () => onPick(entry));
    rows.set(entry.id, row);
    list.append(row);
    return row;
  }

  ports.onSwitch(() => {
    rows.clear();
    list.replaceChildren();
  });

  hub.on("activity", ({ port, entries }, drawn) => {
    drawn();
    if (port !== ports.current?.port) return;
    for (const entry of entries) fill(rows.get(entry.id) ?? addRow(entry), entry);
    for (const [id, row] of rows) {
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
  const { kind, time, author, text, duration_ms, exit_code, error } = entry;
  const underWay = TAKES_TIME.has(kind) && duration_ms === undefined;
  const failed = error !== undefined || Boolean(exit_code) || ["crash", "fault", "unplug"].includes(kind);
  row.dataset.tone = underWay ? "live" : failed ? "bad" : TAKES_TIME.has(kind) ? "good" : "warn";

  const outcome = error?.replaceAll("_", " ") ?? (exit_code === undefined ? "" : `exit ${exit_code}`);
  const facts = [timeOfDay(time), author, kind !== "command" && kind].filter(Boolean).join(" · ");
  const duration = duration_ms === undefined ? "" : formatDuration(duration_ms);
  row.replaceChildren(
    element("i", "dot"),
    element("span", "text", text),
    element("span", "outcome", underWay ? (kind === "wait" ? "waiting" : "running") : outcome),
    element("span", "facts", facts),
    element("span", "duration", duration),
  );
}
