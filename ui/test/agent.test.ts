import assert from "node:assert/strict";
import { benchTest } from "./bench/bench.ts";
import { eventually } from "./bench/eventually.ts";

benchTest("an agent's command appears while it runs, and the person can answer it", async (bench) => {
  const { tab } = await bench.shell();
  const reply = bench.uartist.agent("send", { command: "echo $((6 * 7)); head -n 1", timeout: 300 });
  await tab.shows(/head -n 1\n42$/m);
  await tab.says("#status", /claude-code: echo/);
  await tab.says(".entry", /head -n 1running.*claude-code/);
  await tab.enter("yes");
  assert.match((await reply).output ?? "", /^42\nyes/);
  await tab.says(".entry .duration", /\d m?s/);
});

benchTest("the status bar tells what an agent waits for, and that a person is typing", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const reply = bench.uartist.agent("wait-send", { wait_for: "Hit any key", send_data: " ", timeout: 300 });
  await tab.says("#status", /Waiting: claude-code: Hit any key/);
  device.say("Hit any key");
  assert.equal((await reply).status, "ok");
  await tab.says(".entry", /Hit any key.*wait\d/);
  await tab.page.keyboard.type("hel");
  await tab.says("#status", /A person is typing[^]*RX 11 B\s+TX 4 B/);
});

benchTest("after a takeover the agent cannot write until the port is handed back", async (bench) => {
  const { device, tab } = await bench.shell();
  await tab.button("Take over").click();
  await tab.says("#banner", /Taken over/);
  assert.equal((await bench.uartist.agent("send", { command: "echo refused" })).status, "error");
  await tab.enter("echo mine");
  await tab.shows(/^mine$/m);
  assert.doesNotMatch(device.received, /refused/);

  await tab.button("Hand back").click();
  await tab.button("Take over").waitFor();
  assert.equal((await bench.uartist.agent("send", { command: "echo again" })).output, "again");
});

benchTest("Stop ends the agent's command, and the Ctrl+C button ends the person's", async (bench) => {
  const { tab } = await bench.shell();
  const reply = bench.uartist.agent("send", {
    command: "sh -c 'echo started; exec sleep 999'",
    timeout: 999,
  });
  await tab.shows(/^started$/m);
  await tab.button("Stop").click();
  assert.equal((await reply).status, "error");
  await tab.page.locator(".entry[data-tone=bad]").waitFor();
  await tab.shows(/board\$\n*$/);

  await tab.enter("sh -c 'echo again; exec sleep 999'");
  await tab.shows(/^again\n*$/m);
  await tab.button("Ctrl+C").click();
  await tab.shows(/again\n.*\n?board\$\n*$/);
});

benchTest("Stop sends one Ctrl+C, also after a takeover or the person's own keys", async (bench) => {
  const { device, tab } = await bench.shell();
  const meddlings = [
    async () => {},
    () => tab.page.keyboard.type("x").then(() => tab.shows(/^x$/m)),
    () =>
      tab
        .button("Take over")
        .click()
        .then(() => tab.says("#banner", /Taken over/)),
  ];
  for (const [round, meddle] of meddlings.entries()) {
    const command = `sh -c 'echo round ${round}; exec sleep 999'`;
    const reply = bench.uartist.agent("send", { command, timeout: 999 });
    await tab.shows(new RegExp(`^round ${round}$`, "m"));
    await meddle();
    await tab.button("Stop").click();
    assert.equal((await reply).code, "cancelled");
    await tab.shows(/board\$\n*$/);
    await eventually(() => assert.equal(device.received.split("\x03").length - 1, round + 1));
  }
});

benchTest("a read-only link shows the console and its log, and sends nothing", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const guest = await bench.openTab({ url: await bench.uartist.link("--read-only") });
  device.say("for all to see\r\n");
  await guest.shows(/for all to see/);
  await eventually(async () => assert.deepEqual(await guest.logLines(), ["for all to see"]));
  await guest.says("header", /Read-only/);
  for (const name of ["Take over", "Reset", "Upload…", "+ Connect"])
    assert.equal(await guest.button(name).count(), 0);

  await guest.page.keyboard.type("no");
  await guest.says(".toast", /read-only/);
  await tab.page.keyboard.type("yes");
  await device.hasReceived("yes");
});

