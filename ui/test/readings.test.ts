// What the plot keeps and draws, on times that a test can choose.
import assert from "node:assert/strict";
import { test } from "node:test";
import { columnsOf } from "../src/plot/columns.ts";
import { csvOf } from "../src/plot/csv.ts";
import { MOST_POINTS, MOST_SERIES, Readings, type Points } from "../src/plot/readings.ts";
import { type Extent, type Scale, scalesOf, ticksIn } from "../src/plot/scales.ts";

function named(name: string, times: number[], values = times): Points["series"][number] {
  return { name, unit: "", times, values };
}

function readingsOf(series: Points["series"], gaps: number[] = []): Readings {
  const readings = new Readings();
  readings.add({ series, gaps, missing: [], now: 100 });
  return readings;
}

/** The times at which a line begins. */
function beginnings(times: number[], gaps: number[] = []): number[] {
  return readingsOf([named("a", times)])
    .series.flatMap((series) => columnsOf(series, gaps, { from: 0, to: 100 }, 100_000))
    .filter(({ isJoined }) => !isJoined)
    .map(({ time }) => time);
}

void test("a pause breaks a line only if it is long for the line's own rate", () => {
  assert.deepEqual(beginnings([1, 1.1, 1.2, 1.3, 3, 3.1, 3.2]), [1, 3]);
  assert.deepEqual(beginnings([1, 50, 50.1, 50.2]), [1, 50]);
  assert.deepEqual(beginnings([10, 20, 30, 50, 60]), [10]);
  assert.deepEqual(beginnings([1, 1.001, 1.002, 1.2, 1.201]), [1]);
  assert.deepEqual(beginnings([1, 1.1, 1.2, 1.3, 11, 21, 31]), [1]);
  assert.deepEqual(beginnings([1, 1.1, 2, 2.1, 3, 3.1, 4, 4.1, 5, 5.1]), [1]);
});

void test("no line crosses a gap, also one at the time of a read", () => {
  assert.deepEqual(beginnings([1, 2, 3, 4], [2.5]), [1, 3]);
  assert.deepEqual(beginnings([1, 2, 3, 4], [2]), [1, 2, 3]);
});

void test("a pixel keeps the least and the most of its points", () => {
  const times = Array.from({ length: 100_000 }, (_, index) => Math.floor(index / 10) / 1000);
  const values = times
    .map(() => 0)
    .with(12_345, 9)
    .with(77_777, -9);
  const { series } = readingsOf([named("a", times, values)]);
  const columns = series.flatMap((one) => columnsOf(one, [], { from: 0, to: 10 }, 10));
  assert.deepEqual(
    columns.map(({ least, most }) => least + most),
    [0, 9, 0, 0, 0, 0, 0, -9, 0, 0],
  );
});

void test("the oldest points go, and names past the limit are left out", () => {
  const readings = new Readings();
  for (let now = 0; now < 300; now++) {
    const times = Array.from({ length: 5000 }, () => now);
    readings.add({ series: [named("a", times), named("b", times)], gaps: [], missing: [], now });
    assert.ok(readings.series.reduce((sum, { values }) => sum + values.length, 0) <= MOST_POINTS);
  }
  assert.ok(readings.first >= 200 && readings.first <= 220);
  assert.deepEqual(
    readings.series.map((one) => one.valueAt(250, 0, [])),
    [250, 250],
  );

  const crowded = readingsOf(Array.from({ length: 40 }, (_, index) => named(`n${index}`, [1, 2])));
  assert.deepEqual([crowded.series.length, crowded.hasLeftOut], [MOST_SERIES, true]);
});

void test("a name is drawn from its second value on, with its first", () => {
  const readings = readingsOf(Array.from({ length: 40 }, (_, index) => named(`n${index}`, [1])));
  assert.equal(readings.series.length, 0);
  readings.add({ series: [named("n39", [2])], gaps: [], missing: [], now: 100 });
  assert.equal(csvOf(readings), "time,n39\n0.0000,1\n1.0000,2\n");
});

void test("the CSV has a row for each line, and empty cells where a series has no point", () => {
  const readings = readingsOf([
    named('a,"b"', [5, 5, 7], [1, 2, 3]),
    named("x;=y", [5, 6]),
    named(";@z", [6, 7]),
  ]);
  assert.deepEqual(csvOf(readings).split("\n"), [
    `time,"a,""b""",x =y,' @z`,
    "0.0000,1,5,",
    "0.0000,2,,",
    "1.0000,,6,6",
    "2.0000,3,,7",
    "",
  ]);
});

function extent(name: string, least: number, most: number, unit = ""): Extent {
  return { name, least, most, unit };
}

function grouped(extents: Extent[], earlier: Scale[] = []): string {
  return scalesOf(extents, earlier)
    .map(({ members }) => members.map(({ name }) => name).join(""))
    .join(" ");
}

void test("series share a scale only if they have one unit, and the changes of each show on it", () => {
  assert.equal(grouped([extent("t", 20, 22), extent("p", 101_320, 101_330), extent("s", 21, 21)]), "ts p");
  assert.equal(grouped([extent("x", -1, 1), extent("y", -2, 1), extent("z", 9.7, 9.9)]), "xy z");
  assert.equal(grouped([extent("v", 0, 3, "V"), extent("i", 0, 2, "A")]), "v i");
  const drifted = [extent("a", 0, 10), extent("b", 0, 1)];
  assert.equal(grouped(drifted), "a b");
  assert.equal(grouped(drifted, scalesOf([extent("a", 0, 10), extent("b", 0, 5)], [])), "ab");
});

void test("an axis has at least two round values, whatever its range", () => {
  assert.deepEqual(ticksIn({ least: -0.4, most: 10.4 }, 3), [0, 5, 10]);
  for (const [least, most] of [
    [20.77, 21.23],
    [101_314.6, 101_335.4],
    [1.1e-9, 1.9e-9],
    [-1e30, 3e30],
  ] as const) {
    const ticks = ticksIn({ least, most }, 1);
    assert.ok(
      ticks.length >= 2 && ticks.length <= 5 && ticks.every((tick) => tick >= least && tick <= most),
      `${ticks}`,
    );
  }
  assert.deepEqual(ticksIn({ least: -Infinity, most: Infinity }, 3), []);
});
