import assert from "node:assert/strict";
import { benchTest, type Bench } from "./bench/bench.ts";
import { chromiumProfile } from "./bench/browsers.ts";
import type { Device } from "./bench/device.ts";
import { eventually } from "./bench/eventually.ts";
import { Tab } from "./bench/tab.ts";

async function sketch(bench: Bench): Promise<{ device: Device; tab: Tab }> {
  const device = await bench.plug();
  await bench.uartist.configure(`[devices.uno]\nport = '${device.path}'\ndevice = "arduino"\n`);
  await bench.uartist.start("--port", "uno");
  const tab = await bench.openTab();
  await tab.isStretched();
  await tab.button("Use line mode").click();
  await tab.lacks("#line-offer");
  return { device, tab };
}

async function hasLine(tab: Tab, text: string): Promise<void> {
  await eventually(async () => assert.equal(await tab.page.getByLabel("Line to send").inputValue(), text));
}

benchTest("a device with no echo is offered line mode, in which a typo is never sent", async (bench) => {
  const { device, tab } = await sketch(bench);
  const { keyboard } = tab.page;
  await keyboard.type("LED OM");
  await keyboard.press("Backspace");
  await keyboard.type("N");

  // Until Enter the line holds no agent up.
  const reply = bench.uartist.agent("send", { command: "TEMP?" });
  await device.hasReceived("TEMP?\n");
  device.say("21.5\r\n");
  assert.equal((await reply).output, "21.5");
  await keyboard.press("Enter");
  await device.hasReceived("TEMP?\nLED ON\n");
  await tab.shows(/^21\.5\nLED ON\n/m);

  // Nor does it after Enter, though the sketch has no answer to it.
  const next = bench.uartist.agent("send", { command: "HUM?" });
  await device.hasReceived("TEMP?\nLED ON\nHUM?\n");
  device.say("40\r\n");
  assert.equal((await next).output, "40");

  await keyboard.type("given up");
  await keyboard.press("Control+c");
  await hasLine(tab, "");
  await tab.page.locator(".xterm-screen").click();
  await keyboard.press("Control+d");
  await tab.enter("b");
  await device.hasReceived("TEMP?\nLED ON\nHUM?\n\x04b\n");
});

benchTest("earlier lines come back, saved ones are buttons, and both outlast a restart", async (bench) => {
  const { device, tab } = await sketch(bench);
  const { keyboard } = tab.page;
  for (const line of ["one", "<b>two</b>"]) await tab.enter(line);
  await tab.button("Save the command").click();
  await tab.says("#line-commands", /^<b>two<\/b>×$/);
  await keyboard.type("draft");
  for (const key of ["ArrowUp", "ArrowUp"]) await keyboard.press(key);
  await hasLine(tab, "one");
  for (const key of ["ArrowDown", "ArrowDown"]) await keyboard.press(key);
  await hasLine(tab, "draft");
  await device.hasReceived("one\n<b>two</b>\n");

  await bench.uartist.stop();
  await bench.uartist.start("--port", "uno");
  await tab.page.reload();
  await tab.button("<b>two</b>").click();
  for (const key of ["ArrowUp", "ArrowUp", "Enter"]) await keyboard.press(key);
  await device.hasReceived("one\n<b>two</b>\n<b>two</b>\none\n");
  await tab.button("Remove <b>two</b>").click();
  await tab.lacks(".chip");
});

benchTest(
  "line endings can be chosen both ways, and one setting holds in every browser",
  async (bench, context) => {
    const { device, tab } = await sketch(bench);
    const profile = await chromiumProfile();
    context.after(() => profile.close());
    const other = new Tab(await profile.newPage());
    await other.page.goto(bench.uartist.url);
    await other.page.locator("#line-ending").selectOption("crlf");
    await eventually(async () => assert.equal(await tab.page.locator("#line-ending").inputValue(), "crlf"));
    await tab.set({ received: "cr" });
    await tab.enter("a");
    await device.hasReceived("a\r\n");

    device.say("lf\nfirst\rsecond\r\nthird\r");
    await other.shows(/^a\nlf\nfirst\nsecond\nthird\n/);
    await tab.page.locator("#line-ending").selectOption("none");
    await tab.enter("1");
    await device.hasReceived("a\r\n1");
    assert.equal((await bench.uartist.agent("raw", { data: "2" })).status, "ok");
  },
);

