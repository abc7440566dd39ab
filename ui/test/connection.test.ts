import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { setTimeout } from "node:timers/promises";
import { benchTest } from "./bench/bench.ts";
import { Cable } from "./bench/cable.ts";
import { numbered, printed } from "./bench/device.ts";
import { eventually } from "./bench/eventually.ts";

benchTest(
  "a dropped connection is announced, refuses keys, and returns with each line once",
  async (bench) => {
    const cable = new Cable();
    const { device, tab } = await bench.silentDevice(cable);
    const { rows } = await tab.size();
    device.say(printed(numbered(1, 30)));
    await tab.shows(/line 30/);

    await cable.cut();
    await tab.says("#banner", /Connection to uartist lost/);
    await tab.page.keyboard.type("lost");
    await tab.says(".toast", /Not sent/);
    device.say(printed(numbered(31, 40)));

    cable.mend();
    await tab.page.locator("#banner").waitFor({ state: "hidden" });
    device.say(printed(numbered(41, 45)));
    await eventually(async () => assert.deepEqual(await tab.rows(), [...numbered(47 - rows, 45), ""]));
    await tab.page.keyboard.press("Shift+PageUp");
    await eventually(async () => assert.deepEqual(await tab.rows(), numbered(1, rows)));
    await eventually(async () => assert.deepEqual(await tab.logLines(), numbered(1, 45)));
    await tab.page.keyboard.type("back");
    await device.hasReceived("back");
  },
);

benchTest("the page comes back by itself when uartist is started again", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  await bench.uartist.stop();
  await tab.says("#banner", /lost/);
  await bench.uartist.start("--port", device.path);
  device.say("a new run\r\n");
  await tab.shows(/a new run/);
  await tab.page.keyboard.type("x");
  await device.hasReceived("x");
});

benchTest("Ctrl+C gets through a flood at 3 Mbaud", async (bench, context) => {
  const { device, tab } = await bench.silentDevice();
  const bytesPerMs = 300;
  const start = Date.now();
  let lines = 0;
  // Only Ctrl+C ends the flood, so a key that waited behind the output would never arrive.
  const flood = setInterval(() => {
    let burst = "";
    while (lines * 60 < (Date.now() - start) * bytesPerMs)
      burst += `${`flood ${++lines} `.padEnd(58, "x")}\r\n`;
    device.say(burst);
  }, 10);
  try {
    await tab.shows(/flood \d{5}/);
    const pressed = Date.now();
    await tab.page.keyboard.press("Control+c");
    await device.hasReceived("\x03");
    context.diagnostic(`Ctrl+C was seen at the device after ${Date.now() - pressed} ms`);
  } finally {
    clearInterval(flood);
  }
  device.say("calm\r\n");
  await tab.shows(new RegExp(`flood ${lines} x+\\ncalm`));
  await eventually(async () => assert.equal((await tab.logLines()).at(-1), "calm"));
});

benchTest(
  "a stalled tab neither holds up the port nor grows the hub, and is repainted",
  async (bench, context) => {
    const { device, tab } = await bench.silentDevice();
    await tab.says("#status", /1 viewer/);
    const { rows } = await tab.size();
    const inspector = await bench.profile.newCDPSession(tab.page);
    await inspector.send("Debugger.enable");
    const paused = new Promise((resolve) => inspector.once("Debugger.paused", resolve));
    inspector.send("Runtime.evaluate", { expression: "debugger" }).catch(() => {});
    await paused;

    const burst = printed(numbered(1, 25_000).map((line) => line.padEnd(78, ".")));
    let said = 0;
    async function hubBytesAfter(text: string): Promise<number> {
      device.say(text);
      said += text.length;
      await eventually(async () => assert.equal((await bench.uartist.status()).rx_bytes, said));
      return bench.uartist.hubBytes();
    }
    // The first two bursts fill the port's own buffers.
    const before = await hubBytesAfter(`${burst}${burst}`);
    const growth = (await hubBytesAfter(`${burst.repeat(4)}the end`)) - before;
    context.diagnostic(`the hub grew by ${growth} bytes while ${4 * burst.length} passed`);
    // The allocator takes a megabyte or two at a time, so far more than that must pass.
    assert.ok(growth < 2 * burst.length);

    await inspector.send("Debugger.resume");
    await tab.says("#gap", /fell behind and skipped 1[01]\.\d MiB/);
    await tab.shows(new RegExp(`^line ${25_002 - rows}\\.+\\n[^]*line 25000\\.+\\nthe end$`));
  },
);

benchTest(
  "a flood of input is refused, leaves no hole in what is sent, and ends with Ctrl+C",
  async (bench) => {
    const { device, tab } = await bench.silentDevice();
    const port = device.path;
    // The paste takes many seconds, so the keys pile up behind it.
    const paste = { type: "paste", port, text: "p\r".repeat(30_000) };
    const keys = Array.from({ length: 3000 }, () => ({ type: "keys", port, text: "k" }));
    const end = [
      { type: "keys", port, text: "\x03" },
      { type: "keys", port, text: "calm" },
    ];
    const [first] = await tab.exchange([paste, ...keys, ...end], 1);
    assert.match(first?.type === "refused" ? first.message : "", /Not sent: keys are coming faster/);
    await eventually(() => assert.ok(device.received.endsWith("\x03calm"), device.received));
    assert.match(device.received.slice(0, -5), /^(p\r)*$/);
  },
);

benchTest("a message that is malformed or too large is refused with its reason", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const keys = { type: "keys", port: device.path };
  const refusal = async (message: object | string) => JSON.stringify(await tab.exchange([message], 1));
  assert.match(await refusal("{"), /Nothing was sent.*EOF/);
  assert.match(await refusal(keys), /missing field `text`/);
  assert.match(await refusal({ ...keys, text: "x".repeat(70_000) }), /text.*65536/);
  assert.match(await refusal({ ...keys, text: "x".repeat(530_000) }), /too long/);
  assert.match(await refusal({ type: "call", id: 1, op: "serial_send", args: {} }), /forbidden/);
  await tab.page.keyboard.type("fine");
  await device.hasReceived("fine");
});

benchTest("a stalled hub is noticed within 5 s, and keys that it held up are dropped", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const hub = await bench.uartist.hubPid();
  process.kill(hub, "SIGSTOP");
  try {
    const stopped = Date.now();
    await tab.enter("reboot");
    await tab.page.locator("#banner", { hasText: "lost" }).waitFor({ timeout: stopped + 5000 - Date.now() });
    // The page may notice a little before the hub would call the keys late.
    await setTimeout(1000);
  } finally {
    process.kill(hub, "SIGCONT");
  }
  await tab.page.locator("#banner").waitFor({ state: "hidden" });
  await tab.page.keyboard.type("fresh");
  await device.hasReceived("fresh");
});

benchTest(
  "a link with no token, or whose token has changed, leads to a page that says what to do",
  async (bench) => {
    await bench.uartist.start("--port", "demo", "--require-token");
    const stranger = await bench.profile.newPage();
    await stranger.goto(bench.uartist.url);
    assert.match(await stranger.locator("body").innerText(), /needs its link[^]*uartist open --print/);

    const tab = await bench.openTab({ url: await bench.uartist.link() });
    await tab.shows(/login:/);
    await bench.uartist.stop();
    await writeFile(bench.uartist.path("token"), "0123456789abcdef0123456789abcdef");
    await bench.uartist.start("--port", "demo", "--require-token");
    await tab.says("body", /needs its link[^]*uartist open --print/);
  },
);
