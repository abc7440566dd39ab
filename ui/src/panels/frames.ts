import type { Chunk } from "../protocol.ts";

/** A stream that never falls silent is cut here, so that no row grows without end. */
const LONGEST_FRAME = 1024;
const BYTES_PER_LINE = 16;

/** Bytes in one direction with no silence among them. */
export interface Frame {
  direction: Chunk["direction"];
  start: number;
  end: number;
  hex: string;
  /** Since the frame before. */
  silenceMs: number | undefined;
}

/** Adds a chunk to the last frame if it belongs there, or starts the next. Returns its frame. */
export function extend(last: Frame | undefined, { ts, direction, hex }: Chunk, gapMs: number): Frame {
  const silenceMs = last && Math.max(0, (ts - last.end) * 1000);
  if (last?.direction === direction && (silenceMs ?? 0) < gapMs && last.hex.length < 2 * LONGEST_FRAME) {
    last.hex += hex;
    last.end = ts;
    return last;
  }
  return { direction, start: ts, end: ts, hex, silenceMs };
}

/** One line of a saved file. */
export function spelled({ start, direction, hex }: Frame): string {
  return `${new Date(start * 1000).toISOString()} ${direction.toUpperCase()} ${hex.match(/../g)?.join(" ")}`;
}

/** The two columns of a hex dump. */
export function dump({ hex }: Frame): { bytes: string; characters: string } {
  const lines = (hex.match(new RegExp(`.{1,${2 * BYTES_PER_LINE}}`, "g")) ?? []).map(
    (line) => line.match(/../g) ?? [],
  );
  return {
    bytes: lines.map((pairs) => pairs.join(" ")).join("\n"),
    characters: lines.map((pairs) => pairs.map(character).join("")).join("\n"),
  };
}

function character(pair: string): string {
  const code = Number.parseInt(pair, 16);
  return code >= 0x20 && code < 0x7f ? String.fromCodePoint(code) : "·";
}