benchTest(
  "each port keeps its own half-typed line, and a paste of several lines asks first",
  async (bench) => {
    const { first, second, tab } = await bench.twoDevices();
    await tab.set({ local_echo: true });
    await tab.page.keyboard.type("erase ");
    await tab.pick(first.path);
    await tab.lacks("#line-form");
    await tab.set({ line_mode: true });
    await tab.enter("id");
    await first.hasReceived("id\r");

    await tab.pick(second.path);
    await hasLine(tab, "erase ");
    await tab.page.keyboard.type("all");
    await tab.page.keyboard.press("Control+Shift+ArrowLeft");
    await tab.paste("7\n");
    await hasLine(tab, "erase 7");
    await tab.paste("0\nreset");
    await tab.says("#paste-preview", /^erase 70\nreset$/);
    await tab.button("Paste").click();
    await second.hasReceived("erase 70\rreset\r");
  },
);

benchTest("a password in line mode is neither shown, logged nor remembered", async (bench) => {
  await bench.uartist.start("--port", "demo");
  const tab = await bench.openTab();
  await tab.says("#status", /Login prompt/);
  await tab.set({ line_mode: true });
  await tab.enter("root");
  await tab.page.locator("#line-text.secret").waitFor();
  await tab.enter("demo");
  await tab.says("#status", /At prompt/);
  await tab.page.keyboard.press("ArrowUp");
  await hasLine(tab, "root");
  await tab.lacks("#line-text.secret");
});

benchTest("a port's settings that an earlier release kept in the browser still apply", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const stored = JSON.stringify({ enter: "crlf", backspace: "bs", localEcho: false });
  await tab.page.evaluate(([port, keys]) => localStorage.setItem(`uartist.keys ${port}`, keys), [
    device.path,
    stored,
  ] as const);
  await tab.page.reload();
  await tab.button("Settings…").click();
  assert.equal(await tab.page.getByLabel("Enter sends").inputValue(), "crlf");
  await tab.button("Close").click();
  for (const key of ["Backspace", "Enter"]) await tab.page.keyboard.press(key);
  await device.hasReceived("\b\r\n");
});

benchTest("Stop sends no key to a device that has shown no prompt and no echo", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const reply = bench.uartist.agent("send", { command: "MOVE 900", timeout: 300 });
  await device.hasReceived("MOVE 900\r");
  await tab.button("Stop").click();
  assert.equal((await reply).code, "cancelled");
  await tab.enter("LED ON");
  await device.hasReceived("MOVE 900\rLED ON\r");
  await tab.button("Stop").click({ force: true });
  await tab.enter("LED OFF");
  await device.hasReceived("MOVE 900\rLED ON\rLED OFF\r");
});

benchTest(
  "a PIN that a program asks for is neither remembered nor logged by the local echo",
  async (bench) => {
    const { tab } = await bench.shell("bash", "--norc", "-i");
    await tab.set({ local_echo: true });
    const command = "read -sp 'Enter the code: ' code; echo got ${#code}";
    await tab.enter(command);
    await tab.says("#status", /Question|Password/);
    await tab.enter("482913");
    await tab.says("#log", /got 6/);
    assert.doesNotMatch(await tab.page.locator("#log").innerText(), /482913/);
    await tab.page.keyboard.press("ArrowUp");
    await hasLine(tab, command);
  },
);

benchTest("a sketch's password is hidden, and a line that is refused comes back", async (bench) => {
  const { device, tab } = await sketch(bench);
  device.say("Password: ");
  await tab.page.locator("#line-text.secret").waitFor();
  await tab.enter("hunter2");
  device.say("\r\nWelcome\r\n");
  await tab.lacks("#line-text.secret");
  assert.doesNotMatch(await tab.page.evaluate(() => JSON.stringify(localStorage)), /hunter2/);

  await tab.button("Release").click();
  await tab.says("#status", /Released/);
  await tab.enter("LED ON");
  await tab.says(".toast.bad", /released/);
  await hasLine(tab, "LED ON");
});
