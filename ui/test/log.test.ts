import assert from "node:assert/strict";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { benchTest } from "./bench/bench.ts";
import { numbered, printed } from "./bench/device.ts";
import { eventually } from "./bench/eventually.ts";
import type { Tab } from "./bench/tab.ts";

/** The log's lines that are scrolled into view. */
function inView(tab: Tab): Promise<string[]> {
  return tab.page
    .locator("#log")
    .evaluate((log) =>
      [...log.querySelectorAll<HTMLElement>(".line")]
        .filter(({ offsetTop }) => offsetTop >= log.scrollTop && offsetTop < log.scrollTop + log.clientHeight)
        .map((line) => line.lastChild?.textContent ?? ""),
    );
}

async function scrollLog(tab: Tab, pixels: number): Promise<void> {
  await tab.page.locator("#log").hover();
  await tab.page.mouse.wheel(0, pixels);
}

benchTest("a new layout does not stop the log from following", async (bench) => {
  const { tab } = await bench.shell();
  await tab.enter("seq 50; printf '%0130d\\n' 1 2 3 4");
  await tab.says("#log", /00004/);
  await tab.page.setViewportSize({ width: 1024, height: 700 });
  await tab.button("Fit").click();
  await tab.says("#status-size", /^(?!80×24)/);
  await tab.enter("echo last");
  await eventually(async () => assert.equal((await inView(tab)).at(-1), "last"));
});

benchTest("the log follows the tail until one scrolls, and loads older lines", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  device.say(printed(numbered(1, 1000)));
  await eventually(async () => assert.equal((await inView(tab)).at(-1), "line 1000"));

  await scrollLog(tab, -500);
  await tab.button("↓ Follow").waitFor();
  device.say(printed(numbered(1001, 1010)));
  await tab.shows(/line 1010/);
  assert.ok(!(await inView(tab)).includes("line 1010"));

  await eventually(async () => {
    await scrollLog(tab, -100_000);
    assert.deepEqual(await tab.logLines(), numbered(1, 1000));
  });
  await tab.button("↓ Follow").click();
  await eventually(async () => assert.equal((await inView(tab)).at(-1), "line 1010"));
});

benchTest(
  "the log filters by text or regex, tells events from output, and saves the day's file",
  async (bench) => {
    const { device, tab } = await bench.silentDevice();
    const { page } = tab;
    const lines = ["eth0: Link up", "a.c", "abc", ">>> print(1)"];
    const lists = (wanted: string[]) =>
      eventually(async () => assert.deepEqual(await tab.logLines(), wanted));
    device.say(printed(lines));
    await lists(lines);
    assert.ok((await page.locator("#log .event").count()) > 0, "opening the port is an event");

    await page.keyboard.press("Control+Shift+L");
    await page.keyboard.type("LINK");
    await lists(["eth0: Link up"]);
    device.say(printed(["other", "eth0: link down"]));
    await lists(["eth0: Link up", "eth0: link down"]);
    await page.getByLabel("Filter the log").fill("a.c");
    await lists(["a.c"]);
    await page.getByLabel("Regex").check();
    await lists(["a.c", "abc"]);
    await page.getByLabel("Filter the log").fill("(");
    await tab.says("#log-error", /\w/);

    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("link", { name: "Save" }).click(),
    ]);
    assert.match(download.suggestedFilename(), /^serial_\d{8}\.log$/);
    assert.match(await readFile(await download.path(), "utf8"), /^[\d-]+ [\d:]+ {2}eth0: Link up$/m);
  },
);

benchTest(
  "a click in the timeline jumps to its place in the log, from where one can read on",
  async (bench) => {
    const { tab } = await bench.shell();
    await bench.uartist.agent("send", { command: "seq 400", timeout: 300 });
    await bench.uartist.agent("send", { command: "echo landmark", timeout: 300 });
    await bench.uartist.agent("send", { command: "seq 1001 3000", timeout: 300 });
    await eventually(async () => assert.ok((await inView(tab)).includes("3000"), "the end is not in view"));

    await tab.page.locator(".entry", { hasText: "echo landmark" }).click();
    await tab.says("#log .marked", /echo landmark/);
    assert.ok((await inView(tab)).includes("landmark"));

    await eventually(async () => {
      await scrollLog(tab, 100_000);
      assert.ok(await tab.button("↓ Follow").isHidden(), "the log does not follow");
    });
    const counted = (await tab.logLines()).map(Number).filter((number) => number > 1000);
    assert.deepEqual(
      counted,
      Array.from({ length: 2000 }, (_, index) => 1001 + index),
    );
  },
);

