// Pastes into real shells, and on two ports at once.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { benchTest, type Bench } from "./bench/bench.ts";
import { eventually } from "./bench/eventually.ts";
import type { Tab } from "./bench/tab.ts";

/** For each shell. The long run of docs/testing.md has 100. */
const PASTES = Number(process.env.UARTIST_PASTES ?? 8);
const SEED = Number(process.env.UARTIST_SEED ?? 1);

const SHELLS = {
  BusyBox: ["busybox", "ash", "-i"],
  bash: ["bash", "--norc", "--noprofile", "-i"],
};
/** BusyBox loses keys behind a cursor's report that ends in column 3 or 5 of the first row. */
const PROMPTS = ["# ", "~ # ", "/ # ", "root@kit:~# ", "$ "];

/** Park and Miller's generator. Returns what picks a whole number below a bound. */
function chance(seed: number): (bound: number) => number {
  let state = (seed * 7919) % 2_147_483_647 || 1;
  return (bound) => (state = (state * 48_271) % 2_147_483_647) % bound;
}

/** A script that appends numbered lines to a file in several ways, and those lines. */
function scriptFor(file: string, below: (bound: number) => number): { script: string; written: string } {
  const lines: string[] = [];
  let written = "";
  for (let number = 1, count = 2 + below(9); number <= count; number++) {
    const text = `L${number} ${["ok", "größe", "a b.c=d", "x".repeat(20 + below(200))][below(4)]}`;
    const ways = [
      [`echo ${text} >> ${file}`],
      ["clear", `echo ${text} >> ${file}`],
      ["clear", `echo ${text} >> ${file}`],
      [`sleep 0.${below(3)}; echo '${text}' >> ${file}`],
      [`cat >> ${file} <<'END'`, text, "END"],
      ["for word in one; do", `  echo "${text}" >> ${file}`, "done", ""],
      [`seq ${below(300)}`, "# a comment", `echo ${text} >> ${file}`],
    ];
    lines.push(...(ways[below(ways.length)] ?? []));
    written += `${text}\n`;
  }
  return { script: lines.join(below(2) ? "\n" : "\r\n"), written };
}

async function paste(tab: Tab, text: string): Promise<void> {
  await tab.paste(text);
  await tab.button("Paste").click();
  await tab.lacks("#paste-dialog");
}

async function pasteInto(bench: Bench, shell: string[], seed: number): Promise<void> {
  const { tab } = await bench.shell("TERM=xterm", "LANG=C.UTF-8", ...shell);
  const below = chance(seed);
  for (let round = 0; round < PASTES; round++) {
    const file = join(bench.folder, `out${round}`);
    const { script, written } = scriptFor(file, below);
    await paste(tab, `PS1='${PROMPTS[round % PROMPTS.length]}'\n${script}\necho end >> ${file}`);
    // bash only edits a paste, and this Enter is typed while the paste is still being sent.
    await tab.enter("");
    await eventually(async () => {
      const screen = (await tab.rows()).join("\n");
      assert.match(await readFile(file, "utf8").catch(() => ""), /end\n$/, screen);
    });
    assert.equal(await readFile(file, "utf8"), `${written}end\n`, `seed ${seed}, paste ${round}:\n${script}`);
  }
}

for (const [index, [name, shell]] of Object.entries(SHELLS).entries()) {
  benchTest(`${PASTES} seeded pastes into ${name} arrive whole`, (bench) =>
    pasteInto(bench, shell, SEED + index),
  );
}

benchTest("a paste on one port neither holds up the keys of another, nor ends with them", async (bench) => {
  const { first, second, tab } = await bench.twoDevices();
  const lines = Array.from({ length: 150 }, (_, number) => `line ${number}`);
  await paste(tab, lines.join("\n"));
  await tab.pick(first.path);
  await tab.page.keyboard.type("ab");
  await tab.page.keyboard.press("Control+c");
  await first.hasReceived("ab\x03");
  assert.ok(second.received.length < lines.join("\r").length, "the paste had ended already");
  await second.hasReceived(lines.join("\r"));
});

benchTest("a port that goes away during its paste says so, and takes no key of another", async (bench) => {
  const { first, second, tab } = await bench.twoDevices();
  await paste(tab, "line\n".repeat(2000));
  await tab.pick(first.path);
  await tab.page.keyboard.type("rm -r /tmp/");
  second.unplug();
  await tab.says(".toast.bad", new RegExp(`^pts/\\d+: ${second.path}`));
  await tab.enter("build");
  await first.hasReceived("rm -r /tmp/build\r");
});

benchTest("real U-Boot, which drops keys while a command runs, gets each pasted line", async (bench) => {
  await bench.board("uboot");
  const tab = await bench.openTab();
  await eventually(async () => {
    await tab.page.keyboard.press("Control+c");
    assert.match((await tab.rows()).join("\n"), /^=>\n*$(?![^])/m);
  });
  await tab.says("#status", /At prompt/);
  await paste(tab, "sleep 3\nsetenv first 1\nsetenv second 2\nprintenv first second\n");
  await tab.shows(/^first=1\nsecond=2\n=>$/m);
  await tab.enter("sleep 3");
  await tab.says("#status", /Running/);
  await paste(tab, "setenv third 3\nprintenv third\n");
  await tab.says("#status", /Waiting: person: the prompt/);
  await tab.shows(/^third=3$/m);
});

benchTest("two pages never mix their bytes within a paste, and Ctrl+C in either ends it", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const other = await bench.openTab();
  const text = "a line of the paste\n".repeat(60);
  await tab.page.bringToFront();
  await paste(tab, text);
  await device.nextBytes();
  await other.enter("reboot");
  const sent = `${text.replaceAll("\n", "\r")}reboot\r`;
  await device.hasReceived(sent);

  await paste(tab, text.repeat(50));
  await device.nextBytes();
  await other.page.keyboard.press("Control+c");
  await other.page.keyboard.type("!");
  await eventually(() => assert.ok(device.received.endsWith("\x03!"), device.received.slice(-40)));
});
