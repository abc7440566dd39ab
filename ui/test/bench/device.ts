import assert from "node:assert/strict";
import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { eventually, PATIENCE_MS } from "./eventually.ts";

const SCRIPT = fileURLToPath(new URL("pty_device.py", import.meta.url));

/** A device on a pseudo-terminal, which records every byte that reaches it. */
export class Device {
  readonly #process: ChildProcessWithoutNullStreams;
  #output = "";

  /** With a command, that program answers; with none, the device says what the test tells it to. */
  static async plug(...command: string[]): Promise<Device> {
    const device = new Device(command);
    await eventually(() => assert.match(device.#output, /\n/));
    return device;
  }

  private constructor(command: string[]) {
    this.#process = spawn("python3", [SCRIPT, ...command]);
    this.#process.stdout.setEncoding("utf8").on("data", (text: string) => (this.#output += text));
  }

  get path(): string {
    return this.#output.slice(0, this.#output.indexOf("\n"));
  }

  get received(): string {
    return this.#output.slice(this.path.length + 1);
  }

  say(text: string | Uint8Array): void {
    this.#process.stdin.write(text);
  }

  async nextBytes(): Promise<void> {
    await once(this.#process.stdout, "data", { signal: AbortSignal.timeout(PATIENCE_MS) });
  }

  /** Waits until these, and no others, are all the bytes that ever arrived. */
  async hasReceived(text: string): Promise<void> {
    await eventually(() =>
      assert.ok(this.received.length >= text.length, `got ${JSON.stringify(this.received)}`),
    );
    assert.equal(this.received, text);
  }

  unplug(): void {
    this.#process.stdin.destroy();
    this.#process.kill();
  }
}

/** "line 1" and so on. */
export function numbered(from: number, to: number): string[] {
  return Array.from({ length: to - from + 1 }, (_, index) => `line ${from + index}`);
}

export function printed(lines: string[]): string {
  return lines.map((line) => `${line}\r\n`).join("");
}
