import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import type { FromPage } from "../src/protocol.ts";
import { benchTest, type Bench } from "./bench/bench.ts";
import { Cable } from "./bench/cable.ts";
import { printed, type Device } from "./bench/device.ts";
import { eventually } from "./bench/eventually.ts";
import { hasLegend, heightOf, piecesOf, savedCsv } from "./bench/plot.ts";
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

/** A temperature, a pressure, and three axes of one size. */
function weather(step: number): string {
  const wave = (phase: number) => Math.sin(step / 3 + phase);
  const axes = ["x", "y", "z"].map((axis, phase) => `${axis}:${wave(phase).toFixed(2)}`);
  return `temp:${(21 + wave(0) / 5).toFixed(2)},pressure:${101_325 + Math.round(9 * wave(1))},${axes}\r\n`;
}

async function plotWeather(device: Device, tab: Tab): Promise<void> {
  await tab.button("Plot").click();
  for (let step = 0; step < 40; step++) {
    device.say(weather(step));
    await tab.page.waitForTimeout(25);
  }
}

benchTest(
  "series of different size get a lane each, or a scale each where there is no room",
  async (bench) => {
    const { device, tab } = await bench.silentDevice();
    await plotWeather(device, tab);
    await tab.says(".caption", /^temp\npressure\nxyz$/);
    for (const name of ["temp", "pressure", "z"]) assert.ok((await heightOf(tab, name)) > 40, name);

    await tab.page.setViewportSize({ width: 1366, height: 400 });
    await tab.says(".caption", /temp20\.8 to 21\.2 pressure101316 to 101334/);
    for (const name of ["temp", "pressure", "z"]) assert.ok((await heightOf(tab, name)) > 20, name);
  },
);

benchTest("a finger reads values, and holds the plot until Go live", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  await plotWeather(device, tab);
  const { x, y, width, height } = (await tab.page.locator(".u-over").boundingBox()) ?? assert.fail();
  const screen = await bench.profile.newCDPSession(tab.page);
  const touch = (type: "touchStart" | "touchMove", share: number) =>
    screen.send("Input.dispatchTouchEvent", {
      type,
      touchPoints: [{ x: x + width * share, y: y + height / 2 }],
    });
  const reading = () => tab.page.locator("#plot-legend").innerText();
  await touch("touchStart", 0.1);
  await tab.says("#plot-legend", /^\s*\d\d:\d\d:\d\d\.\d{3}\s*temp2\d/);
  const first = await reading();
  await touch("touchMove", 0.4);
  await screen.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  await eventually(async () => assert.notEqual(await reading(), first));
  await tab.says("#plot-legend", /^\s*\d\d:\d\d:\d\d\.\d{3}\s*temp2\d/);
  await tab.button("Go live").click();
  await tab.says("#plot-time", /Latest/);
});

benchTest(
  "a port's plot keeps its pause, its hidden series and its Clear while another shows",
  async (bench) => {
    const { first, second, tab } = await bench.twoDevices();
    await tab.button("Plot").click();
    second.say("old:1\r\nold:2\r\n");
    await hasLegend(tab, ["old 2"]);
    await tab.page.locator("#plot-clear").click();
    second.say("a:1,b:2\r\na:3,b:4\r\n");
    await hasLegend(tab, ["a 3", "b 4"]);
    await tab.page.locator(".key", { hasText: "b" }).click();
    await tab.button("Pause").click();
    await tab.pick(first.path);
    await tab.button("Pause").waitFor();
    second.say("a:5,b:6\r\n");
    await tab.pick(second.path);
    await tab.says(".key[aria-pressed=false]", /^b4$/);
    await tab.button("Go live").click();
    await hasLegend(tab, ["a 5", "b 6"]);
  },
);

benchTest(
  "a sensor that prints nan breaks its line and loses its value, and too many names are told",
  async (bench) => {
    const { device, tab } = await bench.silentDevice();
    await tab.button("Plot").click();
    for (const temp of [1, 2, 3, "nan", "nan", 4, 5, 6, "nan"]) {
      device.say(`temp:${temp},hum:40\r\n`);
      await setTimeout(100);
    }
    await hasLegend(tab, ["temp –", "hum 40"]);
    await eventually(async () =>
      assert.deepEqual([await piecesOf(tab, "temp"), await piecesOf(tab, "hum")], [2, 1]),
    );

    await tab.page.locator("#plot-clear").click();
    device.say(
      printed(
        [1, 2].map((value) => Array.from({ length: 40 }, (_, index) => `v${index}:${value}`).join(",")),
      ),
    );
    await tab.says("#plot-note", /Only the first 32/);
  },
);
