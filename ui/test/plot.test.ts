import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import type { FromPage } from "../src/protocol.ts";
import { benchTest, type Bench } from "./bench/bench.ts";
import { Cable } from "./bench/cable.ts";
import { printed, type Device } from "./bench/device.ts";
import { eventually } from "./bench/eventually.ts";
import { hasLegend, piecesOf, savedCsv } from "./bench/plot.ts";
import type { Tab } from "./bench/tab.ts";

async function plotting(bench: Bench, cable?: Cable): Promise<{ device: Device; tab: Tab }> {
  const { device, tab } = await bench.silentDevice(cable);
  await tab.button("Plot").click();
  await tab.page.getByLabel("Time shown").selectOption("All");
  return { device, tab };
}

function withoutTimes(lines: string[]): string[] {
  return lines.map((line) => line.replace(/^\d+\.\d{4},/, ""));
}

async function pointAt(tab: Tab, share: number): Promise<void> {
  const box = (await tab.page.locator(".u-over").boundingBox()) ?? assert.fail("no plot shows");
  await tab.page.mouse.move(box.x + 1 + (box.width - 2) * share, box.y + box.height / 2);
}

/** In seconds, read from the times under the pointer at both ends. */
async function periodShown(tab: Tab): Promise<number> {
  const timeAt = async (share: number) => {
    await pointAt(tab, share);
    return Date.parse(`2000-01-01T${await tab.page.locator("#plot-time").innerText()}Z`) / 1000;
  };
  const from = await timeAt(0);
  return ((await timeAt(1)) - from + 86_400) % 86_400;
}

benchTest(
  "the plot draws the demo's sensor, hides a series, zooms, and says what it expects",
  async (bench) => {
    await bench.uartist.start("--port", "demo");
    const call = await bench.uartist.mcpAgent();
    const login = await call("serial_connect", { port: "demo", login_user: "root", login_pass: "demo" });
    assert.equal(login.state, "prompt");
    const tab = await bench.openTab();
    const { page } = tab;
    await tab.button("Plot").click();
    await tab.says("#plot-empty", /No numbers yet.*temp:21\.5/s);
    await tab.enter("sensor");
    await tab.says(".key", /^temp2\d.*\nhum\d\d.*$/);
    const hum = page.locator(".key", { hasText: "hum" });
    await eventually(async () => assert.notEqual(await piecesOf(tab, "hum"), 0));
    await hum.click();
    await eventually(async () => assert.equal(await piecesOf(tab, "hum"), 0));
    assert.ok((await piecesOf(tab, "temp")) > 0);
    await hum.click();
    await eventually(async () => assert.notEqual(await piecesOf(tab, "hum"), 0));

    await tab.button("Pause").click();
    await tab.button("Go live").waitFor();
    const whole = await periodShown(tab);
    await pointAt(tab, 0.25);
    await page.mouse.down();
    await pointAt(tab, 0.75);
    await page.mouse.up();
    await eventually(async () => assert.equal(((await periodShown(tab)) / whole).toFixed(1), "0.5"));
    await pointAt(tab, 0.5);
    await page.mouse.wheel(0, -100);
    await eventually(async () => assert.equal(((await periodShown(tab)) / whole).toFixed(1), "0.4"));
    await page.locator(".u-over").dblclick();
    await tab.button("Pause").waitFor();

    await page.keyboard.press("Control+C");
    await tab.shows(/\^C/);
    await eventually(async () => {
      await page.locator("#plot-clear").click();
      assert.equal(await page.locator("#plot-empty").isVisible(), true);
    });

    assert.match(
      await (await fetch(`${bench.uartist.url}/licenses.txt`)).text(),
      /^uplot\n\nThe MIT License/m,
    );
  },
);

benchTest(
  "a paused plot keeps its points, tells the one under the pointer, and misses none",
  async (bench) => {
    const { device, tab } = await plotting(bench);
    device.say("v=0.5V\r\nv=1.5V\r\n");
    await hasLegend(tab, ["v 1.5 V"]);
    await setTimeout(1100);
    device.say("v=2.5V\r\n");
    await hasLegend(tab, ["v 2.5 V"]);
    await tab.button("Pause").click();
    await tab.button("Go live").waitFor();
    device.say("v=3.5V\r\n");
    await tab.shows(/3\.5V/);
    await pointAt(tab, 0);
    await hasLegend(tab, ["v 1.5 V"]);
    assert.deepEqual(withoutTimes(await savedCsv(tab)), ["time,v", "0.5", "1.5", "2.5"]);
    await tab.button("Go live").click();
    await hasLegend(tab, ["v 3.5 V"]);
  },
);

