import assert from "node:assert/strict";
import { benchTest } from "./bench/bench.ts";
import { eventually } from "./bench/eventually.ts";

benchTest(
  "a risky command waits for Allow or Deny, a harmless one does not, and all is logged",
  async (bench) => {
    const { device, tab } = await bench.shell();
    const send = (command: string) => bench.uartist.agent("send", { command, timeout: 300 });
    await tab.askFor("Risky commands");
    await tab.says("#confirm", /Ask: risky/);
    assert.equal((await send("echo harmless")).output, "harmless");

    const denied = send("mkfs.absent first");
    await tab.says("#approval", /claude-code wants to run on \/dev\/pts\/\d+\s+mkfs\.absent first\s+Risky/);
    assert.match(await tab.page.title(), /^Allow\? claude-code on pts\/\d+: run mkfs\.absent first/);
    await tab.button("Deny").click();
    assert.equal((await denied).code, "declined");
    assert.doesNotMatch(device.received, /mkfs/);

    const allowed = send("mkfs.absent second");
    await tab.says("#approval", /second/);
    await tab.button("Allow").click();
    assert.match((await allowed).output ?? "", /not found/);
    await tab.says("#log", /chose to be asked for risky[^]*did not allow claude-code[^]*allowed claude-code/);
    await eventually(async () => assert.match(await tab.page.title(), /^pts\/\d+ · uartist$/));

    await tab.askFor("Nothing");
    assert.match((await send("mkfs.absent third")).output ?? "", /not found/);
  },
);

benchTest("a request shows from another port's tab, as plain text with nothing unseen", async (bench) => {
  const { first, second, tab } = await bench.twoDevices();
  const { page } = tab;
  await tab.askFor("Everything");
  await page.locator(`button[title="${first.path}"]`).click();
  const command = "echo <b id=planted>\u202egnp.exe\u200b\u00a0ok";
  const reply = bench.uartist.agent("send", { port: second.path, command, timeout: 300 });
  await tab.says("#approval-text", /^echo <b id=planted>U\+202Egnp\.exeU\+200BU\+00A0ok$/);
  assert.equal(await page.locator("#approval-text mark").count(), 3);
  assert.equal(await page.locator("#planted").count(), 0);
  assert.match(await page.title(), /‹U\+202E›/);
  await tab.says(`button[title="${second.path}"]`, /asks/);
  await tab.says("#approval-port", new RegExp(`^${second.path}$`));
  await tab.button("Deny").click();
  assert.equal((await reply).code, "declined");
  await page.locator(`button[title="${second.path}"]`).click();
  await tab.says("#log", /did not allow.*‹U\+202E›gnp/);

  const long = bench.uartist.agent("send", {
    port: second.path,
    command: `${"true\n".repeat(99)}reboot`,
    timeout: 1,
  });
  await tab.says("#approval", /Scroll to read it all: 100 lines[^]*4[0-7] s left/);
  await tab.button("Deny").click();
  assert.equal((await long).code, "declined");
  await page.locator("#approval").waitFor({ state: "hidden" });
  assert.equal(second.received, "");
});

benchTest("no key presses Allow, but for those that follow its shortcut", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const { keyboard } = tab.page;
  await tab.askFor("Everything");
  const wait = { wait_for: "Password:", send_data: "hunter2", timeout: 300 };
  const reply = bench.uartist.agent("wait-send", wait);
  await tab.page.locator("#approval-allow:enabled").waitFor();
  assert.doesNotMatch(await tab.page.title(), /hunter2/);
  for (const key of ["Tab", "Enter", "Space", "y"]) await keyboard.press(key);
  await device.hasReceived("\t\r y");

  // Nor does Tab lead there from anywhere else, such as the request's own text.
  await tab.page.locator("#approval-text").focus();
  for (let presses = 0; presses < 3; presses++) {
    await keyboard.press("Tab");
    assert.equal(await tab.page.locator("#approval button:focus").count(), 0);
  }
  await tab.says("#status", /claude-code waits for approval/);

  await tab.page.locator(".xterm-screen").click();
  await keyboard.press("Enter");
  for (const key of ["Control+Shift+A", "Tab", "Tab", "Enter"]) await keyboard.press(key);
  await tab.says("#status", /Waiting: claude-code/);
  device.say("\r\nPassword:");
  assert.equal((await reply).status, "ok");
  await keyboard.type("!");
  await device.hasReceived("\t\r y\rhunter2\r!");
});

benchTest("a double click answers one request, and a read-only page answers none", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  await tab.askFor("Everything");
  const first = bench.uartist.agent("raw", { data: "one" });
  await tab.says("#approval-text", /one/);
  const second = bench.uartist.agent("raw", { data: "two" });
  await tab.says("#approval", /1 more waiting/);
  await tab.button("Allow").dblclick({ delay: 150 });
  assert.equal((await first).status, "ok");
  await tab.says("#approval-text", /two/);

  const guest = await bench.openTab({ url: await bench.uartist.link("--read-only") });
  await guest.says("#status", /waits for approval/);
  assert.ok(await guest.page.locator("#approval").isHidden());
  await tab.button("Deny").click();
  assert.equal((await second).code, "declined");
  await device.hasReceived("one");
});