benchTest("the hub itself refuses whatever the holder of a read-only link sends", async (bench) => {
  const device = await bench.plug();
  const port = device.path;
  await bench.uartist.start("--port", port, "--require-token");
  const guest = await bench.openTab({ url: await bench.uartist.link("--read-only") });
  const answers = await guest.exchange(
    [
      { type: "keys", port, text: "no" },
      { type: "paste", port, text: "no" },
      { type: "call", id: 1, op: "write", args: { port, hex: "00" } },
      { type: "call", id: 2, op: "take_over", args: { port, taken: true } },
    ],
    4,
  );
  assert.equal(answers.filter((answer) => /read-only|forbidden/.test(JSON.stringify(answer))).length, 4);
  const posted = await guest.page.evaluate(
    async () => (await fetch("/api/raw", { method: "POST", body: '{"data":"no"}' })).status,
  );
  assert.equal(posted, 403);

  const owner = await bench.openTab({ url: await bench.uartist.link() });
  await owner.page.keyboard.type("yes");
  await device.hasReceived("yes");
});

benchTest(
  "a takeover outlasts a reload, and is handed back and logged once every tab has closed",
  async (bench) => {
    const { tab } = await bench.silentDevice();
    await tab.button("Take over").click();
    await tab.says("#banner", /Taken over/);
    await tab.page.reload();
    await tab.says("#banner", /Taken over/);
    const guest = await bench.openTab({ url: await bench.uartist.link("--read-only") });
    await tab.page.close();
    await guest.says("#log", /handed back, since no page is open/);
    assert.equal((await bench.uartist.agent("raw", { data: "x" })).status, "ok");
  },
);

benchTest("Stop ends a command that was left running, and a waiting agent is told so", async (bench) => {
  const { tab } = await bench.shell();
  const command = "sh -c 'echo started; exec sleep 999'";
  await bench.uartist.agent("send", { command, timeout: 0.5, on_timeout: "leave" });
  await tab.says(".entry", /left running/);
  await tab.button("Stop").click();
  await tab.shows(/started\n.*\n?board\$\n*$/);

  const reply = bench.uartist.agent("send", { command: command.replace("started", "again"), timeout: 999 });
  await tab.shows(/^again$/m);
  await tab.page.keyboard.type("x");
  await tab.shows(/^x$/m);
  await tab.button("Stop").click();
  const { code, message } = await reply;
  assert.equal(code, "cancelled");
  assert.match(String(message), /person stopped/);
  assert.doesNotMatch(String(message), /left running/);
  await tab.shows(/again\n.*\n?board\$\n*$/);
  await tab.says(".entry", /again.*stopped/);
});

benchTest(
  "Activity lists keys and writes, claims no success without a code, and outlives a reopening",
  async (bench) => {
    const device = await bench.plug("env", "PS1=board$ ", "ENV=", "sh", "-i");
    await bench.uartist.start();
    const call = await bench.uartist.mcpAgent();
    const port = device.path;
    const open = () => call("serial_connect", { port, mark: false, web_port: bench.uartist.webPort });
    await open();
    const tab = await bench.openTab();
    await call("serial_raw", { data: "echo raw\\r" });
    await tab.shows(/^raw\nboard\$/m);
    await call("serial_send", { command: "false" });
    await call("open", { port });
    await call("write", { port, hex: "0D" });
    await call("close", { port });
    await tab.enter("echo mine");
    await tab.says("#log", /input from claude-code[^]*input from a person/);

    await call("serial_disconnect", {});
    await tab.says("#banner", /was closed/);
    await open();
    await tab.says(
      ".entry",
      /echo raw\\rsent.*claude-code · keys.*\nfalseno exit code.*\n0Dsent.*write.*\ndisconnected/,
    );
    assert.equal(await tab.page.locator(".entry[data-tone=good]").count(), 0);
  },
);

benchTest("closing a port during an agent's command asks first", async (bench) => {
  const { device, tab } = await bench.shell();
  const reply = bench.uartist.agent("send", { command: "head -n 1", timeout: 300 });
  await tab.says("#status", /claude-code: head/);
  await tab.button(`Close ${device.path}`).click();
  await tab.says("#question-dialog", /in use: claude-code: head -n 1/);
  await tab.page.keyboard.press("Enter");
  await tab.enter("kept");
  assert.equal((await reply).status, "ok");

  await tab.page.locator("#stop:disabled").waitFor({ state: "attached" });
  await tab.enter("head -n 1");
  await tab.page.locator("#stop:enabled").waitFor();
  await tab.button(`Close ${device.path}`).click();
  await tab.button("Close the port").click();
  await tab.says(".toast", /stays open for standalone run/);
});
