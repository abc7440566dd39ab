import assert from "node:assert/strict";
import { join } from "node:path";
import { benchTest } from "./bench/bench.ts";
import { numbered } from "./bench/device.ts";
import { eventually } from "./bench/eventually.ts";

benchTest("with no port open the page says what to do, and offers the simulated board", async (bench) => {
  await bench.uartist.start();
  const tab = await bench.openTab();
  await tab.says("#welcome", /No port is open/);
  await tab.button("Try the simulated board").click();
  await tab.shows(/login:/);
  await tab.button("Close demo").click();
  await tab.says("#welcome", /No port is open/);
});

benchTest("the connect dialog explains a failure, applies line settings and logs in", async (bench) => {
  const device = await bench.plug();
  await bench.uartist.start();
  const tab = await bench.openTab();
  const { page } = tab;
  await tab.connect(join(bench.folder, "absent"));
  await tab.says("dialog .error", /absent/);

  await page.locator("#connect-found button", { hasText: "demo" }).click();
  assert.equal(await page.getByLabel("Port", { exact: true }).inputValue(), "demo");
  await page.getByLabel("Port", { exact: true }).fill(device.path);
  await page.locator("[name=baudrate]").fill("9600");
  await page.getByLabel("Stop bits").selectOption("2");
  await page.getByLabel("Log in as").fill("admin");
  await page.getByLabel("Password").fill("hunter2");
  await tab.button("Connect").click();
  // A bare Enter would make a silent U-Boot repeat its last command.
  const waking = " \x02\x15 \r";
  await device.hasReceived(waking);
  device.say("\r\nlogin: ");
  await device.hasReceived(`${waking}admin\r`);
  device.say("admin\r\nPassword: ");
  await device.hasReceived(`${waking}admin\rhunter2\r`);
  device.say("\r\nLogin incorrect\r\nlogin: ");
  await tab.says("dialog .error", /login|password/i);
  await tab.says("#status", /9600 8N2/);
});

benchTest(
  "the dialog offers named devices and profiles, and a profile's line ending is used",
  async (bench) => {
    const device = await bench.plug();
    await bench.uartist.configure(`[devices.printer]\nport = "${device.path}"\nbaudrate = 57600\n`);
    await bench.uartist.start();
    const tab = await bench.openTab();
    await tab.button("+ Connect").click();
    await tab.page.locator("#connect-found button[value=printer]").click();
    await tab.page.locator("#connect-device").selectOption("gcode");
    await tab.button("Connect").click();
    await tab.says("#status", /printer\s+57600 8N1/);
    await tab.page.locator("#connect-dialog").waitFor({ state: "hidden" });
    await tab.enter("M114");
    await tab.paste("G28\nG0 X1\n");
    await tab.button("Paste").click();
    await device.hasReceived("M114\nG28\nG0 X1\n");
  },
);

benchTest("a port that an agent closes and opens again at once is shown afresh", async (bench) => {
  const device = await bench.plug();
  await bench.uartist.start();
  const call = await bench.uartist.mcpAgent();
  const open = () => call("serial_connect", { port: device.path, web_port: bench.uartist.webPort });
  await open();
  const tab = await bench.openTab();
  for (const round of numbered(1, 4)) {
    device.say(round);
    await tab.shows(new RegExp(`^${round}\\n*$`));
    await call("serial_disconnect", {});
    await open();
  }
});

benchTest("each port has a tab, and keys go only to the one that shows", async (bench) => {
  const { device: first, tab } = await bench.silentDevice();
  const second = await bench.plug();
  first.say("I am the first\r\n");
  await tab.connect(second.path);
  await tab.says("#status-port", new RegExp(`^${second.path}$`));
  await tab.page.locator("#connect-dialog").waitFor({ state: "hidden" });
  second.say("I am the second\r\n");
  await tab.shows(/^I am the second\n*$/);
  await tab.page.reload();
  await tab.shows(/^I am the second\n*$/);
  await tab.page.keyboard.type("2");
  await second.hasReceived("2");

  // The port closes under the person's hands.
  const other = await bench.openTab();
  await other.button(`Close ${second.path}`).click();
  await tab.says("#banner", /was closed/);
  await tab.says(".tab:has([aria-current=true])", /closed/);
  await tab.shows(/^I am the second\n*$/);
  for (const key of ["Tab", "Tab", "Tab", "Enter", "Escape"]) await tab.page.keyboard.press(key);
  await tab.enter(":wq");
  await tab.says(".toast", /Not sent: this port is closed/);
  await tab.page.locator(`button[title="${first.path}"]`).click();
  await tab.shows(/^I am the first\n*$/);
  assert.equal(await tab.page.locator(".tab").count(), 1);
  assert.equal(await tab.page.locator(".entry").count(), 0);
  await tab.page.keyboard.type("1");
  await first.hasReceived("1");
  await eventually(async () => assert.deepEqual(await tab.logLines(), ["I am the first"]));
});

