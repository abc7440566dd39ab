import { byId } from "../dom.ts";
import { type Hub, OFFLINE } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { toast } from "../toast.ts";

/** The list of the log's days, which shows the one in view, and the link that saves that day's file. */
export class LogDays {
  readonly #hub: Hub;
  readonly #ports: Ports;
  readonly #select = byId("log-day", HTMLSelectElement);
  /** The place of each day's first line. */
  #starts = new Map<string, string>();
  #inView: string | undefined;

  constructor(hub: Hub, ports: Ports, onPick: (start: string) => void) {
    this.#hub = hub;
    this.#ports = ports;
    byId("log-file").addEventListener("click", (event) => {
      if (hub.online && this.#starts.size > 0 && (ports.current || !hub.readOnly)) return;
      // The browser would save the hub's refusal, or fail with no word.
      event.preventDefault();
      toast(hub.online ? "This page has no log of that port to save." : OFFLINE.message, "bad");
    });
    this.#select.addEventListener("change", () => {
      const start = this.#starts.get(this.#select.value);
      this.show(this.#select.value);
      if (start) onPick(start);
    });
  }

  forget(): void {
    this.#starts.clear();
    this.#inView = undefined;
    this.#render();
  }

  show(day: string | undefined): void {
    if (day === undefined || day === this.#inView) return;
    this.#inView = day;
    if (this.#starts.has(day)) this.#render();
    else void this.#list();
  }

  async #list(): Promise<void> {
    const port = this.#ports.shown?.port;
    if (port === undefined) return;
    const result = await this.#hub.call("log_days", { port });
    if (result.status === "error" || port !== this.#ports.shown?.port) return;
    this.#starts = new Map(result.days.toReversed().map(({ day, start }) => [day, start]));
    this.#render();
  }

  #render(): void {
    const day = this.#inView;
    this.#select.replaceChildren(...[...this.#starts.keys()].map((name) => new Option(name)));
    this.#select.value = day ?? "";
    const query = new URLSearchParams({ port: this.#ports.shown?.port ?? "", ...(day && { day }) });
    byId("log-file", HTMLAnchorElement).href = `/api/log/file?${query}`;
  }
}
