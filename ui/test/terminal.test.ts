import assert from "node:assert/strict";
import { benchTest } from "./bench/bench.ts";
import { numbered, printed } from "./bench/device.ts";
import { eventually } from "./bench/eventually.ts";

const QUERIES = "\x1b[6n\x1b[5n\x1b[c\x1b[>c\x1b[?2004$p\x1b[18t\x1b]11;?\x07\x1bP$qm\x1b\\";

benchTest("keys reach the device exactly as typed, and its output is drawn", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  await tab.page.keyboard.type("ls -l");
  for (const key of ["Backspace", "Tab", "ArrowUp", "Escape", "Control+c", "Enter"])
    await tab.page.keyboard.press(key);
  await device.hasReceived("ls -l\x7f\t\x1b[A\x1b\x03\r");
  device.say("\x1b[32mhello\x1b[m\r\n");
  await tab.shows(/^hello$/m);
});

benchTest("Chinese is typed through an input method and takes two cells a character", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const inputMethod = await bench.profile.newCDPSession(tab.page);
  await inputMethod.send("Input.imeSetComposition", { text: "nihao", selectionStart: 5, selectionEnd: 5 });
  await inputMethod.send("Input.insertText", { text: "你好" });
  await device.hasReceived("你好");
  device.say("你好ab\x1b[5GX");
  await tab.shows(/^你好Xb$/m);
});

benchTest("two tabs and a reload show the screen and the scrollback, and send no byte", async (bench) => {
  const { device, tab: first } = await bench.silentDevice();
  device.say(`${printed(numbered(1, 60))}${QUERIES}\x1b[?1004h\x1b[?1;1003;1006h# `);
  await first.shows(/line 60\n#/);
  await first.page.keyboard.type("<");
  await eventually(() => assert.match(device.received, /<$/));
  const hubAnswers = device.received;
  assert.equal(hubAnswers.match(/\[\d+;\d+R/g)?.length, 1, "one answer to the cursor query");

  const second = await bench.openTab();
  await second.shows(/line 60\n#/);
  await first.page.reload();
  await first.shows(/line 60\n#/);
  await first.says("#status", /2 viewers/);
  for (const { page } of [first, second]) {
    await page.locator("#log").click();
    await page.locator(".xterm-screen").click();
    await page.mouse.move(200, 200);
  }
  for (let pages = 0; pages < 2; pages++) await second.page.keyboard.press("Shift+PageUp");
  await second.shows(/^line 1\nline 2\n/);

  await second.page.keyboard.type(">");
  await device.hasReceived(`${hubAnswers}>`);
});

benchTest(
  "the page answers no query and reports no focus, even if the hub lets them through",
  async (bench) => {
    await bench.profile.routeWebSocket(/\/ws/, (browser) => {
      browser.connectToServer().onMessage((message) => {
        const unfiltered = `${QUERIES}\x1b[?1049;1004;1003;1006hasked`;
        browser.send(
          typeof message !== "string" && message.includes("@") ? Buffer.from(unfiltered) : message,
        );
      });
    });
    const { device, tab } = await bench.silentDevice();
    device.say("@");
    await tab.shows(/asked/);
    await tab.page.locator("#log").click();
    await tab.page.locator(".xterm-screen").click();
    await tab.page.mouse.wheel(0, 300);
    await tab.page.keyboard.type("!");
    await device.hasReceived("!");
  },
);

benchTest("markup, titles, links and clipboard sequences from the device do nothing", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const { page } = tab;
  await page.evaluate(() => navigator.clipboard.writeText("mine"));
  const title = await page.title();
  const markup = `<img src=x onerror="document.title='x'"><b id=planted>`;
  device.say(`\x1b]0;planted\x07\x1b]52;c;${btoa("planted")}\x07`);
  device.say(printed([`\x1b]8;;${bench.uartist.url}/planted\x07click here\x1b]8;;\x07`, markup]));
  device.say(printed([`Kernel panic - not syncing: ${markup}`]));

  await tab.shows(/^<img src=x/m);
  await tab.says("#timeline", /<b id=planted>/);
  await tab.says("#alarm", /<b id=planted>/);
  await eventually(async () => assert.ok((await tab.logLines()).includes(markup)));
  await page.locator(".xterm-screen").click({ position: { x: 20, y: 8 }, modifiers: ["Control"] });
  await tab.button("Hex").click();
  await tab.says("#frames", /3C 69|69 6D/);

  assert.equal(await page.locator("#planted, img[src=x]").count(), 0);
  assert.equal(await page.title(), `⚠ ${title.replace(" · ", " crashed · ")}`);
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "mine");
  assert.equal(bench.profile.pages().length, 1);
  const policy = (await fetch(bench.uartist.url)).headers.get("Content-Security-Policy") ?? "";
  assert.match(policy, /default-src 'none'.*frame-ancestors 'none'/);
});

benchTest("an address that the device prints opens with Ctrl+click", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const address = `${bench.uartist.url}/icon.svg`;
  device.say(printed([address]));
  await tab.shows(/icon\.svg/);
  const screen = tab.page.locator(".xterm-screen");
  const position = { x: 40, y: 8 };
  await screen.hover({ position });
  await tab.page.locator(".xterm-cursor-pointer").waitFor();
  await screen.click({ position, modifiers: ["Control"] });
  await eventually(() => assert.equal(bench.profile.pages()[1]?.url(), address));
});

benchTest("one line is pasted at once, and several only after a warning", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  await tab.paste("one\x1b line");
  await device.hasReceived("one line");

  await tab.paste("reboot\nnow\n");
  await tab.says("dialog", /Paste 2 lines\?[^]*reboot\nnow/);
  await tab.page.keyboard.press("Escape");
  await tab.page.locator("#paste-dialog").waitFor({ state: "hidden" });

  await tab.paste("a\r\nb\nc");
  await tab.says("dialog", /Paste 3 lines\?/);
  await tab.page.keyboard.press("Enter");
  await device.hasReceived("one linea\rb\rc");

  await tab.paste("x".repeat(70_000));
  await tab.says(".toast", /at most 64 KiB/);
  device.say("\x1b[?2004h$ ");
  await tab.shows(/^\$/);
  await tab.paste("d");
  await device.hasReceived("one linea\rb\rc\x1b[200~d\x1b[201~");
});