benchTest(
  "a click finds the third of three equal commands, a crash, and a hit of the filter",
  async (bench) => {
    const { device, tab } = await bench.shell();
    const { page } = tab;
    const afterMark = () => page.locator("#log .marked + .line span").textContent();
    for (let round = 0; round < 3; round++)
      await bench.uartist.agent("send", { command: "echo $((n += 1))" });
    device.say("\r\nKernel panic - not syncing: test\r\n");
    await tab.says(".entry", /Kernel panic/);
    for (const round of [3, 1, 2]) {
      await page
        .locator(".entry", { hasText: "echo" })
        .nth(round - 1)
        .click();
      await eventually(async () => assert.equal(await afterMark(), String(round)));
    }
    await page.locator(".entry", { hasText: "Kernel panic" }).click();
    await tab.says("#log .marked", /Kernel panic/);

    await page.getByLabel("Filter the log").fill("n += 1");
    await eventually(async () => assert.equal((await tab.logLines()).length, 3));
    await page.locator("#log .line:not(.event)").last().click();
    await eventually(async () => assert.equal(await afterMark(), "3"));
    assert.equal(await page.getByLabel("Filter the log").inputValue(), "");
  },
);

benchTest(
  "the log opens and saves any day, and its filter reads far back and sees no dates",
  async (bench) => {
    const filler = `2026-01-02 10:00:00  ${"x".repeat(978)}\n`.repeat(19_000);
    await mkdir(bench.uartist.path("logs"), { recursive: true });
    await writeFile(
      bench.uartist.path("logs/serial_20260101.log"),
      "2026-01-01 09:00:00  the needle\n2026-01-01 09:00:01  built in 2026\n",
    );
    await writeFile(bench.uartist.path("logs/serial_20260102.log"), filler);
    await bench.uartist.configure("keep_log_days = 36500");
    const { tab } = await bench.silentDevice();
    const { page } = tab;
    for (const [filter, found] of [
      ["needle", "the needle"],
      ["2026", "built in 2026"],
    ] as const) {
      await page.getByLabel("Filter the log").fill(filter);
      await eventually(async () => assert.deepEqual(await tab.logLines(), [found]));
    }

    await page.getByLabel("Day").selectOption("2026-01-02");
    await tab.says("#log .marked", /xxx/);
    await page.getByLabel("Day").selectOption("2026-01-01");
    await eventually(async () => assert.equal((await inView(tab))[0], "the needle"));
    const headings = await page
      .locator(".line[data-day]")
      .evaluateAll((rows) => rows.map((row) => row.dataset.day));
    assert.deepEqual(headings, ["2026-01-01", "2026-01-02"]);
    const { name, text } = await tab.save(page.getByRole("link", { name: "Save" }));
    assert.equal(name, "serial_20260101.log");
    assert.match(text, /the needle/);
  },
);

benchTest(
  "a tab makes columns in the log, and the filter finds it as the terminal spaces it",
  async (bench) => {
    const { device, tab } = await bench.silentDevice();
    device.say(printed(["eth0\tup", "lo\tdown"]));
    await tab.shows(/^eth0 {4}up$/m);
    await tab.page.getByLabel("Filter the log").fill("eth0    up");
    await eventually(async () => assert.deepEqual(await tab.logLines(), ["eth0\tup"]));
  },
);

benchTest("the log hides lines and shows those around a hit, also as they come", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const { page } = tab;
  const shows = (lines: string) =>
    eventually(async () => assert.equal((await tab.logLines()).join(" "), lines));
  device.say(printed("a b tick E1 tick c d e E2 f E3".split(" ")));
  await page.getByLabel("Hide lines with").fill("TICK");
  await shows("a b E1 c d e E2 f E3");
  await page.getByText("Regex").click();
  await page.getByLabel("Hide lines with").fill("^tick");
  await page.getByLabel("Filter the log").fill("^E\\d");
  await page.getByLabel("Lines around each hit").selectOption("1");
  await shows("b E1 c e E2 f E3");
  for (const line of "tick g h i E4 j k E5 l m".split(" ")) {
    device.say(printed([line]));
    await page.waitForTimeout(150);
  }
  await shows("b E1 c e E2 f E3 g i E4 j k E5 l");
  assert.deepEqual(await page.locator("#log .follows-gap span").allTextContents(), ["b", "e", "i"]);
  assert.equal(await page.locator("#log .line:not(.context)").count(), 5);
});