benchTest(
  "a device's names stay text in the legend and the CSV, and huge numbers are drawn",
  async (bench) => {
    const { device, tab } = await plotting(bench);
    device.say(printed(['{"=1+1":1,"<b>x</b>":1e30,"time":3}', '{"=1+1":4,"<b>x</b>":-1e30,"time":6}']));
    await hasLegend(tab, ["=1+1 4", "<b>x</b> -1e+30", "time 6"]);
    await eventually(async () => assert.notEqual(await piecesOf(tab, "<b>x"), 0));
    assert.deepEqual(withoutTimes(await savedCsv(tab)), [
      "time,'=1+1,<b>x</b>,device time",
      "1,1e+30,3",
      "4,-1e+30,6",
    ]);
  },
);

benchTest("a lost connection and a released port break a line, and other series do not", async (bench) => {
  const cable = new Cable();
  const { device, tab } = await plotting(bench, cable);
  // Each call makes a read of its own, and two reads alone have no rate that a pause could be long for.
  async function addsPoint(name: string, value: number): Promise<void> {
    await setTimeout(300);
    device.say(`${name}:${value}\r\n`.repeat(2));
    await tab.says(".key", new RegExp(`${name}${value}`));
  }
  const hasPieces = (name: string, count: number) =>
    eventually(async () => assert.equal(await piecesOf(tab, name), count));

  await addsPoint("whole", 10);
  await addsPoint("cut", 20);
  await addsPoint("whole", 11);
  await hasPieces("whole", 1);
  await cable.cut();
  await tab.says("#banner", /Connection to uartist lost/);
  cable.mend();
  await addsPoint("cut", 21);
  await hasPieces("cut", 2);

  await addsPoint("lent", 30);
  await tab.button("Release").click();
  await tab.button("Resume").click();
  await tab.button("Release").waitFor();
  device.say("\r\n");
  await addsPoint("lent", 31);
  await hasPieces("lent", 2);
  assert.equal((await savedCsv(tab)).length, 1 + 12);
});

benchTest("a burst reaches the plot whole, also on a read-only page", async (bench) => {
  const { device, tab } = await plotting(bench);
  device.say("n:-1\r\nn:0\r\n");
  await hasLegend(tab, ["n 0"]);
  const counts = Array.from({ length: 20_000 }, (_, index) => String(index + 1));
  device.say(printed(counts.map((count) => `n:${count}`)));
  await hasLegend(tab, ["n 20000"]);
  assert.deepEqual(withoutTimes(await savedCsv(tab)), ["time,n", "-1", "0", ...counts]);

  const watcher = await bench.openTab({ url: await bench.uartist.link("--read-only") });
  await watcher.button("Plot").click();
  await hasLegend(watcher, ["n 20000"]);
  assert.ok(await watcher.button("Export").isHidden());
});

benchTest("the plot asks only while it shows, and only shows its own port's numbers", async (bench) => {
  const { first, second, tab } = await bench.twoDevices();
  const sent: FromPage[] = [];
  tab.page.on("websocket", (socket) =>
    socket.on("framesent", ({ payload }) => sent.push(JSON.parse(String(payload)))),
  );
  const polls = () => sent.filter((message) => message.type === "call" && message.op === "plot").length;
  async function pollsAfterPings(): Promise<number> {
    const from = sent.length;
    await eventually(() =>
      assert.ok(sent.slice(from).filter(({ type }) => type === "ping").length >= 2, "too few pings"),
    );
    return polls();
  }
  await tab.page.reload();
  first.say("\r\nfirst:0\r\nfirst:1\r\n");
  second.say("\r\nsecond:0\r\nsecond:2\r\n");
  assert.equal(await pollsAfterPings(), 0);
  await tab.button("Plot").click();
  await hasLegend(tab, ["second 2"]);
  await tab.page.keyboard.press("Control+Shift+ArrowLeft");
  await hasLegend(tab, ["first 1"]);

  await tab.button("Log").click();
  const before = await pollsAfterPings();
  first.say("first:3\r\n");
  assert.equal(await pollsAfterPings(), before);
  await tab.button("Plot").click();
  await hasLegend(tab, ["first 3"]);
});
