import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import type { Locator, Page } from "playwright-core";
import type { ToPage } from "../../src/protocol.ts";
import { eventually } from "./eventually.ts";

/** The page as a person sees and uses it. */
export class Tab {
  readonly page: Page;

  constructor(page: Page) {
    this.page = page;
  }

  button(name: string): Locator {
    return this.page.getByRole("button", { name, exact: true });
  }

  /** The terminal's visible rows. */
  async rows(): Promise<string[]> {
    const rows = await this.page.locator(".xterm-rows > div").allTextContents();
    return rows.map((row) => row.replaceAll("\u00a0", " ").trimEnd());
  }

  async size(): Promise<{ cols: number; rows: number }> {
    const [cols, rows] = (await this.page.locator("#status-size").innerText()).split("×");
    return { cols: Number(cols), rows: Number(rows) };
  }

  /** Waits until a new port has taken the window's height, which redraws it. */
  async isStretched(): Promise<void> {
    await this.says("#status-size", /^\d+×(?!24$)/);
  }

  async connect(port: string): Promise<void> {
    await this.button("+ Connect").click();
    await this.page.getByLabel("Port", { exact: true }).fill(port);
    await this.button("Connect").click();
  }

  async showsPort(port: string): Promise<void> {
    await this.says("#status-port", new RegExp(`^${port}$`));
    await this.page.locator("#connect-dialog").waitFor({ state: "hidden" });
  }

  /** Ticks or clears boxes, and picks options, in the terminal's settings. */
  async set(settings: Record<string, string | boolean>): Promise<void> {
    await this.button("Settings…").click();
    for (const [name, value] of Object.entries(settings)) {
      const field = this.page.locator(`#settings-form [name=${name}]`);
      if (typeof value === "boolean") await field.setChecked(value);
      else await field.selectOption(value);
    }
    await this.button("Close").click();
  }

  /** Goes to a port's tab. */
  async pick(port: string): Promise<void> {
    await this.page.locator(`button[title="${port}"]`).click();
    await this.showsPort(port);
  }

  async lacks(selector: string): Promise<void> {
    await eventually(async () =>
      assert.equal(await this.page.locator(selector).filter({ visible: true }).count(), 0),
    );
  }

  async askFor(level: "Nothing" | "Risky commands" | "Everything"): Promise<void> {
    await this.page.locator("#confirm").click();
    await this.page.locator("#confirm-form button", { hasText: level }).click();
    await this.page.locator("#confirm-dialog").waitFor({ state: "hidden" });
  }

  /** The hex view's frames, such as "TX 01 03". */
  async hasFrames(wanted: string[]): Promise<void> {
    await eventually(async () => {
      const shown = await this.page.locator(".frame :is(.direction, .bytes)").allTextContents();
      assert.equal(shown.join(" "), wanted.join(" "));
    });
  }

  /** Returns the file that the click saves. */
  async save(control: Locator): Promise<{ name: string; text: string }> {
    const [download] = await Promise.all([this.page.waitForEvent("download"), control.click()]);
    return { name: download.suggestedFilename(), text: await readFile(await download.path(), "utf8") };
  }

  async shows(pattern: RegExp): Promise<void> {
    await eventually(async () => assert.match((await this.rows()).join("\n"), pattern));
  }

  /** Waits until a visible element that the selector finds has such text. */
  async says(selector: string, pattern: RegExp): Promise<void> {
    await eventually(async () => {
      const texts = await this.page.locator(selector).filter({ visible: true }).allTextContents();
      assert.match(texts.join("\n"), pattern);
    });
  }

  /** What the device printed, as far as the log panel has loaded it. */
  logLines(): Promise<string[]> {
    return this.page.locator("#log .line:not(.event) span").allTextContents();
  }

  async enter(line: string): Promise<void> {
    await this.page.keyboard.type(`${line}\n`);
  }

  /** Sends messages on a socket of its own, as a script could. Returns the first answers, or all up to its close. */
  exchange(messages: (object | string)[], answers: number): Promise<ToPage[]> {
    const texts = messages.map((message) =>
      typeof message === "string" ? message : JSON.stringify(message),
    );
    return this.page.evaluate(
      ([sent, wanted]) =>
        new Promise<ToPage[]>((resolve) => {
          const socket = new WebSocket(`ws://${location.host}/ws`);
          const got: ToPage[] = [];
          socket.addEventListener("open", () => sent.forEach((text) => socket.send(text)));
          socket.addEventListener("close", () => resolve(got));
          socket.addEventListener("message", ({ data }) => {
            const message: ToPage = JSON.parse(data);
            if (message.type !== "refused" && message.type !== "result") return;
            if (got.push(message) === wanted) resolve([...got]);
          });
        }),
      [texts, answers] as const,
    );
  }

  async paste(text: string): Promise<void> {
    await this.page.evaluate((copied) => navigator.clipboard.writeText(copied), text);
    await this.page.keyboard.press("Control+Shift+V");
  }
}
