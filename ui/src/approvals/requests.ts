import type { Answer, Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { succeeded } from "../toast.ts";

export interface Request {
  port: string;
  /** That of the port's opening, within which `id` is unique. */
  portId: number;
  id: number;
  by: string;
  /** Absent until the hub has sent it. */
  intent?: Answer<"intent">;
}

/** What agents wait to have allowed, on every port of this page. One request is put to the person at a time. */
export class Requests {
  shown: Request | undefined;
  count = 0;
  readonly #hub: Hub;
  readonly #listeners: (() => void)[] = [];
  #isFetching = false;

  constructor(hub: Hub, ports: Ports) {
    this.#hub = hub;
    ports.onChange(() => {
      const views = hub.online && !hub.readOnly ? ports.all : [];
      const waiting = views.flatMap(({ port, id: portId, awaiting_approval = [] }) =>
        awaiting_approval.map(({ id, by }) => ({ port, portId, id, by })),
      );
      this.count = waiting.length;
      // A newcomer never takes the place of the request that the person is reading.
      const stillWaits = waiting.some(
        ({ portId, id }) => portId === this.shown?.portId && id === this.shown.id,
      );
      if (!stillWaits) this.shown = waiting[0];
      void this.#fetchIntent();
      this.#notify();
    });
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  async answer({ port, id }: Request, allow: boolean): Promise<boolean> {
    return succeeded(await this.#hub.call("answer", { port, id, allow }));
  }

  async #fetchIntent(): Promise<void> {
    const request = this.shown;
    if (!request || request.intent || this.#isFetching) return;
    this.#isFetching = true;
    const result = await this.#hub.call("intent", { port: request.port, id: request.id });
    this.#isFetching = false;
    if (result.status === "ok") request.intent = result;
    if (this.shown !== request) void this.#fetchIntent();
    this.#notify();
  }

  #notify(): void {
    for (const listener of this.#listeners) listener();
  }
}
