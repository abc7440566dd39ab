import { byId } from "./dom.ts";
import type { Hub } from "./hub.ts";
import type { Ports } from "./ports.ts";
import { recall, remember } from "./preferences.ts";

/** As in styles/narrow.css, where Activity is a panel like the others. */
const NARROW = matchMedia("(width < 720px)");

/**
 * Decides which parts of the page show.
 *
 * A panel is a button with `data-shows="NAME"` in index.html, and the elements with `data-panel="NAME"`.
 */
export class Workspace {
  readonly #ports: Ports;
  readonly #tabs = [...document.querySelectorAll<HTMLElement>("[data-shows]")];
  readonly #listeners: ((isNewWatch: boolean) => void)[] = [];
  #chosen = "log";
  #panelsHidden = recall("panels") === "hidden";

  constructor(hub: Hub, ports: Ports) {
    this.#ports = ports;
    ports.onChange(() => {
      document.body.dataset.port = !ports.shown ? "none" : this.#hasConsole ? "console" : "bytes";
      document.body.classList.toggle("offline", !hub.online || ports.closed !== undefined);
      document.body.classList.toggle("read-only", hub.readOnly);
    });
    ports.onSwitch(() => {
      if (ports.current) hub.send({ type: "watch", port: ports.current.port });
      this.#render("for a new watch");
    });
    for (const tab of this.#tabs) tab.addEventListener("click", () => this.show(tab.dataset.shows ?? "log"));
    byId("panels").addEventListener("click", () => this.#hidePanels(!this.#panelsHidden));
    NARROW.addEventListener("change", () => this.#render());
  }

  /** The panel that the person can see. */
  get panel(): string | undefined {
    if (this.#hasConsole && this.#panelsHidden) return undefined;
    const wanted = this.#chosen === "activity" && !NARROW.matches ? "log" : this.#chosen;
    return wanted === "log" && !this.#hasConsole ? "hex" : wanted;
  }

  show(panel: string): void {
    this.#chosen = panel;
    this.#hidePanels(false);
  }

  /** After each change of the panels, and each time that the hub is asked for a port anew. */
  onChange(listener: (isNewWatch: boolean) => void): void {
    this.#listeners.push(listener);
  }

  get #hasConsole(): boolean {
    return this.#ports.shown?.device !== undefined;
  }

  #hidePanels(hidden: boolean): void {
    this.#panelsHidden = hidden;
    remember("panels", hidden ? "hidden" : "shown");
    this.#render();
  }

  #render(cause?: "for a new watch"): void {
    const panel = this.panel;
    byId("workspace").classList.toggle("solo", panel === undefined);
    byId("workspace").classList.toggle("plotting", panel === "plot");
    byId("panels").ariaPressed = String(panel !== undefined);
    for (const tab of this.#tabs) tab.ariaPressed = String(tab.dataset.shows === panel);
    for (const part of document.querySelectorAll<HTMLElement>("[data-panel]")) {
      part.classList.toggle("chosen", part.dataset.panel === panel);
    }
    for (const listener of this.#listeners) listener(cause !== undefined);
  }
}
