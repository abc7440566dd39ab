import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, firefox, type Browser, type BrowserContext } from "playwright-core";

const viewport = { width: 1440, height: 900 };
const launched: { chromium?: Promise<Browser>; firefox?: Promise<Browser> } = {};

export async function closeBrowsers(): Promise<void> {
  for (const browser of Object.values(launched)) await (await browser).close();
}

export async function chromiumProfile(): Promise<BrowserContext> {
  launched.chromium ??= chromium.launch({ executablePath: find("chromium", "CHROMIUM") });
  return (await launched.chromium).newContext({
    viewport,
    permissions: ["clipboard-read", "clipboard-write"],
  });
}

/** A stock Firefox, driven over WebDriver BiDi. Playwright 1.66 sends a command that Firefox 153 lacks. */
export async function firefoxProfile(): Promise<BrowserContext> {
  launched.firefox ??= firefox.launch({
    channel: "moz-firefox",
    executablePath: find("firefox-esr", "FIREFOX"),
  });
  return (await launched.firefox).newContext({ viewport });
}

function find(program: string, variable: string): string {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, program));
  return (
    process.env[variable] ??
    onPath.find(existsSync) ??
    assert.fail(`Put ${program} on PATH, or set ${variable}.`)
  );
}
