import type { Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { Readings } from "./readings.ts";

const RETRY_MS = 1000;

/** Asks the hub for the shown port's points, while they are wanted. */
export class Feed {
  readings = new Readings();
  /** Why the last call failed. */
  failure = "";
  readonly #hub: Hub;
  readonly #ports: Ports;
  readonly #onNews: () => void;
  #port: string | undefined;
  #cursor: string | undefined;
  #isWanted = false;
  /** The loop that may go on. An earlier one ends when its call returns. */
  #loop: symbol | undefined;

  constructor(hub: Hub, ports: Ports, on: { news: () => void; otherPort: () => void }) {
    this.#hub = hub;
    this.#ports = ports;
    this.#onNews = on.news;
    ports.onSwitch(() => {
      this.#loop = undefined;
      if (ports.shown?.port === this.#port) {
        // The connection was lost, or the port was opened again.
        this.readings.addGap(Math.max(this.readings.now, this.readings.last));
      } else {
        this.#port = ports.shown?.port;
        this.#cursor = undefined;
        this.readings = new Readings();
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
      const result = await this.#hub.call("plot", { port, ...(this.#cursor && { cursor: this.#cursor }) });
      if (loop !== this.#loop) return;
      if (result.status === "ok") {
        this.#cursor = result.cursor;
        this.readings.add(result);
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
