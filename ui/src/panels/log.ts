import { byId, isScrolledToEnd, scrollToEnd, setText } from "../dom.ts";
import type { Answer, Args, Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import type { Activity } from "../protocol.ts";
import { forPerson } from "../wording.ts";
import { LogDays } from "./log-days.ts";
import { type LogEntry, LogRows } from "./log-rows.ts";
import { scrollMeter } from "./tail.ts";

const PAGE_LINES = 300;
const CONTEXT_LINES = 50;
/** A set-up or a note of who writes can come between the start of a call and its command. */
const NEARBY_LINES = 20;
/** Spares both sides during a flood, when the log changes all the time. */
const REFRESH_PAUSE_MS = 200;

/** Gives nothing once the load has failed or is out of date. */
type Ask = (args: Omit<Args<"log_page">, "port">) => Promise<Answer<"log_page"> | undefined>;

/** What happened at a place of the log. */
export type Moment = Pick<Activity, "time" | "text" | "author" | "log_place">;

/** The shown port's log. It follows the tail until the person scrolls or jumps elsewhere. */
export class LogPanel {
  readonly #hub: Hub;
  readonly #ports: Ports;
  readonly #days: LogDays;
  readonly #view = byId("log");
  readonly #rows = new LogRows(byId("log-rows"));
  readonly #filter = byId("log-filter", HTMLInputElement);
  readonly #exclude = byId("log-exclude", HTMLInputElement);
  readonly #context = byId("log-context", HTMLSelectElement);
  readonly #regex = byId("log-regex", HTMLInputElement);
  #following = true;
  #isSearching = false;
  #shownVersion: number | undefined;
  readonly #moved = scrollMeter(this.#view);
  /** The row at the top of the view, and how far above the view it begins. A resize must leave it there. */
  #top: { row: HTMLElement; above: number } | undefined;
  /** Stands for the load under way. An answer that finds another here is out of date. */
  #load: object | undefined;

  constructor(hub: Hub, ports: Ports, focusDevice: () => void) {
    this.#hub = hub;
    this.#ports = ports;
    this.#days = new LogDays(hub, ports, (start) => {
      focusDevice();
      this.#jump((ask) => this.#showAround(ask, start, (_, from) => from[0], 0));
    });
    ports.onSwitch(() => {
      this.#days.forget();
      this.#rows.clear();
      this.#restart();
    });
    ports.onChange(() => this.#keepUp());
    for (const field of [this.#filter, this.#exclude]) field.addEventListener("input", () => this.#restart());
    for (const choice of [this.#regex, this.#context]) {
      choice.addEventListener("change", () => {
        this.#filter.focus();
        this.#restart();
      });
    }
    document.addEventListener("selectionchange", () => this.#showSelectionSpan());
    byId("log-follow").addEventListener("click", () => this.#restart());
    byId("log-older").addEventListener("click", () => this.#loadOlder());
    this.#view.addEventListener("click", ({ target }) => {
      const isHit = this.#filter.value !== "" && target instanceof Node && getSelection()?.type !== "Range";
      const hit = isHit ? this.#rows.entryHolding(target) : undefined;
      if (hit) this.#jump((ask) => this.#showAround(ask, hit.at, (_, from) => from[0]));
    });
    this.#view.addEventListener("scroll", () => this.#scrolled());
    new ResizeObserver(() => {
      if (!this.#view.checkVisibility()) return;
      if (this.#top?.row.isConnected) this.#view.scrollTop = this.#top.row.offsetTop + this.#top.above;
      this.#settle();
    }).observe(this.#view);
  }

  /** Shows and marks the place where an entry of the timeline or an alarm began. */
  jumpTo(moment: Moment): void {
    this.#jump(async (ask) => {
      const place = moment.log_place ?? (await ask({ until: moment.time, lines: 1 }))?.entries[0]?.at;
      if (place) await this.#showAround(ask, place, (before, from) => lineOf(moment, before, from));
    });
  }

  #jump(load: (ask: Ask) => Promise<void>): void {
    this.#filter.value = "";
    this.#following = false;
    void this.#run(load);
  }

  /** `depth` is how far down the view the picked line comes. */
  async #showAround(
    ask: Ask,
    place: string,
    pick: (before: LogEntry[], from: LogEntry[]) => LogEntry | undefined,
    depth = 0.25,
  ): Promise<void> {
    const before = await ask({ before: place, lines: CONTEXT_LINES });
    const from = before && (await ask({ after: place, first: true, lines: PAGE_LINES }));
    if (!before || !from) return;
    this.#rows.clear();
    this.#rows.older = before.older;
    this.#rows.append([...before.entries, ...from.entries], from.newer);
    this.#settle();
    const row = this.#rows.rowOf(pick(before.entries, from.entries)) ?? this.#rows.edge("last");
    if (!row) return;
    row.classList.add("marked");
    this.#view.scrollTop = row.offsetTop - this.#view.clientHeight * depth;
    this.#noteTop();
  }

  #restart(): void {
    this.#following = true;
    this.#loadTail(undefined);
  }

  #keepUp(): void {
    // A port that closes logs that too. A read-only page may read only open ports.
    const version = this.#ports.current?.log_version;
    const grown = version !== this.#shownVersion && !(version === undefined && this.#hub.readOnly);
    if (grown && this.#following && !this.#load && this.#hub.online) this.#loadTail(this.#rows.newer);
  }

  #loadTail(after: string | undefined): void {
    this.#shownVersion = this.#ports.current?.log_version;
    void this.#run(async (ask) => {
      const page = await ask({ lines: PAGE_LINES, ...(after && { after }) });
      if (!page || (after && !this.#following)) return;
      // With `older`, more came than one page holds, and the page does not join what is shown.
      const startsOver = !after || page.older !== undefined;
      if (startsOver) {
        this.#rows.clear();
        this.#rows.older = page.older;
      }
      this.#rows.append(page.entries, page.newer);
      if (startsOver && this.#isSifted) await this.#searchOlder(ask, PAGE_LINES - page.entries.length);
      this.#settle();
      await new Promise((resolve) => setTimeout(resolve, REFRESH_PAUSE_MS));
    });
  }

  #loadOlder(): void {
    if (!this.#rows.older) return;
    this.#following = false;
    void this.#run((ask) => this.#searchOlder(ask, PAGE_LINES));
  }

  /** The hub searches only so many megabytes at a time, so a short page need not be the last. */
  async #searchOlder(ask: Ask, wanted: number): Promise<void> {
    let lines = wanted;
    while (lines > 0 && this.#rows.older) {
      this.#isSearching = true;
      this.#settle();
      const page = await ask({ before: this.#rows.older, lines });
      if (!page) return;
      this.#isSearching = false;
      this.#holding("first", () => this.#rows.prepend(page.entries, page.older));
      lines -= page.entries.length;
    }
  }

  #loadNewer(): void {
    void this.#run(async (ask) => {
      while (this.#rows.newer) {
        const page = await ask({ after: this.#rows.newer, first: true, lines: PAGE_LINES });
        if (!page) return;
        this.#holding("last", () => this.#rows.append(page.entries, page.newer));
        this.#following = !page.is_full;
        if (this.#following || page.entries.length > 0) return;
      }
    });
  }

  #scrolled(): void {
    const moved = this.#moved();
    if (moved !== 0) {
      this.#showDay();
      this.#noteTop();
    }
    if (isScrolledToEnd(this.#view)) {
      if (moved > 0 && !this.#following) this.#loadNewer();
    } else if (moved < 0) {
      this.#following = false;
      this.#settle();
      if (this.#view.scrollTop === 0) this.#loadOlder();
    }
  }

  get #isSifted(): boolean {
    return this.#filter.value !== "" || this.#exclude.value !== "";
  }

  #noteTop(): void {
    const row = this.#rows.rowAt(this.#view.scrollTop);
    this.#top = row && { row, above: this.#view.scrollTop - row.offsetTop };
  }

  /** The log has whole seconds. */
  #showSelectionSpan(): void {
    const { anchorNode, focusNode } = getSelection() ?? {};
    const [one, other] = [anchorNode, focusNode].map((node) =>
      node ? this.#rows.entryHolding(node) : undefined,
    );
    const ms = one && other && one !== other ? Date.parse(other.time) - Date.parse(one.time) : undefined;
    setText(byId("status-log-span"), ms === undefined ? "" : `Δ about ${Math.abs(ms) / 1000} s`);
  }

  /** Changes the rows without moving the text that the person is reading. */
  #holding(end: "first" | "last", change: () => void): void {
    const row = this.#rows.edge(end);
    // By its bottom, since a day's heading may leave its top.
    const bottom = () => (row ? row.offsetTop + row.offsetHeight : 0);
    const offset = bottom() - this.#view.scrollTop;
    change();
    this.#settle();
    if (!this.#following) this.#view.scrollTop = bottom() - offset;
  }

  /** Starts a load, in place of any that is under way. */
  async #run(load: (ask: Ask) => Promise<void>): Promise<void> {
    const mine = (this.#load = {});
    this.#isSearching = false;
    await load(async (args) => {
      const shown = this.#ports.shown;
      if (shown?.device === undefined) return undefined;
      const patterns = {
        filter: this.#filter.value,
        exclude: this.#exclude.value,
        regex: this.#regex.checked,
      };
      const sifting = { ...patterns, context: Number(this.#context.value), text_only: true };
      const result = await this.#hub.call("log_page", { port: shown.port, ...sifting, ...args });
      if (this.#load !== mine) return undefined;
      const failed =
        result.status === "error" && result.code !== "offline" && result.code !== "not_connected";
      setText(byId("log-error"), failed ? forPerson(result.message) : "");
      return result.status === "ok" ? result : undefined;
    });
    if (this.#load !== mine) return;
    this.#load = undefined;
    this.#isSearching = false;
    this.#settle();
    this.#keepUp();
  }

  #settle(): void {
    this.#view.classList.toggle("filtered", this.#filter.value !== "");
    byId("log-follow").hidden = this.#following;
    byId("log-older").hidden = this.#rows.older === undefined;
    setText(byId("log-older"), this.#isSearching ? "Reading older lines…" : "Load older lines");
    const nothing = this.#isSifted ? "No line matches." : "Nothing is logged yet.";
    setText(byId("log-empty"), this.#rows.isEmpty && this.#rows.older === undefined ? nothing : "");
    if (this.#following) scrollToEnd(this.#view);
    this.#moved();
    this.#showDay();
  }

  #showDay(): void {
    const { scrollTop, scrollHeight, clientHeight } = this.#view;
    const marked = this.#view.querySelector<HTMLElement>(".marked")?.offsetTop;
    const isMarkInView = marked !== undefined && marked >= scrollTop - 1 && marked < scrollTop + clientHeight;
    this.#days.show(this.#rows.dayAt(this.#following ? scrollHeight : isMarkInView ? marked : scrollTop));
  }
}

/** The line that shows a moment, given the lines on either side of its place. */
function lineOf({ text, author }: Moment, before: LogEntry[], from: LogEntry[]): LogEntry | undefined {
  const words = text.split("\n", 1)[0]?.slice(0, 60) ?? "";
  const showsIt = (line: LogEntry) => line.text.includes(words);
  if (author === undefined) {
    // A crash or a reboot may be recognised by a line that has been logged already.
    return [...before.slice(-NEARBY_LINES), ...from.slice(0, 1)].findLast(showsIt) ?? from[0];
  }
  const nearby = from.slice(0, NEARBY_LINES).filter(showsIt);
  return nearby.find((line) => !line.event) ?? nearby[0] ?? from[0];
}
