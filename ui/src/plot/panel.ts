import { clamp } from "../clamp.ts";
import { byId, setText } from "../dom.ts";
import { baseName, formatInstant } from "../format.ts";
import type { Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { saveFile } from "../save.ts";
import { visible } from "../visible-text.ts";
import { forPerson } from "../wording.ts";
import { Chart } from "./chart.ts";
import { columnsOf, type Period } from "./columns.ts";
import { csvOf } from "./csv.ts";
import { Feed } from "./feed.ts";
import { Legend } from "./legend.ts";
import { MOST_SERIES, type Readings } from "./readings.ts";

/** The time between drawings belongs to the terminal and the keys. */
const REST_MS = 60;
/** In seconds. */
const SHORTEST_PERIOD = 0.01;
/** How near the pointer must be to a point that no line leads to. */
const REACH_PIXELS = 8;

/** The numbers that the shown port prints, as lines over time. */
export class PlotPanel {
  readonly #feed: Feed;
  readonly #legend = new Legend(() => this.redraw());
  readonly #box = byId("plot-chart");
  readonly #span = byId("plot-span", HTMLSelectElement);
  #chart: Chart | undefined;
  /** The readings are a copy, so that new points do not push out those that are being looked at. */
  #paused: { readings: Readings; period: Period } | undefined;
  #drawn: Period = { from: 0, to: 1 };
  #isShown = false;
  #isDue = false;

  constructor(hub: Hub, ports: Ports) {
    this.#feed = new Feed(hub, ports, {
      news: () => {
        if (!this.#paused) this.redraw();
      },
      otherPort: () => {
        this.#legend.keepOnly([]);
        this.#resume();
      },
    });
    byId("plot-pause").addEventListener("click", () => {
      if (this.#paused) this.#resume();
      else this.#pauseAt(this.#drawn);
    });
    this.#box.addEventListener("dblclick", () => this.#resume());
    this.#span.addEventListener("change", () => {
      if (this.#paused) this.#pauseAt(this.#latestPeriod());
      else this.redraw();
    });
    byId("plot-clear").addEventListener("click", () => {
      this.#feed.readings.clear();
      this.#resume();
    });
    byId("plot-save").addEventListener("click", () => {
      saveFile(`${baseName(ports.shown?.port ?? "port")}-plot.csv`, new Blob([csvOf(this.#readings)]));
    });
    new ResizeObserver(() => this.redraw()).observe(this.#box);
  }

  setShown(isShown: boolean): void {
    this.#isShown = isShown;
    this.#feed.setWanted(isShown);
    this.redraw();
  }

  redraw(): void {
    if (this.#isDue || !this.#isShown) return;
    this.#isDue = true;
    const draw = () => {
      this.#isDue = false;
      if (this.#isShown) this.#draw();
    };
    setTimeout(() => requestAnimationFrame(draw), this.#paused ? 0 : REST_MS);
  }

  get #readings(): Readings {
    return this.#paused?.readings ?? this.#feed.readings;
  }

  #latestPeriod(): Period {
    const { first, last, now } = this.#readings;
    const span = Number(this.#span.value);
    // When the numbers stop, the plot moves on only far enough to show that.
    const to = clamp(now, last, last + Math.max(1, Math.min(span, last - first) / 4));
    return { from: Math.min(Math.max(to - span, first), to - 1), to };
  }

  #pauseAt({ from, to }: Period): void {
    if (this.#readings.series.length === 0) return;
    const readings = this.#paused?.readings ?? this.#feed.readings.copy();
    this.#paused = { readings, period: { from, to: Math.max(to, from + SHORTEST_PERIOD) } };
    this.redraw();
  }

  #resume(): void {
    this.#paused = undefined;
    this.redraw();
  }

  #zoom(factor: number, around: number): void {
    const { from, to } = this.#paused?.period ?? this.#drawn;
    if ((to - from) * factor < SHORTEST_PERIOD) return;
    const { first, now } = this.#readings;
    this.#pauseAt({
      from: Math.max(around - (around - from) * factor, Math.min(from, first)),
      to: Math.min(around + (to - around) * factor, Math.max(to, now)),
    });
  }

  #draw(): void {
    const { series, gaps, hasLeftOut } = this.#readings;
    const isEmpty = series.length === 0;
    const limit = hasLeftOut ? `Only the first ${MOST_SERIES} names are drawn. Clear makes room.` : "";
    setText(byId("plot-note"), visible(forPerson(this.#feed.failure)) || limit);
    setText(byId("plot-pause"), this.#paused ? "Go live" : "Pause");
    byId("plot-pause").classList.toggle("active", this.#paused !== undefined);
    for (const id of ["plot-pause", "plot-save"]) byId(id, HTMLButtonElement).disabled = isEmpty;
    byId("plot-empty").hidden = !isEmpty;
    byId("plot-figure").hidden = isEmpty;
    this.#legend.keepOnly(series);
    if (isEmpty) return;

    const period = (this.#drawn = this.#paused?.period ?? this.#latestPeriod());
    const lines = series
      .filter((one) => !this.#legend.isHidden(one))
      .map((one) => ({
        color: this.#legend.colorOf(one),
        columns: columnsOf(one, gaps, period, this.#box.clientWidth),
      }));
    this.#chart ??= new Chart(this.#box, {
      select: (selected) => this.#pauseAt(selected),
      zoom: (factor, around) => this.#zoom(factor, around),
      point: () => this.#showValues(),
    });
    this.#chart.draw({ period, lines, gaps: gaps.filter((gap) => gap >= period.from && gap <= period.to) });
    this.#showValues();
  }

  /** Those under the pointer, or else the latest. */
  #showValues(): void {
    const { series, gaps } = this.#readings;
    const time = this.#chart?.pointedTime;
    const reach = (REACH_PIXELS * (this.#drawn.to - this.#drawn.from)) / this.#box.clientWidth;
    setText(byId("plot-time"), time === undefined ? "Latest" : formatInstant(time * 1000));
    for (const one of series) {
      this.#legend.show(one, time === undefined ? one.values.at(-1) : one.valueAt(time, reach, gaps));
    }
  }
}
