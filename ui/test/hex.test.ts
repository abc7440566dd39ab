import assert from "node:assert/strict";
import { benchTest, type Bench } from "./bench/bench.ts";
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

async function namingFrames(bench: Bench, protocol: string) {
  const { device, tab } = await bench.silentDevice();
  await tab.button("Hex").click();
  await tab.page.getByLabel("Split after").fill("0");
  await tab.page.getByLabel("Name frames as").selectOption(protocol);

  /** Each part comes in a read of its own, and so in a row of its own. */
  async function says(...parts: string[]): Promise<void> {
    for (const part of parts) {
      const rows = await tab.page.locator(".frame").count();
      device.say(Buffer.from(part, "latin1"));
      await tab.page.locator(".frame").nth(rows).waitFor();
    }
  }
  async function sends(text: string): Promise<void> {
    await tab.page.getByLabel("Bytes to send").fill(text);
    await tab.button("Send").click();
  }
  const hasNames = (wanted: string[]) =>
    eventually(async () => assert.deepEqual(await tab.page.locator(".names").allTextContents(), wanted));
  return { device, tab, says, sends, hasNames };
}

benchTest("Hex names Modbus frames, whole across reads, and only on request", async (bench) => {
  const { tab, says, sends, hasNames } = await namingFrames(bench, "Modbus");
  await tab.page.getByLabel("Checksum to append").selectOption("crc16-modbus");
  await sends("01 03 00 00 00 02");
  await tab.hasFrames(["TX 01 03 00 00 00 02 C4 0B"]);
  await says("\x01\x03\x02", "\x00\x2a\x39", "\x9b", "\x01\x83\x02\x00\x00", "\x01\x83", "\x02\xc0\xf1");
  await tab.says(
    ".names",
    /^Unit 1, .*address 0, count 2\nUnit 1, .*reply \[42\]\nChecksum mismatch.*\nUnit 1, .*exception 2.*$/,
  );
  await tab.page.getByLabel("Name frames as").selectOption("No names");
  await hasNames([]);
});

benchTest("Hex sends and names COBS and SLIP frames, and recalls the framing", async (bench) => {
  const { tab, says, sends, hasNames } = await namingFrames(bench, "COBS");
  await tab.page.getByLabel("Framing").selectOption("COBS");
  await sends("11 00 22");
  await tab.hasFrames(["TX 02 11 02 22 00"]);
  await says("\x03\x10", "\x01\x00\x02\x33\x00\x09", "\x44\x00");
  await hasNames([
    "3 bytes: 11 00 22",
    "2 bytes: 10 01\n1 byte: 33",
    "The COBS frame is damaged: a code in it points past its end.",
  ]);

  await tab.button("Clear").click();
  await tab.page.getByLabel("Name frames as").selectOption("SLIP");
  await tab.page.getByLabel("Framing").selectOption("SLIP");
  await sends("01 C0");
  await tab.hasFrames(["TX C0 01 DB DC C0"]);
  await says("\xc0\x0c\x02\xdb", "\xdd\xc0");
  await hasNames(["2 bytes: 01 C0", "3 bytes: 0C 02 DB"]);
  await tab.page.getByLabel("Bytes to send").press("ArrowUp");
  assert.equal(await tab.page.getByLabel("Framing").inputValue(), "cobs");
});

benchTest("Hex sends an NMEA sentence with its checksum, and names each one of a burst", async (bench) => {
  const { device, tab, says, sends, hasNames } = await namingFrames(bench, "NMEA");
  await tab.page.getByLabel("Checksum to append").selectOption("NMEA");
  await sends("$PMTK220,1000");
  const sentence = "$PMTK220,1000*1F\r\n";
  await device.hasReceived(sentence);
  const name = "$PMTK220, 1 fields, checksum right";
  await hasNames([name]);
  await says("$PMTK2", `20,1000*1F\r\n${sentence.repeat(11)}`, "$<b>,1*00\r\n");
  await tab.says(".names", /\$<b>: Checksum mismatch/);
  const lines = (await tab.page.locator(".names").allTextContents()).join("\n").split("\n");
  assert.equal(lines.filter((line) => line === name).length, 13);
});

benchTest(
  "Modbus names go by the direction, say what they leave out, and mark a bad checksum",
  async (bench) => {
    const { device, tab } = await bench.silentDevice();
    const { page } = tab;
    await tab.button("Hex").click();
    await page.getByLabel("Name frames as").selectOption("modbus");
    await page.getByLabel("Checksum to append").selectOption("crc16-modbus");
    async function send(hex: string, name: RegExp): Promise<void> {
      await page.getByLabel("Bytes to send").fill(hex);
      await tab.button("Send").click();
      await tab.says(".tx .names", name);
    }
    await send("01 01 03 00 00 08", /read coils: address 768, count 8/);
    await send(`01 03 50 ${"00 07 ".repeat(40)}`, /7\] … and 8 more/);
    assert.equal(await page.locator(".faulty").count(), 0);
    device.say(Uint8Array.of(1, 3, 2, 0, 7, 0, 0));
    await tab.says(".rx .faulty", /checksum/i);
  },
);

benchTest("frames that were sent from Hex are exported with their pauses", async (bench) => {
  const { device, tab } = await bench.silentDevice();
  await tab.button("Hex").click();
  for (const hex of ["41", "42"]) {
    await tab.page.getByLabel("Bytes to send").fill(hex);
    await tab.button("Send").click();
    await tab.page.waitForTimeout(400);
  }
  const { name, text } = await tab.save(tab.button("Export"));
  assert.ok(Number(/"41"[^]*ms = (\d+), op = "wait"[^]*"42"/.exec(text)?.[1]) >= 350, text);
  await bench.uartist.run("test", await bench.write(name, text));
  await device.hasReceived("ABAB");
});
