import { byId, element } from "../dom.ts";
import { baseName, formatDuration, formatInstant, plural } from "../format.ts";
import type { Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { recallFields, rememberFields } from "../preferences.ts";
import type { Chunk } from "../protocol.ts";
import { saveFile } from "../save.ts";
import { FrameNames, type Rows } from "./frame-names.ts";
import { dump, extend, type Frame, spelled } from "./frames.ts";
import { stickToEnd } from "./tail.ts";

const KEPT_BYTES = 32 * 1024;
const MOST_ROWS = 1000;

/** Traffic, or the number of chunks that the hub skipped at that place. */
type Item = Chunk | number;

/** The current port's traffic as frames of bytes. The hub sends it only while it shows. */
export class HexView {
  readonly #hub: Hub;
  readonly #ports: Ports;
  readonly #list = byId("frames");
  readonly #gap = byId("hex-gap", HTMLInputElement);
  readonly #grown = stickToEnd(this.#list);
  readonly #frames = new WeakMap<Element, Frame>();
  readonly #names: FrameNames;
  /** Kept so that another silence can split the same traffic anew. */
  #items: Item[] = [];
  #last: { frame: Frame; row: HTMLElement } | undefined;
  #isFed = false;
  /** The hub's place after the last chunk that came. */
  #next = 0;

  constructor(hub: Hub, ports: Ports) {
    this.#hub = hub;
    this.#ports = ports;
    const rows = (): Rows => [...this.#list.children].map((row) => [row, this.#frames.get(row)]);
    this.#names = new FrameNames(hub, ports, rows, this.#grown);
    hub.on("chunks", ({ port, chunks, skipped, next }, drawn) => {
      if (port === ports.shown?.port && next > this.#next) {
        this.#next = next;
        this.#add(skipped > 0 ? [skipped, ...chunks] : chunks);
      }
      drawn();
    });
    this.#gap.addEventListener("input", () => {
      const items = this.#items;
      this.#empty();
      this.#add(items);
    });
    byId("hex-clear").addEventListener("click", () => this.#clear());
    byId("hex-save").addEventListener("click", () => this.#save());
  }

  /** A new watch has ended the chunks of the one before. */
  setShown(wanted: boolean, isNewWatch: boolean): void {
    if (wanted === this.#isFed && !isNewWatch) return;
    const view = this.#ports.current;
    this.#isFed = wanted;
    if (!view) return;
    const cleared = recallFields(`hex-cleared ${view.port}`, { id: 0, next: 0 });
    this.#empty();
    this.#next = cleared.id === view.id ? cleared.next : 0;
    this.#hub.send({ type: "hex", wanted, from: this.#next });
  }

  #clear(): void {
    const view = this.#ports.shown;
    if (view) rememberFields(`hex-cleared ${view.port}`, { id: view.id, next: this.#next });
    this.#empty();
  }

  #empty(): void {
    this.#items = [];
    this.#last = undefined;
    this.#list.replaceChildren();
  }

  get #gapMs(): number {
    return this.#gap.valueAsNumber || 0;
  }

  #add(items: Item[]): void {
    this.#items = newest([...this.#items, ...items]);
    const changed = new Map<HTMLElement, Frame>();
    for (const item of items) {
      if (typeof item === "number") {
        this.#list.append(element("p", "skipped", skippedText(item)));
        this.#last = undefined;
        continue;
      }
      const frame = extend(this.#last?.frame, item, this.#gapMs);
      if (frame !== this.#last?.frame) {
        this.#last = { frame, row: element("div", `frame ${frame.direction}`) };
        this.#list.append(this.#last.row);
        this.#frames.set(this.#last.row, frame);
      }
      changed.set(this.#last.row, frame);
    }
    const kept = Math.min(MOST_ROWS, this.#items.length);
    for (let extra = this.#list.childElementCount - kept; extra > 0; extra--)
      this.#list.firstElementChild?.remove();
    for (const [row, frame] of changed) if (row.isConnected) fill(row, frame);
    this.#grown();
    void this.#names.update();
  }

  #save(): void {
    const rows: (Frame | string)[] = [];
    for (const item of this.#items) {
      const last = rows.at(-1);
      const row =
        typeof item === "number"
          ? `# ${skippedText(item)}`
          : extend(typeof last === "object" ? last : undefined, item, this.#gapMs);
      if (row !== last) rows.push(row);
    }
    const lines = rows.map((row) => `${typeof row === "string" ? row : spelled(row)}\n`);
    saveFile(`${baseName(this.#ports.shown?.port ?? "port")}-frames.txt`, new Blob(lines));
  }
}

function skippedText(chunks: number): string {
  return `This tab fell behind and skipped ${plural(chunks, "read")}.`;
}

function newest(items: Item[]): Item[] {
  let bytes = 0;
  const oldest = items.findLastIndex(
    (item) => (bytes += typeof item === "number" ? 1 : item.hex.length / 2) > KEPT_BYTES,
  );
  return items.slice(Math.max(0, oldest));
}

function fill(row: HTMLElement, frame: Frame): void {
  const { bytes, characters } = dump(frame);
  const silence = frame.silenceMs === undefined ? "" : ` +${formatDuration(frame.silenceMs)}`;
  row.replaceChildren(
    element("time", "", formatInstant(frame.start * 1000)),
    element("b", "direction", frame.direction.toUpperCase()),
    element("span", "bytes", bytes),
    element("span", "characters", characters),
    element("span", "measures", `${frame.hex.length / 2} B${silence}`),
    ...row.querySelectorAll(".names"),
  );
}
