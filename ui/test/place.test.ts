// What the person is looking at stays where it is, and says what is true.
import assert from "node:assert/strict";
import { benchTest } from "./bench/bench.ts";
import { numbered, printed } from "./bench/device.ts";
import { eventually } from "./bench/eventually.ts";

benchTest("a resize, and hiding the panels, keep the place in the terminal and the log", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const { page } = tab;
  device.say(printed(numbered(1, 250).map((line) => `${line} ${"and more ".repeat(7)}`.trim())));
  await tab.shows(/line 250/);
  await tab.says("#log", /line 250/);
  for (let pages = 0; pages < 3; pages++) await page.keyboard.press("Shift+PageUp");
  await page.locator("#log").hover();
  await page.mouse.wheel(0, -1500);
  await tab.button("↓ Follow").waitFor();
  const topOfLog = () =>
    page.locator("#log").evaluate((log) => {
      const rows = [...log.querySelectorAll<HTMLElement>(".line")];
      return rows.find((row) => row.offsetTop + row.offsetHeight > log.scrollTop + 1)?.textContent;
    });
  await page.waitForTimeout(500);
  const [top, logTop] = [(await tab.rows())[0], await topOfLog()];
  assert.match(top ?? "", /^line 1\d\d /);

  for (const change of [
    () => tab.button("Panels").click(),
    () => tab.button("Panels").click(),
    () => page.setViewportSize({ width: 740, height: 1000 }),
  ]) {
    const { rows } = await tab.size();
    await change();
    await eventually(async () => assert.notEqual((await tab.size()).rows, rows));
    await page.waitForTimeout(300);
    await eventually(async () => assert.equal((await tab.rows())[0], top));
  }
  assert.equal(await topOfLog(), logTop);
});

benchTest("Fit to fewer columns wraps the long lines on the screen", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  await tab.page.setViewportSize({ width: 1920, height: 900 });
  await tab.button("Panels").click();
  await tab.button("Fit").click();
  await tab.says("#status-size", /^2\d\d×/);
  const lines = [`${"a".repeat(190)}END`, `${"中".repeat(130)}END`, "short"];
  device.say(`${printed(lines)}$ `);
  await tab.shows(/short/);
  await tab.page.setViewportSize({ width: 1366, height: 900 });
  await tab.button("Fit").click();
  await tab.says("#status-size", /^1\d\d×/);
  device.say("typed");
  await eventually(async () => assert.equal((await tab.rows()).join(""), `${lines.join("")}$ typed`));
});

benchTest(
  "after a reload, a port that has closed is still the one shown, and keys go nowhere",
  async (bench) => {
    const { first, second, tab } = await bench.twoDevices();
    second.say(printed(["hay", "needle"]));
    await tab.shows(/needle/);
    const closer = await bench.openTab();
    await closer.button(`Close ${second.path}`).click();
    await tab.says("#banner", /was closed/);
    await tab.page.reload();
    await tab.says("#banner", /was closed/);
    await tab.enter("reboot");
    await tab.says(".toast", /this port is closed/);

    await tab.page.getByLabel("Filter the log").fill("needle");
    await eventually(async () => assert.deepEqual(await tab.logLines(), ["needle"]));
    assert.match((await tab.save(tab.page.getByRole("link", { name: "Save" }))).text, /hay\n.*needle\n/);
    await tab.pick(first.path);
    await tab.lacks(".toast");
    assert.equal(first.received + second.received, "");
  },
);

benchTest("a port that the command line has used can be closed", async (bench) => {
  const device = await bench.plug("env", "PS1=board$ ", "ENV=", "sh", "-i");
  await bench.uartist.start();
  const tab = await bench.openTab();
  await tab.connect(device.path);
  await tab.showsPort(device.path);
  assert.equal(await bench.uartist.run("send", "-p", device.path, "echo used"), "used\n");
  await tab.says(".entry", /exit 0/);
  await tab.lacks("#status-doing:not(:empty), #stop:enabled");
  await tab.button(`Close ${device.path}`).click();
  await tab.says("#welcome", /No port is open/);
});

benchTest("a failure's toast goes when the same thing succeeds", async (bench) => {
  const { tab } = await bench.silentDevice();
  await tab.button("Hex").click();
  await tab.page.getByLabel("Bytes to send").fill("4");
  await tab.button("Send").click();
  await tab.says(".toast.bad", /The frame/);
  await tab.page.getByLabel("Bytes to send").fill("41");
  await tab.button("Send").click();
  await tab.hasFrames(["TX 41"]);
  await tab.page.locator(".toast").waitFor({ state: "detached", timeout: 10_000 });
});

benchTest(
  "Activity tells a login that was not needed, and the end of a wait that began long ago",
  async (bench) => {
    await bench.uartist.start("--port", "demo");
    const tab = await bench.openTab();
    const call = await bench.uartist.mcpAgent();
    for (const login_user of ["root", "admin"]) {
      await call("serial_connect", {
        port: "demo",
        login_user,
        login_pass: "demo",
        init_cmd: `echo ${login_user}`,
      });
    }
    await tab.says(".entry[data-tone=plain]", /log in as admindone already/);

    const wait = bench.uartist.agent("read", { wait_for: "never", timeout: 300 });
    await tab.says(".entry", /neverwaiting/);
    for (let count = 0; count < 310; count++) await call("serial_raw", { data: "\\x11" });
    await tab.button("Stop").click();
    assert.equal((await wait).code, "cancelled");
    await tab.says(".entry", /neverstopped/);
  },
);

benchTest("the time between two lines is the hub's, also if the tab was frozen meanwhile", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const { page } = tab;
  await tab.set({ pauses: true });
  const frozen = page.evaluate(() => {
    for (const end = Date.now() + 2500; Date.now() < end;);
  });
  // This firmware ends each line only when it prints the next.
  for (const text of ["first", "\r\nsecond", "\r\nthird\r\n"]) {
    device.say(text);
    await new Promise((resolve) => setTimeout(resolve, text === "first" ? 1000 : 100));
  }
  await frozen;
  await tab.shows(/third/);
  const call = await bench.uartist.mcpAgent();
  const { output } = await call("serial_read", { port: device.path, from: 0, times: true });
  const pause = Number(/\+(\d+\.\d+).*second/.exec(output ?? "")?.[1] ?? assert.fail(output));

  for (let loads = 0; loads < 2; loads++) {
    await tab.shows(/third/);
    const screen = page.locator(".xterm-screen");
    await screen.hover({ position: { x: 2, y: 8 } });
    await page.mouse.down();
    await screen.hover({ position: { x: 50, y: 30 } });
    await page.mouse.up();
    for (const part of ["#status-span", "#gutter"]) {
      await tab.says(part, /\d\.\d{3} s/);
      const shown = Number(/(\d\.\d{3}) s/.exec(await page.locator(part).innerText())?.[1]);
      assert.ok(Math.abs(shown - pause) < 0.0025, `${shown} s, where the agent is told ${pause} s`);
    }
    await page.reload();
  }
});
