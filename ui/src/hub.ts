import type { Calls, Code, FromPage, ToPage } from "./protocol.ts";
import { SocketClock } from "./socket-clock.ts";

export type Args<Op extends keyof Calls> = Calls[Op]["args"];
export type Answer<Op extends keyof Calls> = Calls[Op]["result"];
/** The same for each try at one thing on one port. */
type Attempt = { attempt?: string };
/** `port` comes with a failure that has left the port open. */
export type Failure = Attempt & { status: "error"; code: Code | "offline"; message: string; port?: string };
export type Result<T> = (Attempt & { status: "ok" } & T) | Failure;

/** What the hub sends, and two things that the socket adds. */
type HubEvent = ToPage | { type: "output"; bytes: Uint8Array } | { type: "offline" };
type EventOf<Type> = Extract<HubEvent, { type: Type }>;
/** `drawn` acknowledges a paced message: `output`, `activity` and `chunks`. */
type Listener<Event> = (event: Event, drawn: () => void) => void;

export const OFFLINE: Failure = {
  status: "error",
  code: "offline",
  message: "There is no connection to uartist.",
};

const FIRST_RETRY_MS = 250;
const SLOWEST_RETRY_MS = 2000;
/** Silence is counted in ticks, not by the time, so that a tab that was frozen does not blame the hub. */
const TICK_MS = 500;
/** The hub answers each second. */
const SILENT_TICKS_ONLINE = 8;
const SILENT_TICKS_CONNECTING = 20;

/** The socket to the hub. It reconnects by itself and never queues: a late key is a wrong key. */
export class Hub {
  readonly #listeners = new Map<string, Listener<never>[]>();
  readonly #calls = new Map<number, (result: Result<object>) => void>();
  #socket: WebSocket | undefined;
  /** Exists from the hub's greeting to the socket's end. */
  #clock: SocketClock | undefined;
  #hello: EventOf<"hello"> | undefined;
  #lastCall = 0;
  #retryMs = FIRST_RETRY_MS;
  #silentTicks = 0;

  constructor() {
    setInterval(() => {
      const limit = this.online ? SILENT_TICKS_ONLINE : SILENT_TICKS_CONNECTING;
      if (this.#socket && ++this.#silentTicks >= limit) this.#reconnect();
    }, TICK_MS);
  }

  get online(): boolean {
    return this.#clock !== undefined;
  }

  get readOnly(): boolean {
    return this.#hello?.read_only ?? location.pathname === "/view";
  }

  on<Type extends HubEvent["type"]>(type: Type, listener: Listener<EventOf<Type>>): void {
    this.#listeners.set(type, [...(this.#listeners.get(type) ?? []), listener]);
  }

  connect(): void {
    const url = new URL(location.pathname === "/view" ? "/ws?view=1" : "/ws", location.href);
    url.protocol = url.protocol.replace("http", "ws");
    const socket = new WebSocket(url);
    socket.binaryType = "arraybuffer";
    this.#socket = socket;
    this.#silentTicks = 0;

    // What an earlier socket delivered must not be acknowledged on a later one.
    const drawn = () => {
      if (this.#socket === socket) this.send({ type: "ack" });
    };
    socket.addEventListener("message", ({ data }: MessageEvent<string | ArrayBuffer>) => {
      if (this.#socket !== socket) return;
      const event: HubEvent =
        typeof data === "string" ? JSON.parse(data) : { type: "output", bytes: new Uint8Array(data) };
      this.#receive(event, drawn);
    });
    socket.addEventListener("close", () => {
      if (this.#socket !== socket) return;
      if (!this.online) void reloadIfRefused();
      this.#reconnect();
    });
  }

  /** False when there is no connection. */
  send(message: FromPage): boolean {
    if (!this.#clock || this.#socket?.readyState !== WebSocket.OPEN) return false;
    const acts = message.type === "keys" || message.type === "paste" || message.type === "call";
    this.#socket.send(JSON.stringify(acts ? { ...message, at: this.#clock.now() } : message));
    return true;
  }

  call<Op extends keyof Calls>(op: Op, args: Args<Op>): Promise<Result<Answer<Op>>> {
    const id = ++this.#lastCall;
    if (!this.send({ type: "call", id, op, args })) return Promise.resolve(OFFLINE);
    const { port, action }: { port?: string; action?: string } = args;
    const attempt = `${op} ${port} ${action}`;
    return new Promise((resolve) =>
      this.#calls.set(id, (result) => resolve({ ...result, attempt } as Result<Answer<Op>>)),
    );
  }

  /** Does not wait for the socket to close, which on a stalled connection takes minutes. */
  #reconnect(): void {
    const socket = this.#socket;
    this.#socket = this.#clock = undefined;
    socket?.close();
    for (const settle of this.#calls.values()) settle(OFFLINE);
    this.#calls.clear();
    this.#receive({ type: "offline" }, () => {});
    setTimeout(() => this.connect(), this.#retryMs);
    this.#retryMs = Math.min(this.#retryMs * 2, SLOWEST_RETRY_MS);
  }

  #receive(event: HubEvent, drawn: () => void): void {
    if (event.type === "hello") {
      // The page and the hub ship together, so another version needs its own page.
      if (this.#hello && this.#hello.version !== event.version) location.reload();
      this.#hello = event;
      this.#retryMs = FIRST_RETRY_MS;
      this.#clock = new SocketClock();
      this.#takeReading(0);
    } else if (event.type === "pong") {
      this.#takeReading(event.clock);
    } else if (event.type === "output") {
      // On a slow connection a pong waits behind the output.
      this.#silentTicks = 0;
    } else if (event.type === "result") {
      this.#calls.get(event.id)?.(event.result as Result<object>);
      this.#calls.delete(event.id);
    }
    for (const listener of this.#listeners.get(event.type) ?? []) listener(event as never, drawn);
  }

  #takeReading(clock: number): void {
    this.#silentTicks = 0;
    this.#clock?.take(clock);
    this.send({ type: "ping" });
  }
}

/** A socket does not say why it failed. If the token is no longer valid, the hub has a page that says what to do. */
async function reloadIfRefused(): Promise<void> {
  const response = await fetch(location.pathname, { method: "HEAD" }).catch(() => undefined);
  if (response?.status === 401 || response?.status === 403) location.reload();
}
