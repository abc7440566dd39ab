import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { benchTest } from "./bench/bench.ts";
import { numbered, printed } from "./bench/device.ts";
import { eventually } from "./bench/eventually.ts";

benchTest("after a click on any control, keys still reach the board", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const { page } = tab;
  const clicks = [
    // It is disabled until something has been entered.
    () => tab.button("Stop").click({ force: true }),
    ...["Theme", "Hex", "Log", "Panels", "Panels", "Auto"].map((name) => () => tab.button(name).click()),
    () =>
      tab
        .button("Keys")
        .click()
        .then(() => tab.button("Close").click()),
    () => page.locator("#timeline").click(),
    () =>
      page
        .getByLabel("Filter the log")
        .click()
        .then(() => tab.button("Theme").click()),
  ];
  for (const [round, click] of clicks.entries()) {
    await click();
    await tab.enter(" ");
    await device.hasReceived(" \r".repeat(round + 1));
  }
});

benchTest("selecting copies, and Ctrl+V, Shift+Insert and a right click paste", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const { keyboard } = tab.page;
  const screen = tab.page.locator(".xterm-screen");
  device.say("word other\r\n");
  await tab.shows(/word/);
  await screen.dblclick({ position: { x: 15, y: 8 } });
  await keyboard.press("Control+v");
  await keyboard.press("Shift+Insert");
  await device.hasReceived("wordword");

  await tab.set({ copyOnSelect: false, ctrlVPastes: false, rightClickPastes: true });
  await screen.dblclick({ position: { x: 70, y: 8 } });
  await keyboard.press("Control+v");
  await screen.click({ button: "right" });
  await device.hasReceived("wordword\x16word");
});

benchTest(
  "Enter, Backspace and local echo are set for each port, and a key changes the port",
  async (bench) => {
    const { first, second, tab } = await bench.twoDevices();
    const { keyboard } = tab.page;
    async function typeLine(): Promise<void> {
      for (const key of ["a", "x", "Backspace", "b", "Enter"]) await keyboard.press(key);
    }
    await tab.set({ enter: "crlf", backspace: "bs", local_echo: true, line_mode: false });
    await tab.page.reload();
    await tab.showsPort(second.path);
    await typeLine();
    await second.hasReceived("ax\bb\r\n");
    // The device has got the typo, so the screen must not hide it.
    await tab.shows(/^ax\^Hb\n/);

    await keyboard.press("Control+Shift+ArrowRight");
    await typeLine();
    await first.hasReceived("ax\x7fb\r");
    first.say("silent");
    await tab.shows(/^silent\n*$/);
    await keyboard.press("Control+Shift+ArrowLeft");
    await tab.shows(/^ax\^Hb\n/);
  },
);

benchTest("the whole scrollback outlasts a switch of port and panel, until Clear", async (bench) => {
  const { second, tab } = await bench.twoDevices();
  const { keyboard } = tab.page;
  second.say(`first of all\r\n${printed(numbered(1, 9000))}$ `);
  await tab.shows(/line 9000/);
  await keyboard.press("Control+Shift+ArrowLeft");
  await tab.shows(/^\n*$/);
  await keyboard.press("Control+Shift+ArrowLeft");
  await tab.button("Hex").click();
  await tab.shows(/line 9000/);
  await keyboard.press("Control+Shift+F");
  await keyboard.insertText("first of all");
  await tab.shows(/^first of all\nline 1\n/);
  await keyboard.press("Escape");

  const sent = second.received;
  await keyboard.press("Control+Shift+K");
  await tab.shows(/^\$\n*$/);
  await tab.page.reload();
  await tab.shows(/^\$\n*$/);
  assert.equal(second.received, sent);
});

benchTest(
  "timestamps tell when each line came, also after a reload and once old rows have gone",
  async (bench) => {
    const { device, tab } = await bench.silentDevice();
    /** Seconds between the last two lines that have ended. */
    async function lastPause(): Promise<number> {
      const stamps = (await tab.page.locator("#gutter").innerText()).trim().split("\n");
      assert.equal(stamps.length, (await tab.size()).rows - 1);
      const [earlier = NaN, later = NaN] = stamps
        .slice(-2)
        .map((stamp) => Date.parse(`2000-01-01T${stamp}Z`));
      const day = 86_400_000;
      return ((later - earlier + day) % day) / 1000;
    }
    assert.ok(await tab.page.locator("#gutter").isHidden());
    device.say(printed(numbered(1, 13_000)));
    await tab.shows(/line 13000/);
    await setTimeout(1000);
    device.say("later\r\n");
    await tab.shows(/later/);
    await tab.set({ timestamps: true });
    for (let loads = 0; loads < 2; loads++) {
      await eventually(async () => {
        const pause = await lastPause();
        assert.ok(pause >= 1 && pause < 60, `${pause} s`);
      });
      await tab.page.reload();
    }
  },
);

benchTest("inverse video has the full contrast of plain text in both themes", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  device.say("\x1b[7minverse\x1b[m\r\n");
  for (let themes = 0; themes < 2; themes++) {
    await eventually(async () => {
      const [inverse, plain] = await tab.page
        .locator(".xterm-rows span", { hasText: "inverse" })
        .evaluate((span) => [
          [getComputedStyle(span).color, getComputedStyle(span).backgroundColor],
          [getComputedStyle(document.body).backgroundColor, getComputedStyle(document.body).color],
        ]);
      assert.deepEqual(inverse, plain);
    });
    await tab.button("Theme").click();
  }
});
