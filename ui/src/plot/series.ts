/** A shorter pause may be the buffering of an adapter or of the host. In seconds. */
const SHORTEST_PAUSE = 0.5;
/** A pause is long if it takes so many of the usual intervals. */
const LONG_PAUSE = 5;
/** The intervals on each side of a pause that tell what is usual. */
const NEIGHBOURS = 8;

/** The index of the first number that is not below `wanted`, in a sorted list. */
export function firstFrom(sorted: number[], wanted: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] ?? wanted) < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The values of one name, grouped by the read that brought them. */
export class Series {
  readonly name: string;
  unit = "";
  /** One for each read, in epoch seconds. */
  times: number[] = [];
  values: number[] = [];
  /** Where each read's values begin. */
  #starts: number[] = [];
  /** The times from which the name had no number, as with `nan`, until its next read. */
  #missing: number[] = [];

  constructor(name: string) {
    this.name = name;
  }

  /** Times must not go back. */
  add(time: number, value: number): void {
    if (time !== this.times.at(-1)) {
      this.times.push(time);
      this.#starts.push(this.values.length);
    }
    this.values.push(value);
  }

  addMissing(time: number): void {
    const last = this.#missing.at(-1);
    // One is enough between two reads.
    if (last === undefined || (this.times[firstFrom(this.times, last)] ?? Infinity) < time)
      this.#missing.push(time);
  }

  /** Undefined if the name has had no number since. */
  get latest(): number | undefined {
    return (this.#missing.at(-1) ?? -Infinity) > (this.times.at(-1) ?? 0) ? undefined : this.values.at(-1);
  }

  /** Where a read's values begin, which is where those of the read before end. */
  startOf(read: number): number {
    return this.#starts[read] ?? this.values.length;
  }

  /** Drops the oldest reads, and more than it must, so that it is seldom done. */
  limitTo(most: number): void {
    if (this.values.length <= most) return;
    const reads = firstFrom(this.#starts, this.values.length - most * 0.8);
    const dropped = this.startOf(reads);
    this.times = this.times.slice(reads);
    this.values = this.values.slice(dropped);
    this.#missing = this.#missing.slice(firstFrom(this.#missing, this.times[0] ?? 0));
    this.#starts = this.#starts.slice(reads).map((start) => start - dropped);
  }

  /** Whether a line joins this read to the one before it. */
  isJoined(read: number, gaps: number[]): boolean {
    const before = this.times[read - 1];
    const time = this.times[read];
    if (before === undefined || time === undefined) return false;
    // A gap at the very time of a read may lie on either side of it.
    if ((gaps[firstFrom(gaps, before)] ?? Infinity) <= time) return false;
    if ((this.#missing[firstFrom(this.#missing, before)] ?? Infinity) < time) return false;
    if (time - before < SHORTEST_PAUSE) return true;
    // The slower side counts, so that a change of rate is no pause.
    const usual = Math.max(
      this.#usualInterval(read - 1 - NEIGHBOURS, read - 1),
      this.#usualInterval(read, read + NEIGHBOURS),
    );
    return usual === 0 || time - before <= LONG_PAUSE * usual;
  }

  /** The last value of the nearest read. In a gap or beyond the ends, that must be within `reach` seconds. */
  valueAt(time: number, reach: number, gaps: number[]): number | undefined {
    const next = firstFrom(this.times, time);
    const distance = (read: number) => Math.abs((this.times[read] ?? Infinity) - time);
    const nearest = distance(next - 1) < distance(next) ? next - 1 : next;
    if (distance(nearest) > reach && !this.isJoined(next, gaps)) return undefined;
    return this.values[this.startOf(nearest + 1) - 1];
  }

  copy(): Series {
    const copy = new Series(this.name);
    copy.unit = this.unit;
    copy.times = this.times.slice();
    copy.values = this.values.slice();
    copy.#missing = this.#missing.slice();
    copy.#starts = this.#starts.slice();
    return copy;
  }

  /** The second longest: one other pause does not count, but the rests between regular bursts do. */
  #usualInterval(firstRead: number, lastRead: number): number {
    const times = this.times.slice(Math.max(0, firstRead), lastRead + 1);
    const intervals = times.slice(1).map((time, index) => time - (times[index] ?? time));
    const [longest = 0, second = longest] = intervals.toSorted((a, b) => b - a);
    return second;
  }
}
