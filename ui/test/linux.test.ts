import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { benchTest, type Bench } from "./bench/bench.ts";
import { eventually } from "./bench/eventually.ts";

async function lateTabsDrawAsEarlyOnes(bench: Bench): Promise<void> {
  const early = await bench.openTab();
  await early.shows(/~ #\n*$/);

  async function joinLate(picture: RegExp) {
    await early.shows(picture);
    const late = await bench.openTab();
    await late.shows(picture);
    await eventually(async () => assert.deepEqual(await late.rows(), await early.rows()));
    return late;
  }

  await early.enter("top -d 600");
  const inTop = await joinLate(/^Mem: .*\nCPU: .*\nLoad average: .*\n +PID +PPID[^]*top -d 600/);
  await inTop.page.keyboard.type("q");
  await early.shows(/~ #\n*$/);
  await inTop.page.close();

  await early.enter("seq 100 > /tmp/numbers; echo before vi; vi /tmp/numbers");
  await early.shows(/^1\n2\n[^]*numbers 1\/100/);
  await early.page.keyboard.type("jAnd edited");
  const inVi = await joinLate(/^1\n2nd edited\n3\n[^]*\n\d\d\nI \/tmp\/numbers /);
  // The text lands in the right place only if the cursor was restored too.
  await inVi.page.keyboard.type(" twice");
  await inVi.shows(/^1\n2nd edited twice\n3\n/);
  await inVi.page.keyboard.press("Escape");
  await inVi.shows(/^- \/tmp\/numbers/m);
  await inVi.enter(":wq");
  await inVi.shows(/^before vi\n[^]*~ #\n*$/m);
  await eventually(async () => assert.deepEqual(await inVi.rows(), await early.rows()));
}

async function wideScreensScrollUntilFit(bench: Bench): Promise<void> {
  const tab = await bench.openTab();
  const scrolls = () => tab.page.locator("#scroller").evaluate((view) => view.scrollWidth > view.clientWidth);
  await tab.says("#status-size", /^200×/);
  await eventually(async () => assert.equal(await scrolls(), false));
  await tab.page.setViewportSize({ width: 1024, height: 768 });
  await eventually(async () => assert.equal(await scrolls(), true));

  await tab.button("Fit").click();
  await tab.says("#status-size", /^1\d\d×/);
  await eventually(async () => assert.equal(await scrolls(), false));
  const [rows, cols] = (await bench.uartist.agent("send", { command: "stty size" })).output?.split(" ") ?? [];
  await tab.says("#status-size", new RegExp(`^${cols}×${rows}$`));

  await bench.uartist.agent("send", { command: "ls /absent" });
  await tab.says(".entry", /ls \/absentexit 1/);
}

async function filesTravelDuringTakeover(bench: Bench): Promise<void> {
  const tab = await bench.openTab();
  const { page } = tab;
  const buffer = randomBytes(30_000);
  await tab.button("Take over").click();

  await tab.button("Upload…").click();
  await page
    .locator("#upload-file")
    .setInputFiles({ name: "firmware.bin", mimeType: "application/octet-stream", buffer });
  await page.locator("#upload-form [name=protocol]").selectOption("shell");
  await tab.button("Upload").click();
  assert.equal(await page.locator(".toast").textContent(), "Uploaded firmware.bin: 29.3 KiB, verified.");
  await tab.enter("md5sum /tmp/firmware.bin");
  await tab.shows(new RegExp(`${createHash("md5").update(buffer).digest("hex")}.*\\n~ #`));

  async function askFor(path: string): Promise<void> {
    await tab.button("Download…").click();
    await page.locator("#download-form [name=remote]").fill(path);
    await page.locator("#download-form [name=protocol]").selectOption("shell");
    await tab.button("Download").click();
  }

  // The board's output is paced to 115200 baud, so this one takes seconds.
  const progress = tab.says("#status", /Downloading \/tmp\/firmware\.bin: \d/);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    progress,
    askFor("/tmp/firmware.bin"),
  ]);
  assert.equal(download.suggestedFilename(), "firmware.bin");
  assert.deepEqual(await readFile(await download.path()), buffer);

  await askFor("/tmp/absent");
  await tab.says(".toast.bad", /absent/);
}

async function pastesArriveWholeAfterClear(bench: Bench): Promise<void> {
  const tab = await bench.openTab();
  await tab.shows(/~ #\n*$/);
  const numbers = Array.from({ length: 12 }, (_, index) => `L${index}`);
  await tab.paste(
    `${numbers.map((number) => `clear\necho ${number} >> /tmp/o\n`).join("")}echo $(cat /tmp/o)\n`,
  );
  await tab.button("Paste").click();
  await tab.shows(new RegExp(`^${numbers.join(" ")}\\n~ #`, "m"));
}

// Booting is the slow part, so these share a board. Each leaves it at a prompt.
benchTest(
  "on Linux: late tabs draw top and vi, Fit sizes the board, files travel and pastes arrive",
  async (bench) => {
    await bench.linuxBoard();
    for (const part of [
      lateTabsDrawAsEarlyOnes,
      wideScreensScrollUntilFit,
      filesTravelDuringTakeover,
      pastesArriveWholeAfterClear,
    ]) {
      await part(bench);
      await Promise.all(bench.profile.pages().map((page) => page.close()));
    }
  },
);
