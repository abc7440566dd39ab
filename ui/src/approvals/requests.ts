import type { Answer, Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import type { Request as Listed } from "../protocol.ts";
import { succeeded, toast } from "../toast.ts";

export interface Request extends Listed {
  /** Absent until the hub has sent it. */
  intent?: Answer<"intent">;
  /** When the agent stops waiting, by `performance.now()`. */
  deadline?: number;
}

/** What agents wait to have allowed, on every port of the hub. One request is put to the person at a time. */
export class Requests {
  shown: Request | undefined;
  count = 0;
  readonly #hub: Hub;
  readonly #ports: Ports;
  readonly #listeners: (() => void)[] = [];
  #isFetching = false;

  constructor(hub: Hub, ports: Ports) {
    this.#hub = hub;
    this.#ports = ports;
    hub.on("ports", ({ requests }) => this.#take(requests));
    hub.on("offline", () => this.#take([]));
    ports.onChange(() => this.#notify());
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  async answer({ port, id }: Request, allow: boolean): Promise<boolean> {
    const view = this.#ports.named(port);
    const isInUse = Boolean(view?.busy ?? view?.typing) || view?.has_command;
    const isAnswered = succeeded(await this.#hub.call("answer", { port, id, allow }));
    if (isAnswered && allow && isInUse)
      toast("Allowed. The port is in use, so this may have to wait for it.");
    return isAnswered;
  }

  #take(waiting: Listed[]): void {
    this.count = waiting.length;
    // A newcomer never takes the place of the request that the person is reading.
    const stillWaits = waiting.some(
      ({ port_id, id }) => port_id === this.shown?.port_id && id === this.shown.id,
    );
    if (!stillWaits) this.shown = waiting[0];
    void this.#fetchIntent();
    this.#notify();
  }

  async #fetchIntent(): Promise<void> {
    const request = this.shown;
    if (!request || request.intent || this.#isFetching) return;
    this.#isFetching = true;
    const result = await this.#hub.call("intent", { port: request.port, id: request.id });
    this.#isFetching = false;
    if (result.status === "ok") {
      request.intent = result;
      request.deadline = performance.now() + result.ms_left;
    }
    if (this.shown !== request) void this.#fetchIntent();
    this.#notify();
  }

  #notify(): void {
    for (const listener of this.#listeners) listener();
  }
}