benchTest(
  "a paste keeps agents out, and ending it drops the Enter that was typed behind it",
  async (bench) => {
    const { device, tab } = await bench.silentDevice();
    const { keyboard } = tab.page;
    device.say("\x1b[?2004h$ ");
    await tab.shows(/^\$/);

    /** Returns what followed the pasted lines. */
    async function pasteAndEnd(end: () => Promise<void>): Promise<string> {
      const start = device.received.length;
      await tab.paste("p\n".repeat(30_000));
      await tab.button("Paste").click();
      await tab.says("#status", /person: pasting/);
      assert.equal((await bench.uartist.agent("send", { command: "between", timeout: 0.1 })).code, "busy");
      await tab.enter("behind");
      await end();
      await eventually(async () => assert.equal((await bench.uartist.status()).busy, undefined));
      await keyboard.type("!");
      await eventually(() => assert.match(device.received.slice(start), /!$/));
      return device.received
        .slice(start)
        .replace("\x1b[200~", "")
        .replace(/^(p\r)+/, "");
    }

    assert.equal(await pasteAndEnd(() => keyboard.press("Control+c")), "\x1b[201~\x03!");
    assert.equal(await pasteAndEnd(() => tab.button("Stop").click()), "\x1b[201~!");
  },
);

benchTest("search finds text in the scrollback, and Ctrl+Shift+C copies it", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const { keyboard } = tab.page;
  device.say(printed(["first Needle", ...numbered(1, 100), "second needle"]));
  await tab.shows(/second needle/);
  await keyboard.press("Control+Shift+F");
  await keyboard.type("needle");
  await tab.says("#search", /2 of 2/);
  await keyboard.press("Enter");
  await tab.shows(/first Needle/);
  await keyboard.press("Escape");
  await keyboard.press("Control+Shift+C");
  await eventually(async () =>
    assert.equal(await tab.page.evaluate(() => navigator.clipboard.readText()), "Needle"),
  );
  await keyboard.type("!");
  await device.hasReceived("!");
});

benchTest("the theme and the font size are kept across a reload", async (bench) => {
  const { tab } = await bench.silentDevice();
  const look = () =>
    tab.page.locator(".xterm-rows").evaluate((rows) => {
      const { color, fontSize } = getComputedStyle(rows);
      return { color, fontSize, background: getComputedStyle(document.body).backgroundColor };
    });
  const before = await look();
  await tab.button("Theme").click();
  await tab.button("Smaller text").click();
  const chosen = await look();
  for (const key of ["color", "fontSize", "background"] as const) assert.notEqual(chosen[key], before[key]);
  await tab.page.reload();
  await eventually(async () => assert.deepEqual(await look(), chosen));
});

benchTest(
  "at 1024 px everything fits, and the keyboard alone reaches the toolbar and returns",
  async (bench) => {
    const { device, tab } = await bench.silentDevice();
    const { page } = tab;
    await page.setViewportSize({ width: 1024, height: 680 });
    await eventually(async () => {
      const overflowing = await page
        .locator("body, header, #toolbar, #scroller, .panel-head, #status")
        .evaluateAll((parts) =>
          parts
            .filter((part) => part.scrollWidth > part.clientWidth || part.scrollHeight > part.clientHeight)
            .map((part) => part.id || part.tagName),
        );
      assert.deepEqual(overflowing, []);
    });
    for (const key of ["Control+Shift+M", "Tab", "Enter"]) await page.keyboard.press(key);
    await tab.says("#banner", /Taken over/);
    for (const key of ["Escape", "x"]) await page.keyboard.press(key);
    await device.hasReceived("x");
  },
);
