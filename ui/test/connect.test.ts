import assert from "node:assert/strict";
import { benchTest } from "./bench/bench.ts";
import type { Tab } from "./bench/tab.ts";

async function pick(tab: Tab, port: string): Promise<void> {
  await tab.page.locator(`#connect-found button[value="${port}"]`).click();
}

function values(tab: Tab, ...names: string[]): Promise<string[]> {
  return Promise.all(names.map((name) => tab.page.locator(`#connect-form [name=${name}]`).inputValue()));
}

benchTest(
  "a wrong password and rate can be corrected, and a login that did not happen is said",
  async (bench) => {
    await bench.uartist.start();
    const tab = await bench.openTab();
    const { page } = tab;
    async function logIn(user: string, password: string): Promise<void> {
      await page.getByLabel("Log in as").fill(user);
      await page.getByLabel("Password").fill(password);
      await tab.button("Connect").click();
    }
    await tab.button("+ Connect").click();
    await pick(tab, "demo");
    await page.locator("[name=baudrate]").fill("57600");
    await logIn("root", "wrong");
    await tab.says("dialog .error", /refused the login as root/);
    await page.locator("[name=baudrate]").fill("115200");
    await logIn("root", "demo");
    await tab.showsPort("demo");
    await tab.says("#status", /At prompt\s+demo\s+115200/);

    await tab.enter("help");
    await tab.shows(/# help\n[^]+#\n*$/);
    const tooWide = (await tab.rows()).filter((row) => row.length > 80);
    assert.deepEqual(tooWide, [], "a terminal of 80 columns would break these in mid-word");
    await tab.button("+ Connect").click();
    await pick(tab, "demo");
    await logIn("admin", "demo");
    await tab.says(".toast.bad", /no login as admin took place/);
  },
);

benchTest(
  "the dialog shows each port's own settings, remembers them, and carries no login over",
  async (bench) => {
    const [named, other] = [await bench.plug(), await bench.plug()];
    await bench.uartist.configure(
      `[devices.meter]\nport = "${named.path}"\nbaudrate = 2400\nstopbits = 2\ndevice = "scpi"\n`,
    );
    await bench.uartist.start();
    const tab = await bench.openTab();
    const { page } = tab;
    await tab.button("+ Connect").click();
    await pick(tab, "meter");
    assert.deepEqual(await values(tab, "baudrate", "stopbits", "device"), ["2400", "2", "scpi"]);
    await page.getByLabel("Log in as").fill("root");
    await page.getByLabel("Port", { exact: true }).fill(other.path);
    assert.deepEqual(await values(tab, "baudrate", "stopbits", "device", "login_user"), [
      "115200",
      "1",
      "auto",
      "",
    ]);
    await page.locator("[name=baudrate]").fill("19200");
    await tab.button("Connect").click();
    await tab.showsPort(other.path);
    await tab.button(`Close ${other.path}`).click();
    await tab.says("#welcome", /No port is open/);

    await page.reload();
    await tab.button("+ Connect").click();
    await tab.says("#connect-found button:first-child", /Recent, at 19200/);
    await pick(tab, other.path);
    assert.deepEqual(await values(tab, "baudrate"), ["19200"]);
    await pick(tab, "meter");
    await page.getByLabel("Stop bits").selectOption("1");
    await tab.button("Connect").click();
    await tab.says("#status", /meter\s+2400 8N1/);
    assert.equal(other.received, "");
  },
);

benchTest("an open port shows its own encoding, takes another, and refuses Binary", async (bench) => {
  const device = await bench.plug();
  await bench.uartist.start("--port", device.path, "--encoding", "gbk");
  const tab = await bench.openTab();
  await tab.button("+ Connect").click();
  await tab.page.getByLabel("Port", { exact: true }).fill(device.path);
  assert.deepEqual(await values(tab, "encoding"), ["gbk"]);
  await tab.page.locator("[name=mode]").selectOption("binary");
  await tab.button("Connect").click();
  await tab.says("dialog .error", /is open as a terminal/);
  await tab.page.locator("[name=mode]").selectOption("terminal");
  await tab.page.getByLabel("Encoding").selectOption("utf-8");
  await tab.button("Connect").click();
  await tab.showsPort(device.path);
  device.say("größe\r\n");
  await tab.shows(/größe/);
});

benchTest("what was typed stays while a port is typed that begins like a recent one", async (bench) => {
  await bench.uartist.start();
  const tab = await bench.openTab();
  await tab.connect("demo");
  await tab.showsPort("demo");
  await tab.button("+ Connect").click();
  await tab.page.locator("[name=baudrate]").fill("9600");
  await tab.page.getByLabel("Log in as").fill("admin");
  await tab.page.getByLabel("Port", { exact: true }).pressSequentially("demo2");
  assert.deepEqual(await values(tab, "baudrate", "login_user"), ["9600", "admin"]);
});

benchTest("a login that was typed for a port which can't be opened does not go to another", async (bench) => {
  await bench.uartist.configure(`[devices.kit]\nport = "demo"\n`);
  await bench.uartist.start();
  const tab = await bench.openTab();
  await tab.button("+ Connect").click();
  await tab.page.getByLabel("Port", { exact: true }).fill(`${bench.folder}/absent`);
  await tab.page.getByLabel("Password").fill("hunter2");
  await tab.button("Connect").click();
  await tab.says("dialog .error", /absent/);
  await pick(tab, "kit");
  assert.deepEqual(await values(tab, "login_pass"), [""]);
});
