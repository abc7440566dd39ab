import type { Alarms } from "./alarms/alarms.ts";
import { headlineOf } from "./alarms/reports.ts";
import type { Request, Requests } from "./approvals/requests.ts";
import { portLabel } from "./format.ts";
import type { Ports } from "./ports.ts";
import { visible } from "./visible-text.ts";

const LONGEST_TEXT = 80;

/** The window's title: the port, or a request or an alarm, for a person who is in another window. */
export function mountTitle(ports: Ports, requests: Requests, alarms: Alarms): void {
  function question({ by, port, intent }: Request): string {
    const asking = `Allow? ${by} on ${portLabel(port, ports.all)}`;
    if (!intent) return asking;
    // Titles go into the browser's history, and what a wait or a script sends may be a password.
    if (intent.action !== "run" && !intent.is_risky) return `${asking}: ${intent.action}`;
    const text = intent.text.replaceAll("\n", " ⏎ ");
    return `${asking}: ${intent.action} ${text.slice(0, LONGEST_TEXT)}${text.length > LONGEST_TEXT ? "…" : ""}`;
  }

  function subject(): string | undefined {
    if (requests.shown) return question(requests.shown);
    if (alarms.unseen[0]) return `⚠ ${headlineOf(alarms.unseen[0], ports)}`;
    if (!ports.shown) return undefined;
    return portLabel(ports.shown.port, ports.all) + (ports.closed ? " (closed)" : "");
  }

  function render(): void {
    const title = visible([subject(), "uartist"].filter(Boolean).join(" · "));
    if (document.title !== title) document.title = title;
  }
  // This follows every change of the ports too.
  requests.onChange(render);
  alarms.onChange(render);
}
