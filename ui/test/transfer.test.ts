import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdir, readFile, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { benchTest } from "./bench/bench.ts";
import { eventually } from "./bench/eventually.ts";
import type { Tab } from "./bench/tab.ts";

async function upload(tab: Tab, files: string[], remote: string, protocol: string): Promise<void> {
  await tab.button("Upload…").click();
  await tab.page.locator("#upload-file").setInputFiles(files);
  await tab.page.locator("#upload-remote").fill(remote);
  await tab.page.locator("#upload-form [name=protocol]").selectOption(protocol);
  await tab.button("Upload").click();
}

benchTest("files uploaded to a folder keep their names", async (bench) => {
  const { tab } = await bench.shell();
  const folder = join(bench.folder, "board");
  await mkdir(folder);
  const names = ["one", "two"];
  for (const name of names) await writeFile(join(bench.folder, name), `file ${name}`);
  await upload(
    tab,
    names.map((name) => join(bench.folder, name)),
    `${folder}/`,
    "shell",
  );
  await tab.says(".toast", /Uploaded one \(1 of 2\).*\nUploaded two \(2 of 2\)/);
  await tab.says("#timeline", /board\/one[^]*board\/two/);
  for (const name of names) assert.equal(await readFile(join(folder, name), "utf8"), `file ${name}`);
});

benchTest("YMODEM gives a waiting receiver the file's name, size and time", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const file = join(bench.folder, "app.bin");
  const changed = 1_614_834_367;
  await writeFile(file, "abc");
  await utimes(file, changed, changed);
  await upload(tab, [file], "", "ymodem");
  await eventually(() => {
    device.say("C");
    assert.ok(device.received.includes(`app.bin\x003 ${changed.toString(8)}`), device.received);
  });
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

benchTest(
  "a path that was typed stays when the file is chosen, and a folder comes as an archive",
  async (bench) => {
    const { tab } = await bench.shell();
    const folder = join(bench.folder, "etc");
    await mkdir(folder);
    await tab.button("Upload…").click();
    await tab.page.locator("#upload-remote").fill(join(folder, "app.conf"));
    await tab.page.locator("#upload-file").setInputFiles(await bench.write("draft.txt", "rate=5\n"));
    await tab.button("Upload").click();
    await tab.says(".toast", /Uploaded draft/);

    await tab.button("Download…").click();
    await tab.page.locator("#download-form [name=remote]").fill(`${folder}/`);
    const { name, text } = await tab.save(tab.button("Download"));
    assert.equal(name, "etc.tar");
    assert.equal(
      execFileSync("tar", ["-xOf", "-", "./app.conf"], { input: text, encoding: "utf8" }),
      "rate=5\n",
    );
  },
);
