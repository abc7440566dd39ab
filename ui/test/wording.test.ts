import assert from "node:assert/strict";
import { test } from "node:test";
import { forPerson } from "../src/wording.ts";

void test("messages for agents come in a person's words, and others stay as they are", () => {
  const cases = [
    [
      "The output looks like a wrong baud rate (now 9600). serial_control baud with no `baudrate` finds it.",
      "The output looks like a wrong baud rate (now 9600). Press Find under “Lines…”.",
    ],
    ["COM3 is not open. Call serial_connect, or open for the byte tools.", "COM3 is not open."],
    [
      "No shell prompt followed the login; serial_screen shows what did. The port stays connected.",
      "No shell prompt followed the login. The port stays connected.",
    ],
    ["`remote` is missing: a path, or in U-Boot an address.", "Give a path, or in U-Boot an address."],
    [
      "Could not write: /logs/serial_20270104.log is full.",
      "Could not write: /logs/serial_20270104.log is full.",
    ],
    ["Could not open: /dev/serial_board is gone.", "Could not open: /dev/serial_board is gone."],
  ] as const;
  for (const [message, wanted] of cases) assert.equal(forPerson(message), wanted);
});