benchTest("a released port refuses keys until it is resumed, and an unplug shows", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  await tab.button("Release").click();
  await tab.says("#banner", /released/);
  await tab.page.keyboard.type("x");
  await tab.says(".toast.bad", /released to another program\. Press Resume/);
  await tab.button("Resume").click();
  await tab.button("Release").waitFor();
  await tab.page.keyboard.type("y");
  await device.hasReceived("y");

  device.unplug();
  await tab.says("#banner", /unplugged/);
  await tab.says(".entry", /unplug/);
});

benchTest("reset, BREAK, the modem lines and the baud rate act on the port", async (bench) => {
  await bench.uartist.start("--port", "demo");
  const tab = await bench.openTab();
  const { page } = tab;
  await tab.shows(/login:/);
  await tab.button("Break").click();
  await tab.says(".entry", /break/i);
  await tab.button("Reset").click();
  await tab.says(".entry", /reboot/);

  await tab.button("Lines…").click();
  await page.locator("#lines-rts:not(:indeterminate)").waitFor();
  const level = await page.getByLabel("RTS", { exact: true }).isChecked();
  await page.getByLabel("RTS", { exact: true }).click();
  await tab.says(".entry", /rts/i);
  await page.locator("#lines-baud").fill("57600");
  await tab.button("Set baud rate").click();
  await tab.says("#status", /57600 8N1/);
  await page.reload();
  await tab.button("Lines…").click();
  await page.locator("#lines-rts:not(:indeterminate)").waitFor();
  assert.equal(await page.getByLabel("RTS", { exact: true }).isChecked(), !level);
});

benchTest("Find hears the device's rate, and says so when the device is silent", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  await tab.button("Lines…").click();
  await tab.page.locator("#lines-baud").fill("300");
  await tab.page.locator("#lines-find").click();
  await tab.says("dialog[open]", /said nothing/);

  const talking = setInterval(() => {
    device.say("Starting the network and the time service\r\n");
  }, 50);
  try {
    await tab.page.locator("#lines-find").click();
    await eventually(async () => {
      assert.equal(await tab.page.locator("#lines-baud").inputValue(), "115200");
    });
  } finally {
    clearInterval(talking);
  }
  assert.equal(device.received, "");
});

benchTest(
  "a port opened with the byte tools starts in the hex view, which frames and sends bytes",
  async (bench) => {
    const device = await bench.plug();
    await bench.uartist.start();
    const call = await bench.uartist.mcpAgent();
    assert.equal((await call("open", { port: device.path })).status, "ok");
    const tab = await bench.openTab();
    const { page } = tab;
    assert.ok(await page.locator("#stage").isHidden());

    await tab.enter("01 03 41");
    await device.hasReceived("\x01\x03A");
    await page.getByLabel("Split after").fill("0");
    device.say(Uint8Array.of(0xff));
    await tab.hasFrames(["TX 01 03 41", "RX FF"]);
    device.say("K");
    await tab.hasFrames(["TX 01 03 41", "RX FF", "RX 4B"]);
    await page.getByLabel("Split after").fill("600000");
    await tab.hasFrames(["TX 01 03 41", "RX FF 4B"]);
    await tab.says(".frame.rx", /^\d\d:\d\d:\d\d\.\d{3}RXFF 4B·K2 B/);

    await page.getByLabel("Bytes to send").fill("0G");
    await tab.button("Send").click();
    await tab.says(".toast.bad", /hex/i);
    assert.equal(device.received, "\x01\x03A");
  },
);
