import uPlot from "uplot";
import { formatInstant } from "../format.ts";
import type { Column, Period } from "./columns.ts";

const FONT = "11px system-ui, sans-serif";
const DIGIT_WIDTH = 7;

export interface Line {
  color: string;
  columns: Column[];
}

export interface Picture {
  period: Period;
  lines: Line[];
  gaps: number[];
}

interface Listeners {
  select: (period: Period) => void;
  /** A factor above 1 asks for a longer period. */
  zoom: (factor: number, around: number) => void;
  point: () => void;
}

/** The canvas with its axes. It draws the lines itself, since uPlot's own series must share their times. */
export class Chart {
  readonly #box: HTMLElement;
  readonly #plot: uPlot;
  #picture: Picture = { period: { from: 0, to: 1 }, lines: [], gaps: [] };

  constructor(box: HTMLElement, on: Listeners) {
    this.#box = box;
    const stroke = () => getComputedStyle(box).color;
    const grid = { stroke: () => getComputedStyle(box).borderColor, width: 1 };
    const axis = { stroke, grid, font: FONT, ticks: { show: false }, gap: 4 };
    const options: uPlot.Options = {
      width: box.clientWidth,
      height: box.clientHeight,
      padding: [8, 12, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        drag: { setScale: false, dist: 4 },
        bind: { dblclick: () => null },
      },
      scales: {
        x: { range: () => [this.#picture.period.from, this.#picture.period.to] },
        y: { range: () => rangeOf(this.#picture.lines) },
      },
      series: [{}, { paths: () => null, points: { show: false } }],
      axes: [
        { ...axis, size: 22, space: 90, values: (_, times, _axis, _space, step) => timeLabels(times, step) },
        {
          ...axis,
          space: 24,
          values: (_, values) => values.map((value) => String(Number(value.toPrecision(15)))),
          size: (_, labels: string[] | null) =>
            12 + DIGIT_WIDTH * Math.max(4, ...(labels ?? []).map((label) => label.length)),
        },
      ],
      hooks: {
        draw: [(plot) => paint(plot, this.#picture, stroke())],
        setCursor: [on.point],
        setSelect: [
          (plot) => {
            const { left, width } = plot.select;
            plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
            if (width > 0)
              on.select({ from: plot.posToVal(left, "x"), to: plot.posToVal(left + width, "x") });
          },
        ],
      },
    };
    this.#plot = new uPlot(options, [[], []], box);
    this.#plot.over.addEventListener(
      "wheel",
      (event) => {
        event.preventDefault();
        const around = this.pointedTime;
        if (event.deltaY !== 0 && around !== undefined) on.zoom(1.25 ** Math.sign(event.deltaY), around);
      },
      { passive: false },
    );
  }

  get pointedTime(): number | undefined {
    const { left = -1 } = this.#plot.cursor;
    return left < 0 ? undefined : this.#plot.posToVal(left, "x");
  }

  draw(picture: Picture): void {
    this.#picture = picture;
    const plot = this.#plot;
    const { clientWidth: width, clientHeight: height } = this.#box;
    plot.batch(() => {
      if (width !== plot.width || height !== plot.height) plot.setSize({ width, height });
      plot.setData([[picture.period.from, picture.period.to], rangeOf(picture.lines)]);
    });
  }
}

function timeLabels(times: number[], step: number): string[] {
  return times.map((time) => formatInstant(Math.round(time * 1000)).slice(0, step < 1 ? 12 : 8));
}

function rangeOf(lines: Line[]): [number, number] {
  let [least, most] = [Infinity, -Infinity];
  for (const column of lines.flatMap(({ columns }) => columns)) {
    least = Math.min(least, column.least);
    most = Math.max(most, column.most);
  }
  if (least > most) return [0, 1];
  const margin = Math.max((most - least) * 0.08, Math.abs(most) * 1e-12);
  const room = least === most ? Math.abs(most) * 0.05 || 1 : margin;
  return [least - room, most + room];
}

function paint(plot: uPlot, { lines, gaps }: Picture, gapColor: string): void {
  const { ctx: canvas, bbox } = plot;
  const pixel = uPlot.pxRatio;
  const xOf = (time: number) => plot.valToPos(time, "x", true);
  const yOf = (value: number) => plot.valToPos(value, "y", true);
  canvas.save();
  canvas.beginPath();
  canvas.rect(bbox.left - 2 * pixel, bbox.top, bbox.width + 4 * pixel, bbox.height);
  canvas.clip();
  canvas.lineWidth = pixel;

  for (const { color, columns } of lines) {
    canvas.strokeStyle = canvas.fillStyle = color;
    canvas.beginPath();
    for (const [index, { time, first, least, most, last, isJoined }] of columns.entries()) {
      const x = xOf(time);
      if (isJoined) canvas.lineTo(x, yOf(first));
      canvas.moveTo(x, yOf(last));
      // A rectangle costs far less than a stroke that doubles back on itself.
      if (least < most) canvas.fillRect(x - pixel / 2, yOf(most), pixel, yOf(least) - yOf(most));
      const isAlone = !isJoined && !columns[index + 1]?.isJoined;
      if (isAlone) canvas.fillRect(x - 2 * pixel, yOf(last) - 2 * pixel, 4 * pixel, 4 * pixel);
    }
    canvas.stroke();
  }

  canvas.strokeStyle = gapColor;
  canvas.setLineDash([3 * pixel, 3 * pixel]);
  canvas.beginPath();
  for (const x of new Set(gaps.map((time) => Math.round(xOf(time))))) {
    canvas.moveTo(x, bbox.top);
    canvas.lineTo(x, bbox.top + bbox.height);
  }
  canvas.stroke();
  canvas.restore();
}
