import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test, type TestContext } from "node:test";
import { fileURLToPath } from "node:url";
import type { BrowserContext, Page } from "playwright-core";
import { chromiumProfile, closeBrowsers } from "./browsers.ts";
import type { Cable } from "./cable.ts";
import { Device } from "./device.ts";
import { eventually, PATIENCE_MS } from "./eventually.ts";
import { Tab } from "./tab.ts";
import { Uartist } from "./uartist.ts";

const BOARD = fileURLToPath(new URL("../../../lab/board", import.meta.url));
/** A folder from build.mjs, to test in place of the page inside the binary. */
const FRESH_PAGE = process.env.UARTIST_PAGE;

type Run = (bench: Bench, context: TestContext) => Promise<void>;

/** A test with a hub, a folder and a browser profile of its own. Any error in the page fails it. */
export function benchTest(name: string, run: Run, newProfile = chromiumProfile): void {
  // Not on import, which would make a test run of the benchmark too.
  after(closeBrowsers);
  void test(name, { timeout: 5 * PATIENCE_MS }, async (context) => {
    const bench = new Bench(await mkdtemp(join(tmpdir(), "uartist-")), await newProfile());
    context.after(() => bench.clear());
    await run(bench, context);
    assert.deepEqual(bench.pageErrors, []);
  });
}

export class Bench {
  readonly uartist: Uartist;
  readonly folder: string;
  readonly profile: BrowserContext;
  readonly pageErrors: string[] = [];
  readonly #unplugs: (() => unknown)[] = [];

  constructor(folder: string, profile: BrowserContext) {
    this.folder = folder;
    this.profile = profile;
    this.uartist = new Uartist(join(folder, "home"));
    profile.setDefaultTimeout(PATIENCE_MS);
    profile.on("weberror", (error) => this.pageErrors.push(String(error.error())));
    profile.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) this.pageErrors.push(message.text());
    });
  }

  /** Returns the file's path, in the test's folder. */
  async write(name: string, content: string): Promise<string> {
    await writeFile(join(this.folder, name), content);
    return join(this.folder, name);
  }

  async plug(...command: string[]): Promise<Device> {
    const device = await Device.plug(...command);
    this.#unplugs.push(() => device.unplug());
    return device;
  }

  /** A device that says only what it is told to, opened by uartist and shown in a tab. */
  async silentDevice(cable?: Cable): Promise<{ device: Device; tab: Tab }> {
    const device = await this.plug();
    await this.uartist.start("--port", device.path);
    const tab = await this.openTab({ cable });
    await tab.isStretched();
    return { device, tab };
  }

  /** Two silent devices, of which the tab shows the second. */
  async twoDevices(): Promise<{ first: Device; second: Device; tab: Tab }> {
    const { device: first, tab } = await this.silentDevice();
    const second = await this.plug();
    await tab.connect(second.path);
    await tab.showsPort(second.path);
    return { first, second, tab };
  }

  /** A real shell at its prompt, opened by uartist and shown in a tab. */
  async shell(...command: string[]): Promise<{ device: Device; tab: Tab }> {
    const device = await this.plug(
      "env",
      "PS1=board$ ",
      "ENV=",
      "HISTFILE=",
      ...(command.length > 0 ? command : ["sh", "-i"]),
    );
    await this.uartist.start("--port", device.path);
    const tab = await this.openTab();
    await tab.isStretched();
    await tab.enter("");
    await tab.shows(/board\$\n*$/);
    return { device, tab };
  }

  /** A real system under QEMU, opened by uartist as the device "board". */
  async board(system: "linux" | "uboot"): Promise<void> {
    const link = join(this.folder, "ttyUSB0");
    const board = spawn(BOARD, [system, link], { stdio: ["ignore", "ignore", "inherit"] });
    const ended = once(board, "exit");
    this.#unplugs.push(() => board.kill() && ended);
    await eventually(() => assert.ok(existsSync(link), "the board did not start"));
    await this.uartist.configure(`devices.board.port = '${link}'`);
    await this.uartist.start("--port", "board");
  }

  /** Real Linux, logged in as root by the agent that is returned. */
  async linuxBoard(): ReturnType<Uartist["mcpAgent"]> {
    await this.board("linux");
    await eventually(async () => assert.equal((await this.uartist.status()).state, "login"));
    const call = await this.uartist.mcpAgent();
    const login = await call("serial_connect", {
      port: "board",
      login_user: "root",
      login_pass: "s3cret!",
      web_port: this.uartist.webPort,
    });
    assert.equal(login.state, "prompt", JSON.stringify(login));
    return call;
  }

  async openTab({ url, cable }: { url?: string; cable?: Cable | undefined } = {}): Promise<Tab> {
    const page = await this.profile.newPage();
    await cable?.attach(page);
    if (FRESH_PAGE) await servePage(page, FRESH_PAGE);
    await page.goto(url ?? this.uartist.url);
    await page.locator("body:not([data-port=loading])").waitFor();
    return new Tab(page);
  }

  async clear(): Promise<void> {
    try {
      await this.profile.close();
      await this.uartist.stop();
    } finally {
      await Promise.all(this.#unplugs.map((unplug) => unplug()));
      await rm(this.folder, { recursive: true, force: true });
    }
  }
}

async function servePage(page: Page, folder: string): Promise<void> {
  const files: Record<string, string> = {
    "/": "index.html",
    "/view": "index.html",
    "/app.js": "app.js",
    "/app.css": "app.css",
  };
  // Chromium counts an intercepted page as a public one, which may not reach localhost unasked.
  await page.context().grantPermissions(["local-network-access"]);
  await page.route("**", async (route) => {
    const file = files[new URL(route.request().url()).pathname];
    if (!file) return route.continue();
    const response = await route.fetch();
    if (!response.ok()) return route.fulfill({ response });
    return route.fulfill({ response, body: await readFile(join(folder, file)) });
  });
}
