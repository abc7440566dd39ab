import type { Hub } from "./hub.ts";
import type { PortView } from "./protocol.ts";

/**
 * The hub's open ports, and the one that this page shows. The URL's fragment names it.
 *
 * Only the person changes which one shows. Otherwise keys meant for a port that has closed would reach another board.
 */
export class Ports {
  all: PortView[] = [];
  /** As it was last seen, if it has closed. */
  shown: PortView | undefined;
  /** Asked for, and not yet looked up in the hub's list. */
  #awaited: string | undefined = portInUrl();
  readonly #changeListeners: (() => void)[] = [];
  readonly #switchListeners: (() => void)[] = [];
  /** Tells one showing from the next: a port that is opened again, or gains a console, starts afresh. */
  #showing: string | undefined;
  #showingName: string | undefined;

  constructor(hub: Hub) {
    hub.on("ports", ({ ports }) => {
      this.all = ports;
      if (!this.shown && this.#awaited !== undefined) this.shown = closedView(this.#awaited);
      this.#update();
      this.#awaited = undefined;
    });
    hub.on("hello", () => (this.#showing = undefined));
    hub.on("offline", () => {
      for (const listener of this.#changeListeners) listener();
    });
    addEventListener("hashchange", () => this.select(portInUrl()));
  }

  /** The port that is shown, if it is open. */
  get current(): PortView | undefined {
    return this.named(this.shown?.port);
  }

  /** The port that is shown, if it has closed. */
  get closed(): PortView | undefined {
    return this.current ? undefined : this.shown;
  }

  named(name: string | undefined): PortView | undefined {
    return this.all.find(({ port }) => port === name);
  }

  select(name: string | undefined): void {
    this.#awaited = name;
    this.#update();
  }

  /** Goes to the next tab, or with -1 to the one before. */
  step(by: 1 | -1): void {
    const index = this.all.findIndex((view) => view === this.current);
    this.select(this.all.at((Math.max(index, by === 1 ? -1 : 0) + by) % this.all.length)?.port);
  }

  /** Takes away the tab of a port that has closed, even before the hub's list says so. */
  dismiss(name: string): void {
    this.all = this.all.filter(({ port }) => port !== name);
    if (this.shown?.port === name) this.shown = undefined;
    this.#update();
  }

  /** Any news: a status, the list, the selection, or the loss of the hub. */
  onChange(listener: () => void): void {
    this.#changeListeners.push(listener);
  }

  /** What is shown must start afresh: another port, or a new connection. */
  onSwitch(listener: () => void): void {
    this.#switchListeners.push(listener);
  }

  #update(): void {
    const asked = this.named(this.#awaited);
    if (asked) this.#awaited = undefined;
    this.shown = asked ?? this.current ?? this.shown ?? this.all[0];
    for (const listener of this.#changeListeners) listener();

    const shown = this.shown;
    // A port that closes keeps what it showed.
    if (this.closed && shown?.port === this.#showingName) return;
    this.#showingName = shown?.port;
    const showing = shown ? `${shown.id} ${shown.device !== undefined} ${shown.port}` : "";
    if (showing === this.#showing) return;
    this.#showing = showing;
    history.replaceState(null, "", shown ? `#${encodeURIComponent(shown.port)}` : location.pathname);
    for (const listener of this.#switchListeners) listener();
  }
}

/** For the port of the page's address, if it is not open when the page loads. */
function closedView(port: string): PortView {
  const counts = { id: 0, baudrate: 0, rx_bytes: 0, tx_bytes: 0, viewers: 0, log_version: 0, least_rows: 0 };
  const rest = { settings: "", device: "auto", size_may_differ: false, has_command: false, jobs: [] };
  return { port, state: "unknown", ...counts, ...rest };
}

function portInUrl(): string | undefined {
  // Unlike decodeURIComponent, this survives a mistyped escape.
  return new URLSearchParams(`port=${location.hash.slice(1)}`).get("port") || undefined;
}
