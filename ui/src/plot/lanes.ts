// Lays the scales out, one above the other. Heights are shares of the chart, from 0 at its foot.

import { element } from "../dom.ts";
import { visible } from "../visible-text.ts";
import type { Column } from "./columns.ts";
import { type Extent, padded, type Scale, ticksIn } from "./scales.ts";
import type { Series } from "./series.ts";

const LOWEST_LANE_PIXELS = 52;
const CAPTION_PIXELS = 15;
const TICK_PIXELS = 24;

export interface Line extends Extent {
  color: string;
  columns: Column[];
}

export interface Lane {
  top: number;
  /** Several if there are more scales than the chart has room for. They then lie over each other, with no axis. */
  scales: Scale<Line>[];
  heightOf: (value: number, scale: Scale) => number;
  ticks: { height: number; label: string }[];
}

export function lineOf({ name, unit }: Series, color: string, columns: Column[]): Line {
  const least = Math.min(...columns.map((column) => column.least));
  return { name, unit, color, columns, least, most: Math.max(...columns.map((column) => column.most)) };
}

function labelOf(value: number): string {
  return String(Number(value.toPrecision(15)));
}

export function lanesOf(scales: Scale<Line>[], pixels: number): Lane[] {
  const count = Math.min(scales.length, Math.max(1, Math.floor(pixels / LOWEST_LANE_PIXELS)));
  const room = 1 / count - (scales.length > 1 ? CAPTION_PIXELS / pixels : 0);
  return Array.from({ length: count }, (_, lane) => {
    const own = scales.filter((_scale, index) => Math.floor((index * count) / scales.length) === lane);
    const foot = 1 - (lane + 1) / count;
    const heightOf = (value: number, scale: Scale) => {
      const { least, most } = padded(scale);
      return foot + (room * (value - least)) / (most - least);
    };
    const ticks = (own.length === 1 ? own : []).flatMap((scale) =>
      ticksIn(padded(scale), (room * pixels) / TICK_PIXELS).map((value) => ({
        height: heightOf(value, scale),
        label: labelOf(value),
      })),
    );
    return { top: foot + 1 / count, scales: own, heightOf, ticks };
  });
}

/** Names the lane's series, and gives the ranges that no axis shows. */
export function captionOf({ top, scales }: Lane): HTMLElement {
  const caption = element("p", "caption");
  caption.style.top = `${100 * (1 - top)}%`;
  for (const { members, least, most } of scales) {
    for (const { name, color } of members) {
      const label = caption.appendChild(element("b", "", visible(name)));
      label.style.color = color;
    }
    const range = scales.length > 1 ? `${labelOf(least)} to ${labelOf(most)} ` : "";
    caption.append(element("span", "", visible(`${range}${members[0]?.unit ?? ""}`)));
  }
  return caption;
}
