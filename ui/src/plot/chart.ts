import uPlot from "uplot";
import { clamp } from "../clamp.ts";
import { element } from "../dom.ts";
import { formatInstant } from "../format.ts";
import type { Period } from "./columns.ts";
import { captionOf, type Lane, lanesOf, type Line } from "./lanes.ts";
import { type Scale, scalesOf } from "./scales.ts";

const FONT = "11px system-ui, sans-serif";
const DIGIT_WIDTH = 7;
const TOP_PADDING = 8;
const TIME_AXIS_HEIGHT = 22;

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
  touch: () => void;
}

/** The canvas with its axes. It draws the lines itself, since uPlot's own series must share their times and axes. */
export class Chart {
  readonly #box: HTMLElement;
  readonly #plot: uPlot;
  #picture: Picture = { period: { from: 0, to: 1 }, lines: [], gaps: [] };
  #scales: Scale<Line>[] = [];
  #lanes: Lane[] = [];
  readonly #captions = element("div", "captions");

  constructor(box: HTMLElement, on: Listeners) {
    this.#box = box;
    const stroke = () => getComputedStyle(box).color;
    const grid = { stroke: () => getComputedStyle(box).borderColor, width: 1 };
    const axis = { stroke, grid, font: FONT, ticks: { show: false }, gap: 4 };
    const ticks = () => this.#lanes.flatMap((lane) => lane.ticks);
    const options: uPlot.Options = {
      width: box.clientWidth,
      height: box.clientHeight,
      padding: [TOP_PADDING, 12, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        drag: { setScale: false, dist: 4 },
        bind: { dblclick: () => null },
      },
      scales: {
        x: { range: () => [this.#picture.period.from, this.#picture.period.to] },
        y: { range: [0, 1] },
      },
      series: [{}, { paths: () => null, points: { show: false } }],
      axes: [
        {
          ...axis,
          size: TIME_AXIS_HEIGHT,
          space: 90,
          values: (_, times, _axis, _space, step) => timeLabels(times, step),
        },
        {
          ...axis,
          splits: () => ticks().map(({ height }) => height),
          values: () => ticks().map(({ label }) => label),
          size: (_, labels: string[] | null) =>
            12 + DIGIT_WIDTH * Math.max(4, ...(labels ?? []).map((label) => label.length)),
        },
      ],
      hooks: {
        draw: [(plot) => paint(plot, this.#lanes, this.#picture.gaps, stroke())],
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
    this.#plot.over.append(this.#captions);
    for (const type of ["pointerdown", "pointermove"] as const) {
      this.#plot.over.addEventListener(type, (event) => {
        if (event.pointerType === "mouse") return;
        // The browser would otherwise follow a tap with a mouse's events, which zoom.
        event.preventDefault();
        const { left, width } = this.#plot.over.getBoundingClientRect();
        if (event.buttons > 0) on.touch();
        this.#plot.setCursor({ left: clamp(event.clientX - left, 0, width), top: 0 });
      });
    }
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

  /** A finger leaves the cursor where it was lifted. */
  dropCursor(): void {
    this.#plot.setCursor({ left: -10, top: -10 });
  }

  draw(picture: Picture): void {
    this.#picture = picture;
    const plot = this.#plot;
    const { clientWidth: width, clientHeight: height } = this.#box;
    this.#scales = scalesOf(picture.lines, this.#scales);
    this.#lanes = lanesOf(this.#scales, height - TOP_PADDING - TIME_AXIS_HEIGHT);
    this.#captions.replaceChildren(...(this.#scales.length > 1 ? this.#lanes.map(captionOf) : []));
    plot.batch(() => {
      if (width !== plot.width || height !== plot.height) plot.setSize({ width, height });
      plot.setData([
        [picture.period.from, picture.period.to],
        [0, 1],
      ]);
      // The axis has new labels, though its range is the same.
      plot.redraw(false, true);
    });
  }
}

function timeLabels(times: number[], step: number): string[] {
  return times.map((time) => formatInstant(Math.round(time * 1000)).slice(0, step < 1 ? 12 : 8));
}

function paint(plot: uPlot, lanes: Lane[], gaps: number[], gapColor: string): void {
  const { ctx: canvas, bbox } = plot;
  const pixel = uPlot.pxRatio;
  const xOf = (time: number) => plot.valToPos(time, "x", true);
  canvas.save();
  canvas.beginPath();
  canvas.rect(bbox.left - 2 * pixel, bbox.top, bbox.width + 4 * pixel, bbox.height);
  canvas.clip();
  canvas.lineWidth = pixel;

  function paintLine({ color, columns }: Line, yOf: (value: number) => number): void {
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

  for (const { scales, heightOf } of lanes) {
    for (const scale of scales) {
      for (const line of scale.members)
        paintLine(line, (value) => plot.valToPos(heightOf(value, scale), "y", true));
    }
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
