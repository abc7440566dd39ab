import { byId, element } from "../dom.ts";
import type { Answer, Hub } from "../hub.ts";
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

type Name = Answer<"name_frames">["names"][number][number];
type Direction = Frame["direction"];

export type Rows = [row: Element, frame: Frame | undefined][];

/** Writes under the hex view's rows what the hub says that their frames are, in the chosen protocol. */
export class FrameNames {
  readonly #hub: Hub;
  readonly #ports: Ports;
  readonly #rows: () => Rows;
  readonly #grown: () => void;
  readonly #protocol = byId("hex-protocol", HTMLSelectElement);
  /** By their direction and hex, those of the frames that show. */
  #names = noNames();
  #isDue = false;
  #isWorking = false;

  constructor(hub: Hub, ports: Ports, rows: () => Rows, grown: () => void) {
    this.#hub = hub;
    this.#ports = ports;
    this.#rows = rows;
    this.#grown = grown;
    this.#protocol.addEventListener("change", () => {
      this.#names = noNames();
      for (const [row] of rows()) label(row, []);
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
    const names = this.#names;
    for (const direction of ["rx", "tx"] as const) {
      const own = frames.filter((_, index) => rows[index]?.[1]?.direction === direction);
      const shown = new Set(own.flatMap((inRow) => inRow.slice(0, MOST_NAMED_IN_ROW)));
      for (const hex of names[direction].keys()) if (!shown.has(hex)) names[direction].delete(hex);
      await this.#ask(
        protocol,
        direction,
        [...shown].filter((hex) => !names[direction].has(hex)).toReversed(),
      );
      if (names !== this.#names) return;
    }

    for (const [index, [row, frame]] of rows.entries()) {
      const inRow = frames[index] ?? [];
      const lines = inRow
        .slice(0, MOST_NAMED_IN_ROW)
        .flatMap((hex) => names[frame?.direction ?? "rx"].get(hex) ?? []);
      if (inRow.length > MOST_NAMED_IN_ROW)
        lines.push(remark(`and ${inRow.length - MOST_NAMED_IN_ROW} more`));
      label(row, lines);
    }
    this.#grown();
  }

  /** Asks for as many as one call takes. The rest are left for the next round. */
  async #ask(protocol: Protocol, direction: Direction, frames: string[]): Promise<void> {
    const names = this.#names[direction];
    const port = this.#ports.current?.port;
    if (port === undefined || !this.#hub.online) return;
    const runs: string[] = [];
    let bytes = 0;
    for (const hex of frames) {
      if (hex.length / 2 > MOST_BYTES_IN_CALL) names.set(hex, [remark("Too long to be named")]);
      else if ((bytes += hex.length / 2) <= MOST_BYTES_IN_CALL && runs.length < MOST_FRAMES_IN_CALL)
        runs.push(hex);
    }
    if (runs.length === 0) return;
    const result = await this.#hub.call("name_frames", { port, protocol, runs, is_sent: direction === "tx" });
    if (!succeeded(result)) return;
    for (const [index, hex] of runs.entries()) names.set(hex, result.names[index] ?? []);
    this.#isDue ||= frames.some((hex) => !names.has(hex));
  }
}

function noNames(): Record<Direction, Map<string, Name[]>> {
  return { rx: new Map(), tx: new Map() };
}

function remark(text: string): Name {
  return { text, is_faulty: false };
}

function label(row: Element, names: Name[]): void {
  const known = row.querySelector(".names");
  const lines = names.map(({ text, is_faulty }, index) =>
    element("span", is_faulty ? "faulty" : "", `${index > 0 ? "\n" : ""}${visible(text)}`),
  );
  const made = element("span", "names", ...lines);
  // Equal text is left alone, which keeps a selection in it.
  if (known?.isEqualNode(made)) return;
  known?.remove();
  if (names.length > 0) row.append(made);
}
