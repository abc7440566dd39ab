import { byId } from "../dom.ts";
import type { Args, Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { forget, onOtherTabsChange, recall, recallFields, rememberFields } from "../preferences.ts";
import type { SentEnding, TerminalSettings as Keys } from "../protocol.ts";
import { succeeded } from "../toast.ts";

type KeysChange = Omit<Args<"set_terminal">, "port">;

/** What the person is used to, on every port. */
interface Habits {
  copyOnSelect: boolean;
  ctrlVPastes: boolean;
  rightClickPastes: boolean;
  timestamps: boolean;
  pauses: boolean;
}

const USUAL_KEYS: Keys = {
  enter: "usual",
  received: "usual",
  backspace: "del",
  local_echo: false,
  commands: [],
};
const USUAL_HABITS: Habits = {
  copyOnSelect: true,
  // A Mac has Cmd+V.
  ctrlVPastes: !navigator.userAgent.includes("Mac"),
  rightClickPastes: false,
  timestamps: false,
  pauses: false,
};

/**
 * How the terminal is set, and the dialog for it, whose fields are named as the properties are.
 *
 * What a device needs is kept by the hub, so that all pages agree. Habits are kept by the browser.
 */
export class TerminalSettings {
  habits = recallFields("terminal", USUAL_HABITS);
  readonly #hub: Hub;
  readonly #ports: Ports;
  readonly #form = byId("settings-form", HTMLFormElement);
  readonly #listeners: (() => void)[] = [];
  /** They apply to the next key, though the hub has yet to confirm them. */
  readonly #unconfirmed = new Set<Args<"set_terminal">>();
  #announced = "";

  constructor(hub: Hub, ports: Ports) {
    this.#hub = hub;
    this.#ports = ports;
    ports.onChange(() => this.#announce());
    ports.onSwitch(() => this.#handOverStoredKeys());
    onOtherTabsChange("terminal", () => {
      this.habits = recallFields("terminal", USUAL_HABITS);
      this.#announce();
    });
    byId("settings").addEventListener("click", () => byId("settings-dialog", HTMLDialogElement).showModal());
    this.#form.addEventListener("change", ({ target }) => {
      if (target instanceof HTMLInputElement) this.#take(target.name, target.checked);
      if (target instanceof HTMLSelectElement) this.#take(target.name, target.value);
    });
    // Browsers let a page read the clipboard only over HTTPS and on localhost.
    byId("settings-right-click").hidden = !isSecureContext;
  }

  get keys(): Keys {
    const view = this.#ports.shown;
    const changes = [...this.#unconfirmed].filter(({ port }) => port === view?.port);
    return Object.assign({}, view?.console?.terminal ?? USUAL_KEYS, ...changes);
  }

  async changeKeys(change: KeysChange): Promise<void> {
    const args = { port: this.#ports.shown?.port ?? "", ...change };
    this.#unconfirmed.add(args);
    this.#announce();
    succeeded(await this.#hub.call("set_terminal", args));
    this.#unconfirmed.delete(args);
    this.#announce();
  }

  startLineMode(): void {
    void this.changeKeys({
      line_mode: true,
      ...(this.#ports.shown?.console?.lacks_echo && { local_echo: true }),
    });
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  #take(name: string, value: string | boolean): void {
    if (name in USUAL_HABITS) {
      this.habits = { ...this.habits, [name]: value };
      rememberFields("terminal", this.habits);
      this.#announce();
    } else if (name === "line_mode" && value) {
      this.startLineMode();
    } else {
      // A device that has no echo has no editor either, so a typo could not be taken back.
      void this.changeKeys({ [name]: value, ...(name === "local_echo" && value && { line_mode: true }) });
    }
  }

  #announce(): void {
    const values = { line_mode: undefined, ...this.keys, ...this.habits };
    if (JSON.stringify(values) === this.#announced) return;
    this.#announced = JSON.stringify(values);
    for (const [name, value] of Object.entries(values)) {
      const field = this.#form.elements.namedItem(name);
      if (field instanceof HTMLInputElement) field.checked = value === true;
      if (field instanceof HTMLSelectElement) field.value = String(value);
    }
    for (const listener of this.#listeners) listener();
  }

  /** Migrates a port's settings from the browser's storage, where earlier releases kept them. */
  #handOverStoredKeys(): void {
    const view = this.#ports.current;
    const name = `keys ${view?.port}` as const;
    if (!view?.console || this.#hub.readOnly || recall(name) === undefined) return;
    const usual = { enter: "" as SentEnding | "", backspace: USUAL_KEYS.backspace, localEcho: false };
    const { enter, backspace, localEcho } = recallFields(name, usual);
    forget(name);
    void this.changeKeys({ enter: enter || "usual", backspace, local_echo: localEcho, line_mode: localEcho });
  }
}
