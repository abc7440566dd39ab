import type { Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import type { Period } from "./columns.ts";
import { Readings } from "./readings.ts";

const RETRY_MS = 1000;
/** Each may hold a million points. */
const MOST_PORTS = 8;

/** A port's plot, which is kept while the page shows another port. */
class Plot {
  readonly readings = new Readings();
  /** The names of the series that the person has hidden. */
  readonly hidden = new Set<string>();
  /** The readings are a copy, so that new points do not push out those that are being looked at. */
  paused: { readings: Readings; period: Period } | undefined;
  /** The hub's place after the last points. */
  cursor: string | undefined;
  /** That of the port's opening which they are from. */
  portId: number | undefined;
}

/** Asks the hub for the shown port's points, while they are wanted. */
export class Feed {
  plot = new Plot();
  /** Why the last call failed. */
  failure = "";
  readonly #hub: Hub;
  readonly #ports: Ports;
  readonly #onNews: () => void;
  /** By the port's name, the one that was shown last at the end. */
  readonly #plots = new Map<string, Plot>();
  #isWanted = false;
  /** The loop that may go on. An earlier one ends when its call returns. */
  #loop: symbol | undefined;

  constructor(hub: Hub, ports: Ports, on: { news: () => void; otherPort: () => void }) {
    this.#hub = hub;
    this.#ports = ports;
    this.#onNews = on.news;
    ports.onSwitch(() => {
      this.#loop = undefined;
      const port = ports.shown?.port ?? "";
      const plot = this.#plots.get(port) ?? new Plot();
      this.#plots.delete(port);
      this.#plots.set(port, plot);
      for (const name of [...this.#plots.keys()].slice(0, -MOST_PORTS)) this.#plots.delete(name);
      // The connection was lost, or the port was opened again.
      if (plot === this.plot || (plot.cursor !== undefined && plot.portId !== ports.shown?.id))
        plot.readings.addGap(Math.max(plot.readings.now, plot.readings.last));
      plot.portId = ports.shown?.id;
      if (plot !== this.plot) {
        this.plot = plot;
        this.failure = "";
        on.otherPort();
      }
      this.setWanted(this.#isWanted);
    });
  }

  setWanted(isWanted: boolean): void {
    this.#isWanted = isWanted;
    if (isWanted && !this.#loop) void this.#poll();
  }

  async #poll(): Promise<void> {
    const loop = (this.#loop = Symbol());
    while (this.#isWanted && this.#hub.online && this.#ports.current) {
      const { port } = this.#ports.current;
      const { plot } = this;
      const result = await this.#hub.call("plot", { port, ...(plot.cursor && { cursor: plot.cursor }) });
      if (loop !== this.#loop) return;
      if (result.status === "ok") {
        plot.cursor = result.cursor;
        plot.readings.add(result);
      }
      // The banner tells of a lost hub and a closed port.
      const isWorthSaying = result.status === "error" && !["offline", "not_connected"].includes(result.code);
      this.failure = isWorthSaying ? result.message : "";
      this.#onNews();
      if (result.status === "error") await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      if (loop !== this.#loop) return;
    }
    this.#loop = undefined;
  }
}
