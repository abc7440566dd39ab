import assert from "node:assert/strict";
import { benchTest } from "./bench/bench.ts";
import { printed } from "./bench/device.ts";
import { eventually } from "./bench/eventually.ts";

const BANNER = "rst:0xc (SW_CPU_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)";
const CAUSE = "Guru Meditation Error: Core  0 panic'ed (StoreProhibited). Exception was unhandled.";
const CRASH = printed([
  CAUSE,
  "PC      : 0x400d1234  EXCVADDR: 0x00000010",
  "Backtrace: 0x400d1234:0x3ffb5c40",
  BANNER,
]);

benchTest(
  "a crash on another tab, with the panels hidden, is marked until its report is seen",
  async (bench) => {
    const { first, tab } = await bench.twoDevices();
    const { page } = tab;
    await tab.button("Panels").click();
    first.say(CRASH);
    await tab.says(`.tab.alarmed button[title="${first.path}"]`, /crashed/);
    assert.match(await page.title(), /^⚠ pts\/\d+ crashed/);

    // So many later boots that the console itself forgets the crash.
    first.say(
      printed(["Entering deep sleep", "rst:0x5 (DEEPSLEEP_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)"]).repeat(
        60,
      ),
    );
    await tab.pick(first.path);
    await tab.shows(/DEEPSLEEP/);
    await page.reload();
    const other = await bench.openTab();
    await other.says("#alarm.unseen", /crashed\s*Guru Meditation[^]*StoreProhibited/);
    await page.locator("#alarm.unseen").click();
    await tab.says(".report", /crashed[^]*Exception was unhandled[^]*EXCVADDR: 0x00000010/);
    assert.equal(await page.locator(".report").count(), 1);
    await other.lacks("#alarm.unseen, .tab.alarmed");
    await tab.button("Show in the log").click();
    await tab.says("#log .marked", /Guru Meditation/);
    assert.doesNotMatch(await page.title(), /⚠/);

    first.say(CRASH);
    await page.locator("#alarm.unseen").click();
    await tab.says(".report", /2 times/);
  },
);

benchTest("a boot loop is marked, and the mark outlasts its port", async (bench) => {
  const { first, second, tab } = await bench.twoDevices();
  second.say(printed([BANNER, "Starting the radio"]).repeat(3));
  await tab.says("#alarm.unseen", /is in a boot loop/);
  await tab.button(`Close ${second.path}`).click();
  await tab.showsPort(first.path);
  await tab.page.locator("#alarm.unseen").click();
  await tab.says(".report", /keeps restarting[^]*Starting the radio/);
});

benchTest("a crash that a command has only printed leaves no mark", async (bench) => {
  const { tab } = await bench.shell("bash", "--norc", "-i");
  const reply = await bench.uartist.agent("send", {
    command: "echo 'Kernel panic - not syncing: quoted'; sleep 1",
  });
  assert.equal(reply.exit_code, 0, JSON.stringify(reply));
  await tab.says(".entry", /exit 0/);
  await tab.lacks("#alarm");
});

benchTest("jobs show their progress, and one that fails leaves a mark with its output", async (bench) => {
  const device = await bench.plug();
  const flasher =
    "echo Connecting...; while [ ! -e go ]; do sleep 0.1; done; echo No serial data received; exit 2";
  await bench.uartist.configure(
    `[devices.kit]\nport = '${device.path}'\nflash = ["sh", "-c", "${flasher}"]\n`,
  );
  await bench.uartist.start("--port", "kit");
  const tab = await bench.openTab();
  const call = await bench.uartist.mcpAgent();
  await call("serial_connect", { port: "kit" });
  await call("serial_capture", { seconds: 600 });
  await tab.says("#status-doing", /^capture, 0:0[1-9] of 10:00$/);
  await tab.says(".entry", /capturelistening/);
  await call("serial_raw", { data: "\\x03" });
  await tab.lacks("#status-progress, #alarm");

  await call("serial_control", { action: "flash", timeout: 0.2 });
  await tab.says("#status-doing", /claude-code: flash, 0:0[1-9]/);
  await tab.says(".tab small", /flash/);
  await bench.write("go", "");
  await tab.page.locator("#alarm.unseen").click();
  await tab.says(".report", /kit had a job fail[^]*flash failed[^]*No serial data received/);

  const guest = await bench.openTab({ url: await bench.uartist.link("--read-only") });
  await guest.page.locator("#alarm").click();
  await guest.says(".report", /flash failed/);
  assert.doesNotMatch(await guest.page.locator(".report").innerText(), /No serial data/);
});

benchTest("a shared port says where it is, and who else has it open", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  const call = await bench.uartist.mcpAgent();
  const { shared_url, shared_path } = await call("serial_connect", { port: device.path, share: true });
  await tab.says("#status-shared", new RegExp(`^Shared at ${shared_url}$`));
  const guest = await bench.plug("picocom", "-b", "115200", String(shared_path));
  await tab.says("#banner", /Another program has this port open too: .*picocom/);
  await tab.says(".tab small", /guest/);
  guest.unplug();
  await eventually(async () => assert.ok(await tab.page.locator("#banner").isHidden()));
});
