// Finds a protocol's frames among the hex view's rows, which only silences divide.

import type { Args } from "../hub.ts";
import type { Frame } from "./frames.ts";

export type Protocol = Args<"name_frames">["protocol"];
/** Undefined stands where traffic was skipped. */
type Row = Pick<Frame, "direction" | "hex"> | undefined;

const DELIMITERS = { cobs: "00", slip: "C0", nmea: "0A" };
const LONGEST_MODBUS_FRAME = 256;
const SHORTEST_MODBUS_FRAME = 4;

/** For each row, the hex of the frames that end in it. */
export function framesEndingIn(rows: Row[], protocol: Protocol): string[][] {
  return protocol === "modbus" ? modbusFrames(rows) : delimitedFrames(rows, DELIMITERS[protocol]);
}

function delimitedFrames(rows: Row[], delimiter: string): string[][] {
  let begun = { rx: "", tx: "" };
  return rows.map((row) => {
    if (!row) {
      begun = { rx: "", tx: "" };
      return [];
    }
    const { direction, hex } = row;
    const frames: string[] = [];
    let start = 0;
    for (let at = hex.indexOf(delimiter); at >= 0; at = hex.indexOf(delimiter, at + 1)) {
      // These are the halves of two bytes.
      if (at % 2 === 1) continue;
      const frame = begun[direction] + hex.slice(start, at + 2);
      if (frame !== delimiter) frames.push(frame);
      begun[direction] = "";
      start = at + 2;
    }
    begun[direction] += hex.slice(start);
    return frames;
  });
}

/** Modbus has no delimiter, so rows belong together if their CRC is right together. Any other row stands alone. */
function modbusFrames(rows: Row[]): string[][] {
  const frames: string[][] = [];
  while (frames.length < rows.length) {
    const first = frames.length;
    const parts = rows.slice(first, lastRowOfModbusFrame(rows, first) + 1);
    const hex = parts.map((row) => row?.hex ?? "").join("");
    frames.push(...parts.slice(1).map(() => []), hex ? [hex] : []);
  }
  return frames;
}

function lastRowOfModbusFrame(rows: Row[], first: number): number {
  let [crc, length, last] = [0xffff, 0, first];
  for (let index = first; index < rows.length; index++) {
    const row = rows[index];
    if (!row || row.direction !== rows[first]?.direction) break;
    length += row.hex.length / 2;
    if (length > LONGEST_MODBUS_FRAME) break;
    crc = modbusCrc(crc, row.hex);
    // The search goes on, since a frame that ends in 00 also looks right without that byte.
    if (crc === 0 && length >= SHORTEST_MODBUS_FRAME) last = index;
  }
  return last;
}

function modbusCrc(before: number, hex: string): number {
  let crc = before;
  for (let at = 0; at < hex.length; at += 2) {
    crc ^= Number.parseInt(hex.slice(at, at + 2), 16);
    for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >>> 1) ^ 0xa001 : crc >>> 1;
  }
  return crc;
}
