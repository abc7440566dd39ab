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
import { lineOf } from "./lanes.ts";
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
  readonly #legend = new Legend((name) => {
    const { hidden } = this.#feed.plot;
    if (!hidden.delete(name)) hidden.add(name);
    this.redraw();
  });
  readonly #box = byId("plot-chart");
  readonly #span = byId("plot-span", HTMLSelectElement);
  #chart: Chart | undefined;
  #drawn: Period = { from: 0, to: 1 };
  #isShown = false;
  #isDue = false;
  #isTouched = false;

  constructor(hub: Hub, ports: Ports) {
    this.#feed = new Feed(hub, ports, {
      news: () => {
        if (!this.#feed.plot.paused) this.redraw();
      },
      otherPort: () => {
        this.#legend.keepOnly([]);
        this.#chart?.dropCursor();
        this.redraw();
      },
    });
    byId("plot-pause").addEventListener("click", () => {
      if (this.#feed.plot.paused) this.#resume();
      else this.#pauseAt(this.#drawn);
    });
    this.#box.addEventListener("dblclick", () => this.#resume());
    this.#span.addEventListener("change", () => {
      if (this.#feed.plot.paused) this.#pauseAt(this.#latestPeriod());
      else this.redraw();
    });
    byId("plot-clear").addEventListener("click", () => {
      this.#feed.plot.readings.clear();
      this.#feed.plot.hidden.clear();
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
    setTimeout(() => requestAnimationFrame(draw), this.#feed.plot.paused ? 0 : REST_MS);
  }

  get #readings(): Readings {
    return this.#feed.plot.paused?.readings ?? this.#feed.plot.readings;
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
    const readings = this.#feed.plot.paused?.readings ?? this.#feed.plot.readings.copy();
    this.#feed.plot.paused = { readings, period: { from, to: Math.max(to, from + SHORTEST_PERIOD) } };
    this.redraw();
  }

  #resume(): void {
    this.#feed.plot.paused = undefined;
    if (this.#isTouched) this.#chart?.dropCursor();
    this.#isTouched = false;
    this.redraw();
  }

  #zoom(factor: number, around: number): void {
    const { from, to } = this.#feed.plot.paused?.period ?? this.#drawn;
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
    setText(byId("plot-pause"), this.#feed.plot.paused ? "Go live" : "Pause");
    byId("plot-pause").classList.toggle("active", this.#feed.plot.paused !== undefined);
    for (const id of ["plot-pause", "plot-save"]) byId(id, HTMLButtonElement).disabled = isEmpty;
    byId("plot-empty").hidden = !isEmpty;
    byId("plot-figure").hidden = isEmpty;
    this.#legend.keepOnly(series);
    if (isEmpty) return;

    const period = (this.#drawn = this.#feed.plot.paused?.period ?? this.#latestPeriod());
    const lines = series
      .map((one) =>
        lineOf(one, this.#legend.colorOf(one), columnsOf(one, gaps, period, this.#box.clientWidth)),
      )
      .filter(({ name, columns }) => !this.#feed.plot.hidden.has(name) && columns.length > 0);
    this.#chart ??= new Chart(this.#box, {
      select: (selected) => this.#pauseAt(selected),
      zoom: (factor, around) => this.#zoom(factor, around),
      point: () => this.#showValues(),
      // A value that moves on under the finger can't be read.
      touch: () => {
        this.#isTouched = true;
        if (!this.#feed.plot.paused) this.#pauseAt(this.#drawn);
      },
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
      const value = time === undefined ? one.latest : one.valueAt(time, reach, gaps);
      this.#legend.show(one, value, this.#feed.plot.hidden.has(one.name));
    }
  }
}
