// Measures the page while it plots a flood, beside the same page when idle. Prints JSON lines and a table.
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { Bench } from "./bench/bench.ts";
import { chromiumProfile, closeBrowsers } from "./bench/browsers.ts";
import type { Device } from "./bench/device.ts";
import { hasLegend, savedCsv } from "./bench/plot.ts";
import type { Tab } from "./bench/tab.ts";

const LINES_PER_SECOND = 10_000;
const SECONDS = 10;
const SERIES = 2;
const KEY_INTERVAL_MS = 30;

interface Spread {
  median: number;
  p99: number;
  samples: number;
}

function spreadOf(samples: number[]): Spread {
  const sorted = samples.toSorted((a, b) => a - b);
  const at = (share: number) => Number(sorted[Math.ceil(sorted.length * share) - 1]?.toFixed(1));
  return { median: at(0.5), p99: at(0.99), samples: samples.length };
}

async function print(device: Device, linesPerSecond: number): Promise<number> {
  const start = performance.now();
  let sent = 0;
  while (sent < linesPerSecond * SECONDS) {
    await setTimeout(2);
    const due = Math.floor(Math.min(SECONDS, (performance.now() - start) / 1000) * linesPerSecond);
    let text = "";
    for (; sent < due; sent++) {
      text += `wave:${Math.sin(sent / 2000).toFixed(3)},noise:${((sent * 7919) % 1000) / 1000}\r\n`;
    }
    device.say(text);
  }
  return sent;
}

function frameIntervals(tab: Tab): Promise<number[]> {
  return tab.page.evaluate(async (ms) => {
    const intervals: number[] = [];
    let last = await new Promise(requestAnimationFrame);
    for (const end = last + ms; last < end;) {
      const now = await new Promise(requestAnimationFrame);
      intervals.push(now - last);
      last = now;
    }
    return intervals;
  }, SECONDS * 1000);
}

/** Each includes the way from this script into the browser, and back from the pseudo-terminal. */
async function keyTimes(tab: Tab, device: Device): Promise<number[]> {
  const times: number[] = [];
  const end = performance.now() + SECONDS * 1000;
  while (performance.now() < end) {
    const pressed = performance.now();
    const arrival = device.nextBytes().then(() => performance.now());
    const [arrived] = await Promise.all([arrival, tab.page.keyboard.press("x")]);
    times.push(arrived - pressed);
    await setTimeout(KEY_INTERVAL_MS);
  }
  return times;
}

async function measure(tab: Tab, device: Device, linesPerSecond: number) {
  const [lines, frames, keys] = await Promise.all([
    print(device, linesPerSecond),
    frameIntervals(tab),
    keyTimes(tab, device),
  ]);
  // Once this shows, all before it has come or is lost.
  device.say(`end:${lines}\r\n`.repeat(2));
  await tab.says(".key", new RegExp(`^end${lines}$`, "m"));
  const [header = [], ...rows] = (await savedCsv(tab)).map((line) => line.split(","));
  const columns = ["wave", "noise"].map((name) => header.indexOf(name));
  const plotted = rows.flatMap((cells) => columns.filter((column) => cells[column])).length;
  await tab.page.locator("#plot-clear").click();
  await hasLegend(tab, []);
  const result = {
    part: "plot",
    lines_per_second: linesPerSecond,
    seconds: SECONDS,
    points_sent: lines * SERIES,
    points_plotted: plotted,
    frame_interval_ms: spreadOf(frames),
    key_to_device_ms: spreadOf(keys),
  };
  console.log(JSON.stringify(result));
  return result;
}

const bench = new Bench(await mkdtemp(join(tmpdir(), "uartist-")), await chromiumProfile());
try {
  const { device, tab } = await bench.silentDevice();
  await tab.button("Plot").click();
  const runs = [await measure(tab, device, 0), await measure(tab, device, LINES_PER_SECOND)];
  const spelled = ({ median, p99 }: Spread) => `${median} ms, ${p99} ms`;
  const table = [
    ["", "Idle", `${LINES_PER_SECOND.toLocaleString("en")} lines a second`],
    ["---", "---", "---"],
    ["Points that reached the plot", ...runs.map((run) => `${run.points_plotted} of ${run.points_sent}`)],
    ["Frame interval: median, 99th percentile", ...runs.map((run) => spelled(run.frame_interval_ms))],
    [
      "A key's time to the device: median, 99th percentile",
      ...runs.map((run) => spelled(run.key_to_device_ms)),
    ],
  ];
  console.log(`\n${table.map((cells) => `| ${cells.join(" | ")} |`).join("\n")}`);
  if (bench.pageErrors.length > 0) throw new Error(bench.pageErrors.join("\n"));
} finally {
  await bench.clear().finally(closeBrowsers);
}
