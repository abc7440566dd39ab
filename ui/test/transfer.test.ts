import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdir, readFile, stat, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { benchTest } from "./bench/bench.ts";
import type { Tab } from "./bench/tab.ts";

async function upload(tab: Tab, files: string[], remote: string, protocol: string): Promise<void> {
  await tab.button("Upload…").click();
  await tab.page.locator("#upload-file").setInputFiles(files);
  await tab.page.locator("#upload-remote").fill(remote);
  await tab.page.locator("#upload-form [name=protocol]").selectOption(protocol);
  await tab.button("Upload").click();
}

benchTest("files uploaded to a folder keep their names, and by YMODEM their time", async (bench) => {
  const { tab } = await bench.shell();
  const folder = join(bench.folder, "board");
  await mkdir(folder);
  const changed = new Date("2021-03-04T05:06:07Z");
  for (const name of ["one", "two", "three"]) {
    await writeFile(join(bench.folder, name), `file ${name}`);
    await utimes(join(bench.folder, name), changed, changed);
  }

  await upload(tab, [join(bench.folder, "one"), join(bench.folder, "two")], `${folder}/`, "shell");
  await tab.says(".toast", /Uploaded one.*\nUploaded two/);
  await upload(tab, [join(bench.folder, "three")], `${folder}/`, "ymodem");
  await tab.says(".toast", /Uploaded three/);
  for (const name of ["one", "two", "three"])
    assert.equal(await readFile(join(folder, name), "utf8"), `file ${name}`);
  assert.deepEqual((await stat(join(folder, "three"))).mtime, changed);
});

benchTest("a long upload shows the time left, and a reload during it asks first", async (bench) => {
  const { tab } = await bench.shell();
  const file = join(bench.folder, "image");
  await writeFile(file, randomBytes(8_000_000));
  await upload(tab, [file], `${file}.copy`, "shell");
  await tab.says("#status", /\d+ (s|min) left\s+Uploading/);

  const asked = tab.page.waitForEvent("dialog");
  await tab.page.evaluate(() => void setTimeout(() => location.reload()));
  assert.equal((await asked).type(), "beforeunload");
  await (await asked).dismiss();
  await tab.button("Stop").click();
  await tab.says(".toast.bad", /Stopped/);
});
