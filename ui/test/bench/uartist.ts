import assert from "node:assert/strict";
import { execFile, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { eventually } from "./eventually.ts";

const BINARY = resolve(
  process.env.UARTIST_BIN ?? fileURLToPath(new URL("../../../target/release/uartist", import.meta.url)),
);

export interface Reply {
  status: "ok" | "error";
  code?: string;
  output?: string;
  [field: string]: unknown;
}

/** The real binary, with a home folder and a hub of its own. */
export class Uartist {
  url = "";
  readonly #home: string;
  readonly #env: NodeJS.ProcessEnv;
  #children: ChildProcess[] = [];

  constructor(home: string) {
    this.#home = home;
    this.#env = { ...process.env, UARTIST_HOME: home };
  }

  get webPort(): number {
    return this.url ? Number(new URL(this.url).port) : 0;
  }

  /** A standalone run. After a `stop`, it serves the same address again. */
  async start(...flags: string[]): Promise<void> {
    const args = [...flags, "--web-port", String(this.webPort), "--log-dir", join(this.#home, "logs")];
    const child = spawn(BINARY, args, { env: this.#env });
    this.#children.push(child);
    await once(child, "spawn");
    let said = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (said += text));
    const address = () => /http:\/\/localhost:\d+(?=\D)/.exec(said)?.[0];
    await eventually(() => assert.ok(address() ?? child.exitCode !== null, said));
    this.url = address() ?? assert.fail(said);
  }

  run(...args: string[]): Promise<string> {
    return this.runWith({}, ...args);
  }

  async runWith(variables: NodeJS.ProcessEnv, ...args: string[]): Promise<string> {
    return (await promisify(execFile)(BINARY, args, { env: { ...this.#env, ...variables } })).stdout;
  }

  async configure(toml: string): Promise<void> {
    await mkdir(this.#home, { recursive: true });
    await writeFile(join(this.#home, "config.toml"), toml);
  }

  async link(...flags: string[]): Promise<string> {
    return /http\S+/.exec(await this.run("open", "--print", ...flags))?.[0] ?? assert.fail("no link");
  }

  /** A file or folder in uartist's home. */
  path(name: string): string {
    return join(this.#home, name);
  }

  async hubPid(): Promise<number> {
    return JSON.parse(await readFile(this.path("hub.json"), "utf8")).pid;
  }

  /** What the hub's heap and stacks take. */
  async hubBytes(): Promise<number> {
    const status = await readFile(`/proc/${await this.hubPid()}/status`, "utf8");
    return Number(/RssAnon:\s*(\d+) kB/.exec(status)?.[1] ?? assert.fail(status)) * 1024;
  }

  /** Plays an agent over HTTP. */
  async agent(
    route: "send" | "raw" | "wait-send" | "read",
    body: object,
    signal: AbortSignal | null = null,
  ): Promise<Reply> {
    const response = await fetch(`${this.url}/api/${route}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", "Uartist-Caller": "claude-code" },
      body: JSON.stringify(body),
      signal,
    });
    return response.json();
  }

  async status(): Promise<Reply> {
    return (await fetch(`${this.url}/api/status`)).json();
  }

  /** Plays an agent over MCP, for the tools that have no HTTP route. Returns its way to call one. */
  async mcpAgent(): Promise<(tool: string, args: object) => Promise<Reply>> {
    const child = spawn(BINARY, ["mcp"], {
      cwd: dirname(this.#home),
      env: this.#env,
      stdio: ["pipe", "pipe", "inherit"],
    });
    this.#children.push(child);
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    const send = (message: object) =>
      child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
    let id = 0;

    async function request(method: string, params: object): Promise<{ structuredContent: Reply }> {
      send({ id: ++id, method, params });
      for (;;) {
        const message = JSON.parse((await lines.next()).value);
        if (message.id === id) return message.result ?? assert.fail(JSON.stringify(message.error));
      }
    }

    const clientInfo = { name: "claude-code", version: "1" };
    await request("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
    send({ method: "notifications/initialized" });
    return async (name, args) => (await request("tools/call", { name, arguments: args })).structuredContent;
  }

  async stop(): Promise<void> {
    const children = this.#children.splice(0);
    for (const child of children) child.stdin?.end();
    try {
      await this.run("stop");
      await eventually(() =>
        assert.ok(
          children.every((child) => child.exitCode !== null),
          "uartist still runs",
        ),
      );
    } finally {
      for (const child of children) child.kill();
    }
  }
}
