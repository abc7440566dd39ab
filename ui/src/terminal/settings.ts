import { byId } from "../dom.ts";
import type { Ports } from "../ports.ts";
import { recallFields, rememberFields } from "../preferences.ts";
import type { LineEnding } from "../protocol.ts";

/** What a device needs, so each port has its own. */
interface Keys {
  /** Empty for the profile's line ending. */
  enter: LineEnding | "";
  backspace: "del" | "bs";
  localEcho: boolean;
}

/** What the person is used to, on every port. */
interface Habits {
  copyOnSelect: boolean;
  ctrlVPastes: boolean;
  rightClickPastes: boolean;
  timestamps: boolean;
}

const USUAL_KEYS: Keys = { enter: "", backspace: "del", localEcho: false };
const USUAL_HABITS: Habits = {
  copyOnSelect: true,
  // A Mac has Cmd+V.
  ctrlVPastes: !navigator.userAgent.includes("Mac"),
  rightClickPastes: false,
  timestamps: false,
};

/** How the person has set the terminal, and the dialog for it. Its fields are named as the properties are. */
export class TerminalSettings {
  keys = USUAL_KEYS;
  habits = recallFields("terminal", USUAL_HABITS);
  readonly #form = byId("settings-form", HTMLFormElement);
  readonly #listeners: (() => void)[] = [];

  constructor(ports: Ports) {
    const keysName = () => `keys ${ports.shown?.port}` as const;
    ports.onSwitch(() => (this.keys = recallFields(keysName(), USUAL_KEYS)));
    byId("settings").addEventListener("click", () => {
      this.#fill({ ...this.keys, ...this.habits });
      byId("settings-dialog", HTMLDialogElement).showModal();
    });
    this.#form.addEventListener("change", () => {
      this.keys = this.#read(USUAL_KEYS);
      this.habits = this.#read(USUAL_HABITS);
      rememberFields(keysName(), this.keys);
      rememberFields("terminal", this.habits);
      for (const listener of this.#listeners) listener();
    });
    // Browsers let a page read the clipboard only over HTTPS and on localhost.
    byId("settings-right-click").hidden = !isSecureContext;
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  #fill(values: Keys & Habits): void {
    for (const [name, value] of Object.entries(values)) {
      const field = this.#form.elements.namedItem(name);
      if (field instanceof HTMLInputElement) field.checked = value === true;
      if (field instanceof HTMLSelectElement) field.value = String(value);
    }
  }

  #read<T extends object>(usual: T): T {
    const data = new FormData(this.#form);
    const entries = Object.entries(usual).map(([name, value]) => [
      name,
      typeof value === "boolean" ? data.has(name) : data.get(name),
    ]);
    return Object.fromEntries(entries);
  }
}
