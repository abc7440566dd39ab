import type { Answer } from "../hub.ts";
import { Series } from "./series.ts";

export const MOST_SERIES = 32;
/** The series share these equally. */
export const MOST_POINTS = 1_000_000;
const MOST_GAPS = 10_000;
const MOST_SEEN_ONCE = 256;

export type Points = Omit<Answer<"plot">, "cursor">;

/** What the plot keeps of one port. Times are epoch seconds, by the hub's clock. */
export class Readings {
  series: Series[] = [];
  gaps: number[] = [];
  now = 0;
  /** A name came when there was no room for another. */
  hasLeftOut = false;
  /** A boot log is full of such, as "DRAM: 256 MiB". They would take the series' places and flatten their lines. */
  readonly #seenOnce = new Map<string, Series>();

  get first(): number {
    return Math.min(...this.series.map(({ times }) => times[0] ?? Infinity));
  }

  get last(): number {
    return Math.max(...this.series.map(({ times }) => times.at(-1) ?? -Infinity));
  }

  add({ series, gaps, missing, now }: Points): void {
    // A clock that was set back would pile all that follows on one instant.
    if (now < this.now - 1) this.clear();
    this.now = now;
    // Each answer converts its times anew, so they can overlap the last one's by a little.
    const earliest = Math.max(this.last, ...[...this.#seenOnce.values()].flatMap(({ times }) => times));
    for (const gap of gaps) this.addGap(Math.max(gap, earliest));
    for (const { name, unit, times, values } of series) {
      const known = this.series.find((one) => one.name === name);
      const kept = known ?? this.#seenOnce.get(name) ?? new Series(name);
      kept.unit = unit;
      for (const [index, value] of values.entries()) kept.add(Math.max(times[index] ?? now, earliest), value);
      if (!known) this.#admit(kept);
    }
    for (const { name, time } of missing)
      this.series.find((one) => one.name === name)?.addMissing(Math.max(time, earliest));
    for (const kept of this.series) kept.limitTo(MOST_POINTS / this.series.length);
  }

  addGap(time: number): void {
    this.gaps.splice(this.gaps.findLastIndex((gap) => gap <= time) + 1, 0, time);
    if (this.gaps.length > MOST_GAPS) this.gaps.shift();
  }

  clear(): void {
    this.series = [];
    this.gaps = [];
    this.hasLeftOut = false;
    this.#seenOnce.clear();
  }

  copy(): Readings {
    const series = this.series.map((kept) => kept.copy());
    return Object.assign(new Readings(), this, { series, gaps: this.gaps.slice() });
  }

  #admit(series: Series): void {
    this.#seenOnce.delete(series.name);
    if (series.values.length < 2) this.#seenOnce.set(series.name, series);
    else if (this.series.length < MOST_SERIES) this.series.push(series);
    else this.hasLeftOut = true;
    const [oldest = ""] = this.#seenOnce.keys();
    if (this.#seenOnce.size > MOST_SEEN_ONCE) this.#seenOnce.delete(oldest);
  }
}
