// The main flows in Firefox. The other files test the rest, in Chromium.
import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { benchTest } from "./bench/bench.ts";
import { firefoxProfile } from "./bench/browsers.ts";

benchTest(
  "in Firefox: connect, type, copy and paste, change the port, send hex, and outlast a close",
  async (bench) => {
    const { first, second, tab } = await bench.twoDevices();
    const { page } = tab;
    await tab.isStretched();
    await tab.button("Theme").click();
    for (const key of ["l", "/", "Backspace", "Tab", "ArrowUp", "Escape", "Control+c", "Enter"])
      await page.keyboard.press(key);
    const typed = "l/\x7f\t\x1b[A\x1b\x03\r";
    await second.hasReceived(typed);
    second.say("\x1b[32mword\x1b[m\r\n");
    await tab.shows(/^word$/m);
    const screen = page.locator(".xterm-screen");
    await screen.hover({ position: { x: 1, y: 8 } });
    await page.mouse.down();
    await screen.hover({ position: { x: 200, y: 8 } });
    await page.mouse.up();
    for (const key of ["Control+v", "Shift+Insert", "Control+Shift+V"]) await page.keyboard.press(key);
    await second.hasReceived(`${typed}wordwordword`);

    await page.keyboard.press("Control+Shift+ArrowLeft");
    await tab.showsPort(first.path);
    await tab.button("Hex").click();
    await page.getByLabel("Bytes to send").fill("41");
    await tab.button("Send").click();
    await tab.hasFrames(["TX 41"]);
    await first.hasReceived("A");

    await page.keyboard.press("Escape");
    await bench.uartist.stop();
    await tab.says("#banner", /lost/);
    await bench.uartist.start("--port", second.path);
    await tab.says("#banner", /was closed/);
    await tab.enter("no");
    await tab.says(".toast", /this port is closed/);
    assert.equal(second.received, `${typed}wordwordword`);
  },
  firefoxProfile,
);

benchTest(
  "in Firefox: approve, stop, take over, find a command in the log, fit and upload",
  async (bench) => {
    const { tab } = await bench.shell();
    const { page } = tab;
    await tab.askFor("Everything");
    const reply = bench.uartist.agent("send", {
      command: "sh -c 'echo started; exec sleep 999'",
      timeout: 999,
    });
    await tab.says("#approval", /claude-code wants to run/);
    assert.match(await page.title(), /^Allow\?/);
    await tab.button("Allow").click();
    await tab.shows(/^started$/m);
    await tab.button("Stop").click();
    assert.equal((await reply).code, "cancelled");

    await tab.button("Take over").click();
    await tab.says("#banner", /Taken over/);
    assert.equal((await bench.uartist.agent("raw", { data: "x" })).code, "taken_over");
    await page.locator(".entry", { hasText: "started" }).click();
    await tab.says("#log .marked", /board\$ sh -c/);

    await tab.button("Fit").click();
    await tab.says("#status-size", /^1\d\d×/);
    const file = join(bench.folder, "notes");
    await writeFile(file, "from Firefox");
    await tab.button("Upload…").click();
    await page.locator("#upload-file").setInputFiles(file);
    await page.locator("#upload-remote").fill(`${file}.copy`);
    await tab.button("Upload").click();
    await tab.says(".toast", /Uploaded notes/);
    assert.equal(await readFile(`${file}.copy`, "utf8"), "from Firefox");
  },
  firefoxProfile,
);

benchTest(
  "in Firefox: send in line mode, read a plot in lanes, and find a crash of another port",
  async (bench) => {
    const { first, second, tab } = await bench.twoDevices();
    const { page } = tab;
    await tab.set({ local_echo: true });
    await page.keyboard.type("LED OM");
    for (const key of ["Backspace", "N", "Enter", "ArrowUp", "Enter"]) await page.keyboard.press(key);
    await second.hasReceived("LED ON\rLED ON\r");

    await tab.button("Plot").click();
    second.say("temp:21,pressure:101325\r\ntemp:22,pressure:101320\r\n");
    await tab.says(".caption", /^temp\npressure$/);

    first.say(
      "Guru Meditation Error: Core  0 panic'ed (LoadProhibited)\r\nPC : 0x400d1234\r\nrst:0xc (SW_CPU_RESET)\r\n",
    );
    await page.locator("#alarm.unseen").click();
    await tab.says(".report", /LoadProhibited[^]*0x400d1234/);
    await tab.button("Show in the log").click();
    await tab.says("#log .marked", /Guru Meditation/);

    await tab.askFor("Everything");
    await tab.button("Settings…").click();
    const reply = bench.uartist.agent("raw", { port: first.path, data: "x" });
    await tab.button("Allow").click();
    assert.equal((await reply).status, "ok");
  },
  firefoxProfile,
);
