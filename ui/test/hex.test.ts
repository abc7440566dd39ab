import assert from "node:assert/strict";
import { benchTest } from "./bench/bench.ts";
import { eventually } from "./bench/eventually.ts";

benchTest("in binary mode Hex appends a checksum, recalls frames and saves them", async (bench) => {
  const device = await bench.plug();
  await bench.uartist.start();
  const tab = await bench.openTab();
  const { page } = tab;
  await tab.button("+ Connect").click();
  await page.getByLabel("Port", { exact: true }).fill(device.path);
  await page.locator("[name=mode]").selectOption("binary");
  await tab.button("Connect").click();
  await tab.showsPort(device.path);
  assert.ok(await page.locator("#stage").isHidden());

  await page.getByLabel("Split after").fill("0");
  await page.getByLabel("Checksum to append").selectOption("crc16-modbus");
  await tab.enter("01 03 00 00 00 02");
  const request = "TX 01 03 00 00 00 02 C4 0B";
  await tab.hasFrames([request]);
  await page.getByLabel("Checksum to append").selectOption("");
  await page.getByLabel("Bytes to send").fill("41");
  await tab.enter("");
  await tab.hasFrames([request, "TX 41"]);

  await page.reload();
  await page.getByLabel("Split after").fill("0");
  await page.getByLabel("Bytes to send").click();
  for (const key of ["ArrowUp", "ArrowUp", "Enter"]) await page.keyboard.press(key);
  await tab.hasFrames([request, "TX 41", request]);
  const { text } = await tab.save(tab.button("Save"));
  assert.equal(text.replaceAll(/^\S+Z /gm, ""), `${request}\nTX 41\n${request}\n`);
});

benchTest(
  "a frame sent on a console keeps no agent out and raises no warning, and Clear lasts",
  async (bench) => {
    const { device, tab } = await bench.silentDevice();
    const { page } = tab;
    await tab.button("Hex").click();
    await page.getByLabel("Bytes to send").fill("01 03 41");
    await tab.button("Send").click();
    await device.hasReceived("\x01\x03A");
    device.say(Uint8Array.from({ length: 200 }, (_, index) => 0x80 + ((index * 7) % 0x7f)));
    await tab.says("#status", /RX 200 B/);
    assert.ok(await page.locator("#banner").isHidden());
    assert.equal((await bench.uartist.agent("raw", { data: "z" })).status, "ok");
    await tab.says(".frame.tx", /7A/);
    assert.equal((await bench.uartist.status()).typing, undefined);

    await tab.button("Clear").click();
    await tab.button("Log").click();
    device.say("K");
    await eventually(async () => assert.equal((await bench.uartist.status()).rx_bytes, 201));
    await tab.button("Hex").click();
    await tab.hasFrames(["RX 4B"]);
    await page.reload();
    await tab.button("Hex").click();
    await tab.hasFrames(["RX 4B"]);
  },
);
