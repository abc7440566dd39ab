import { byId, element, setText } from "../dom.ts";
import type { Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { succeeded } from "../toast.ts";
import { visible } from "../visible-text.ts";
import { framesEndingIn, type Protocol } from "./frame-bounds.ts";
import type { Frame } from "./frames.ts";

/** Lets traffic gather, so that a flood costs few calls. */
const REST_MS = 100;
const MOST_NAMED_IN_ROW = 32;
const MOST_FRAMES_IN_CALL = 2000;
const MOST_BYTES_IN_CALL = 32 * 1024;

export type Rows = [row: Element, frame: Frame | undefined][];

/** Writes under the hex view's rows what the hub says that their frames are, in the chosen protocol. */
export class FrameNames {
  readonly #hub: Hub;
  readonly #ports: Ports;
  readonly #rows: () => Rows;
  readonly #grown: () => void;
  readonly #protocol = byId("hex-protocol", HTMLSelectElement);
  /** By their hex, those of the frames that show. */
  #names = new Map<string, string>();
  #isDue = false;
  #isWorking = false;

  constructor(hub: Hub, ports: Ports, rows: () => Rows, grown: () => void) {
    this.#hub = hub;
    this.#ports = ports;
    this.#rows = rows;
    this.#grown = grown;
    this.#protocol.addEventListener("change", () => {
      this.#names = new Map();
      for (const [row] of rows()) label(row, "");
      void this.update();
    });
  }

  async update(): Promise<void> {
    this.#isDue = true;
    if (this.#isWorking) return;
    this.#isWorking = true;
    while (this.#isDue && this.#protocol.value) {
      this.#isDue = false;
      await this.#nameRows(this.#protocol.value as Protocol);
      await new Promise((resolve) => setTimeout(resolve, REST_MS));
    }
    this.#isWorking = false;
  }

  async #nameRows(protocol: Protocol): Promise<void> {
    const rows = this.#rows();
    const frames = framesEndingIn(
      rows.map(([, frame]) => frame),
      protocol,
    );
    const shown = new Set(frames.flatMap((inRow) => inRow.slice(0, MOST_NAMED_IN_ROW)));
    const names = this.#names;
    for (const hex of names.keys()) if (!shown.has(hex)) names.delete(hex);
    await this.#ask(protocol, [...shown].filter((hex) => !names.has(hex)).toReversed());
    if (names !== this.#names) return;

    for (const [index, [row]] of rows.entries()) {
      const inRow = frames[index] ?? [];
      const lines = inRow.slice(0, MOST_NAMED_IN_ROW).flatMap((hex) => names.get(hex) ?? []);
      if (inRow.length > MOST_NAMED_IN_ROW) lines.push(`and ${inRow.length - MOST_NAMED_IN_ROW} more`);
      label(row, visible(lines.join("\n")));
    }
    this.#grown();
  }

  /** Asks for as many as one call takes. The rest are left for the next round. */
  async #ask(protocol: Protocol, frames: string[]): Promise<void> {
    const names = this.#names;
    const port = this.#ports.current?.port;
    if (port === undefined || !this.#hub.online) return;
    const runs: string[] = [];
    let bytes = 0;
    for (const hex of frames) {
      if (hex.length / 2 > MOST_BYTES_IN_CALL) names.set(hex, "Too long to be named");
      else if ((bytes += hex.length / 2) <= MOST_BYTES_IN_CALL && runs.length < MOST_FRAMES_IN_CALL)
        runs.push(hex);
    }
    if (runs.length === 0) return;
    const result = await this.#hub.call("name_frames", { port, protocol, runs });
    if (!succeeded(result)) return;
    for (const [index, hex] of runs.entries()) names.set(hex, result.names[index]?.join("\n") ?? "");
    this.#isDue ||= frames.some((hex) => !names.has(hex));
  }
}

function label(row: Element, text: string): void {
  const known = row.querySelector<HTMLElement>(".names");
  if (text === "") known?.remove();
  else setText(known ?? row.appendChild(element("span", "names")), text);
}
