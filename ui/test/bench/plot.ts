import assert from "node:assert/strict";
import { eventually } from "./eventually.ts";
import type { Tab } from "./tab.ts";

/** Waits until the legend has these entries, such as "temp 21.5 C". */
export async function hasLegend(tab: Tab, wanted: string[]): Promise<void> {
  await eventually(async () => {
    const parts = await tab.page.locator(".key :is(.name, .value)").allTextContents();
    assert.equal(parts.join(" "), wanted.join(" "));
  });
}

/** The saved file's lines. */
export async function savedCsv(tab: Tab): Promise<string[]> {
  return (await tab.save(tab.button("CSV"))).text.trimEnd().split("\n");
}

/** How many separate pieces the canvas has in a series' colour, from left to right. */
export async function piecesOf(tab: Tab, name: string): Promise<number> {
  const inked = new Set((await inkOf(tab, name)).columns);
  // A line of the grid may dim a pixel or two.
  return [...inked].filter((x) => [1, 2, 3].every((back) => !inked.has(x - back))).length;
}

/** From the series' lowest pixel to its highest. */
export async function heightOf(tab: Tab, name: string): Promise<number> {
  const { rows } = await inkOf(tab, name);
  return Math.max(...rows) - Math.min(...rows);
}

function inkOf(tab: Tab, name: string): Promise<{ columns: number[]; rows: number[] }> {
  const swatch = tab.page.locator(".key", { hasText: name }).locator(".swatch");
  return swatch.evaluate((element) => {
    const color = (getComputedStyle(element).color.match(/\d+/g) ?? []).map(Number);
    const canvas = document.querySelector<HTMLCanvasElement>("#plot canvas");
    const image = canvas?.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height);
    if (!image) throw new Error("The plot has no canvas.");
    const { data, width } = image;
    const [columns, rows] = [new Set<number>(), new Set<number>()];
    for (let at = 0; at < data.length; at += 4) {
      const isNear = color.every((part, index) => Math.abs(part - (data[at + index] ?? 0)) < 40);
      if (!isNear || (data[at + 3] ?? 0) <= 60) continue;
      columns.add((at / 4) % width);
      rows.add(Math.floor(at / 4 / width));
    }
    return { columns: [...columns], rows: [...rows] };
  });
}
