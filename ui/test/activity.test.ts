import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { benchTest } from "./bench/bench.ts";
import { printed } from "./bench/device.ts";

const FIRMWARE = `#![no_std]
#![no_main]
#[inline(never)]
fn read_sensor<T: Copy>(at: *const T) -> T { unsafe { *at } }
#[unsafe(no_mangle)]
extern "C" fn _start(at: *const u32, to: *mut u32) { unsafe { *to = read_sensor(at) + 1 } }
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
`;
const BUILD =
  "--edition 2024 -g -Copt-level=1 -Cpanic=abort -Crelocation-model=static -Clink-arg=-nostartfiles -Clink-arg=-static";

benchTest("Export says when there is nothing, and then saves a scenario that passes", async (bench) => {
  await bench.uartist.start("--port", "demo");
  const tab = await bench.openTab();
  await tab.button("Export").click();
  await tab.says(".toast", /^There is nothing to export yet/);

  const call = await bench.uartist.mcpAgent();
  await call("serial_connect", { port: "demo", login_user: "root", login_pass: "demo" });
  assert.equal((await call("serial_send", { command: "echo exported" })).output, "exported");
  await tab.page.setViewportSize({ width: 390, height: 800 });
  await tab.button("Activity").click();
  const { name, text } = await tab.save(tab.button("Export"));
  assert.equal(name, "demo-scenario.toml");
  assert.match(text, /command = "echo exported"/);
  const file = join(bench.folder, name);
  await writeFile(file, text);
  // It fails on any exit code but 0.
  await bench.uartist.runWith({ BOARD_PASSWORD: "demo" }, "test", file);
});

benchTest("a crash shows its backtrace as text, and why it may be wrong", async (bench) => {
  const options = { cwd: bench.folder, encoding: "utf8" } as const;
  await writeFile(join(bench.folder, "<i>app.rs"), FIRMWARE);
  execFileSync("rustc", [...BUILD.split(" "), "--crate-name=app", "<i>app.rs", "-o", "app.elf"], options);
  const address = /^0{8}(\w{8}) .*read_sensor/m.exec(execFileSync("nm", ["app.elf"], options))?.[1];
  const device = await bench.plug();
  const elf = join(bench.folder, "app.elf");
  await bench.uartist.configure(`[devices.board]\nport = '${device.path}'\nelf = '${elf}'`);
  await bench.uartist.start("--port", "board");
  const tab = await bench.openTab();
  device.say(
    printed([
      "Guru Meditation Error: Core  0 panic'ed",
      `Backtrace: 0x${address}:0x3ffb5c40`,
      "ELF file SHA256: 0123456789abcdef",
      "rst:0xc (SW_CPU_RESET)",
    ]),
  );
  const crash = ".entry:has-text('Guru Meditation')";
  await tab.says(`${crash} .backtrace`, /^app::read_sensor.* at <i>app\.rs:4$/);
  await tab.says(`${crash} .warning`, /is not the build that crashed/);
  await tab.page.reload();
  await tab.says(`${crash} .backtrace`, /read_sensor/);
  await tab.page.locator("#alarm.unseen").click();
  await tab.says(".report", /read_sensor.* at <i>app\.rs:4[^]*is not the build that crashed/);
});
