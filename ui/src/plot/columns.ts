// Reduces a series to what a screen can show of it.

import { firstFrom, type Series } from "./series.ts";

/** In epoch seconds. */
export interface Period {
  from: number;
  to: number;
}

/** The points that fall on one pixel of the time axis. */
export interface Column {
  time: number;
  first: number;
  least: number;
  most: number;
  last: number;
  /** A line comes to it from the column before. */
  isJoined: boolean;
}

/** With a read beyond each end, so that lines reach the edges. */
export function columnsOf(series: Series, gaps: number[], { from, to }: Period, pixels: number): Column[] {
  const { times, values } = series;
  const columns: Column[] = [];
  const begin = firstFrom(times, from);
  const end = firstFrom(times, to + 1e-6);
  let column: Column | undefined;
  let lastPixel = NaN;
  const firstRead = series.isJoined(begin, gaps) ? begin - 1 : begin;
  const endRead = series.isJoined(end, gaps) ? end + 1 : end;
  for (let read = firstRead; read < endRead; read++) {
    const time = times[read] ?? from;
    // Counted from a fixed time, so that the columns of a moving plot keep their points and do not flicker.
    const pixel = Math.floor(time / ((to - from) / pixels));
    const start = series.startOf(read);
    if (!column || pixel !== lastPixel) {
      const first = values[start] ?? 0;
      const isJoined = column !== undefined && series.isJoined(read, gaps);
      column = { time, first, least: first, most: first, last: first, isJoined };
      columns.push(column);
      lastPixel = pixel;
    }
    for (let index = start, stop = series.startOf(read + 1); index < stop; index++) {
      const value = values[index] ?? 0;
      if (value < column.least) column.least = value;
      if (value > column.most) column.most = value;
      column.last = value;
    }
  }
  return columns;
}