benchTest("a device that agents may only read says so, and takes the person's keys", async (bench) => {
  const device = await bench.plug();
  await bench.uartist.configure(`[devices.kit]\nport = "${device.path}"\nread_only = true\n`);
  await bench.uartist.start("--port", "kit");
  const tab = await bench.openTab();
  await tab.says("#confirm", /Agents only read/);
  assert.equal((await bench.uartist.agent("raw", { data: "no" })).code, "forbidden");
  await tab.page.keyboard.type("yes");
  await device.hasReceived("yes");
});

benchTest("a request outlasts its command's timeout, which starts at Allow", async (bench) => {
  const { tab } = await bench.shell();
  await tab.askFor("Everything");
  const reply = bench.uartist.agent("send", { command: "sleep 1; echo done" });
  await tab.says("#approval-left", /^(50|4\d) s left$/);
  await tab.says("#approval-left", /^4[01] s left$/);
  await tab.button("Allow").click();
  assert.equal((await reply).output, "done");
});

benchTest(
  "an Enter that was meant for a request which has gone reaches neither the board nor the next",
  async (bench) => {
    const { device, tab } = await bench.silentDevice();
    const { keyboard } = tab.page;
    await tab.askFor("Everything");
    async function reachAllow(data: string): Promise<AbortController> {
      const caller = new AbortController();
      bench.uartist.agent("raw", { data }, caller.signal).catch(() => {});
      await tab.says("#approval-text", new RegExp(data));
      await tab.page.locator("#approval-allow:enabled").waitFor();
      for (const key of ["Control+Shift+A", "Tab", "Tab"]) await keyboard.press(key);
      return caller;
    }
    (await reachAllow("one")).abort();
    await tab.says("#approval", /no longer waits/);
    await keyboard.press("Enter");
    await keyboard.press("Escape");
    await tab.lacks("#approval");

    const caller = await reachAllow("two");
    const next = bench.uartist.agent("raw", { data: "three" });
    await tab.says("#approval", /1 more waiting/);
    caller.abort();
    await tab.says("#approval-text", /three/);
    await tab.page.locator("#approval-allow:enabled").waitFor();
    await keyboard.press("Enter");
    await tab.button("Deny").click();
    assert.equal((await next).code, "declined");
    await keyboard.type("!");
    await device.hasReceived("!");
    await tab.says("#timeline", /send: onewithdrawn[^]*send: twowithdrawn[^]*send: threedenied/);
  },
);

benchTest("a request that is allowed while the port is busy says that it was not sent", async (bench) => {
  const { device, tab } = await bench.shell();
  await tab.askFor("Everything");
  await tab.page.keyboard.type("half a line");
  await tab.says("#status", /typing/);
  const reply = bench.uartist.agent("send", { command: "reboot", timeout: 1 });
  await tab.button("Allow").click();
  await tab.says(".toast", /The port is in use/);
  assert.equal((await reply).code, "busy");
  await tab.says("#timeline", /run: rebootallowed, not sent/);
  await tab.page.locator("#alarm.unseen").click();
  await tab.says(".report", /claude-code was to run: reboot[^]*half-typed line/);
  assert.doesNotMatch(device.received, /reboot/);
});

benchTest(
  "a request can be answered over a dialog and from another web port, and its risky line is marked",
  async (bench) => {
    const { tab } = await bench.silentDevice();
    const other = await bench.plug();
    await bench.uartist.configure(`[devices.kit]\nport = '${other.path}'\nconfirm = "risky"\n`);
    const call = await bench.uartist.mcpAgent();
    const { web_url } = await call("serial_connect", { port: "kit", web_port: 0 });
    assert.notEqual(web_url, bench.uartist.url);
    await tab.button("Upload…").click();

    const lines = Array.from({ length: 41 }, (_, index) =>
      index === 36 ? "mkfs.ext4 /dev/sda1" : `echo step ${index}`,
    );
    const reply = call("serial_send", { command: lines.join("\n") });
    await tab.says("#approval .risky", /^mkfs\.ext4 \/dev\/sda1\n$/);
    await tab.says("#approval", /on kit[^]*Risky: line 37\./);
    const [line, box] = await Promise.all(
      ["#approval .risky", "#approval-text"].map((part) => tab.page.locator(part).boundingBox()),
    );
    assert.ok(
      line && box && line.y >= box.y && line.y + line.height <= box.y + box.height,
      "it is out of view",
    );
    await tab.button("Deny").click();
    assert.equal((await reply).code, "declined");
    assert.ok(await tab.page.locator("#upload-dialog").isVisible());
    const log = JSON.stringify((await call("serial_log", {})).lines);
    assert.match(
      log,
      /did not allow claude-code to run 41 lines.*its line 37 is risky: mkfs\.ext4 \/dev\/sda1/,
    );
  },
);

benchTest("the risky step of an armed wait is marked and logged", async (bench) => {
  const { tab } = await bench.silentDevice();
  await tab.askFor("Risky commands");
  const reply = bench.uartist.agent("wait-send", {
    trigger: "help\\r",
    wait_for: "=> ",
    send_data: "saveenv",
  });
  await tab.says("#approval .risky", /^then send saveenv\\r$/);
  await tab.button("Deny").click();
  assert.equal((await reply).code, "declined");
  await tab.says("#log", /its line 3 is risky: then send saveenv/);
});
