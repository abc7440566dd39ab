import { byId, element } from "../dom.ts";
import { History, withLatest } from "../history.ts";
import type { Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { recallFields, rememberFields } from "../preferences.ts";
import type { SentEnding } from "../protocol.ts";
import { nameOf } from "../shortcuts.ts";
import { toast } from "../toast.ts";
import { visible } from "../visible-text.ts";
import { plainText, type Sender } from "./sender.ts";
import type { TerminalSettings } from "./settings.ts";

const MOST_REMEMBERED = 100;
/** The hub's limit. */
const MOST_SAVED = 12;
/** A line that the hub refuses within this time goes back into the field. */
const REFUSAL_MS = 1000;

/** Line mode: a line is edited under the terminal, and nothing of it is sent before Enter. */
export class LineEditor {
  readonly #hub: Hub;
  readonly #ports: Ports;
  readonly #sender: Sender;
  readonly #settings: TerminalSettings;
  readonly #form = byId("line-form", HTMLFormElement);
  readonly #field = byId("line-text", HTMLInputElement);
  readonly #ending = byId("line-ending", HTMLSelectElement);
  readonly #history: History<string>;
  /** The half-typed lines of other ports. */
  readonly #drafts = new Map<string, string>();
  #port = "";
  #lastSent: { port: string; text: string; at: number } | undefined;

  constructor(hub: Hub, ports: Ports, sender: Sender, settings: TerminalSettings, focusDevice: () => void) {
    this.#hub = hub;
    this.#ports = ports;
    this.#sender = sender;
    this.#settings = settings;
    const field = this.#field;
    this.#history = new History(field, {
      entries: () => this.#sentLines(),
      present: () => field.value,
      show: (line) => (field.value = line),
    });
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      void this.#submit(field.value);
    });
    field.addEventListener("paste", (event) => {
      event.preventDefault();
      void this.paste(plainText(event.clipboardData?.getData("text/plain") ?? ""));
    });
    field.addEventListener("keydown", (event) => {
      const isInterrupt = event.ctrlKey && !event.altKey && !event.shiftKey && nameOf(event) === "C";
      if (isInterrupt && field.selectionStart === field.selectionEnd) this.#interrupt();
    });
    hub.on("refused", ({ port }) => {
      const last = this.#lastSent;
      const isItsRefusal = last && port === last.port && performance.now() - last.at < REFUSAL_MS;
      if (isItsRefusal && port === this.#port && field.value === "") field.value = last.text;
    });
    this.#ending.addEventListener("change", () => {
      void settings.changeKeys({ enter: this.#ending.value as SentEnding });
      field.focus();
    });
    byId("line-save").addEventListener("click", () =>
      this.#save(field.value || (this.#sentLines()[0] ?? "")),
    );
    byId("line-offer-yes").addEventListener("click", () => settings.startLineMode());
    byId("line-offer-no").addEventListener("click", () => void settings.changeKeys({ line_mode: false }));

    const render = () => {
      const hadFocus =
        document.activeElement?.closest("#stage") && !document.activeElement.closest("#search");
      const wasShown = this.isShown;
      this.#render();
      if (hadFocus && wasShown !== this.isShown) focusDevice();
    };
    ports.onChange(render);
    settings.onChange(() => {
      render();
      byId("line-commands").replaceChildren(
        ...settings.keys.commands.map((command) => this.#chipOf(command)),
      );
    });
  }

  get isShown(): boolean {
    return !this.#form.hidden;
  }

  focus(): void {
    this.#field.focus();
  }

  /** For a key that the terminal has got, as after a click on it. False for a control key that is the device's. */
  takeKey(data: string): boolean {
    const isEditing = !/^\p{Cc}$/u.test(data) || "\r\b\x7f".includes(data);
    if (!this.isShown || !isEditing) return false;
    this.focus();
    const { value, selectionStart: start, selectionEnd: end } = this.#field;
    if (data === "\r") this.#form.requestSubmit();
    else if (!/^\p{Cc}/u.test(data)) this.#insert(data);
    else if (data.length === 1)
      this.#field.setRangeText("", startOfErased(value, start ?? 0, end ?? 0), end ?? 0);
    return true;
  }

  /** Several lines are sent, with what was typed around them. One line only goes into the field. */
  async paste(plain: string): Promise<void> {
    const text = plain.replace(/\n$/, "");
    const { value, selectionStart: start, selectionEnd: end } = this.#field;
    this.focus();
    if (!text.includes("\n")) this.#insert(text);
    else await this.#submit(value.slice(0, start ?? 0) + text + value.slice(end ?? 0));
  }

  #insert(text: string): void {
    const { selectionStart: start, selectionEnd: end } = this.#field;
    this.#field.setRangeText(text, start ?? 0, end ?? 0, "end");
  }

  #interrupt(): void {
    // A line that is given up has never reached the device.
    if (this.#field.value === "") this.#sender.press("\x03");
    else this.#empty();
  }

  #empty(): void {
    this.#field.value = "";
    this.#history.moveTo(-1, "");
  }

  async #submit(text: string): Promise<void> {
    const isSecret = this.#field.classList.contains("secret") || this.#ports.current?.console?.may_ask_secret;
    if (!(await this.#sender.sendText(`${text}\n`))) return;
    this.#empty();
    this.#lastSent =
      isSecret || text.includes("\n") ? undefined : { port: this.#port, text, at: performance.now() };
    if (isSecret || text.trim() === "" || text.includes("\n")) return;
    rememberFields(`lines ${this.#port}`, { lines: withLatest(this.#sentLines(), text, MOST_REMEMBERED) });
  }

  #sentLines(): string[] {
    return recallFields<{ lines: string[] }>(`lines ${this.#port}`, { lines: [] }).lines;
  }

  #save(command: string): void {
    const { commands } = this.#settings.keys;
    if (command.trim() === "") toast("Type a command first, and then save it.");
    else if (commands.includes(command)) toast("That command is saved already.");
    else if (commands.length >= MOST_SAVED)
      toast(`A port keeps ${MOST_SAVED} commands. Remove one first.`, "bad");
    else void this.#settings.changeKeys({ commands: [...commands, command] });
  }

  #chipOf(command: string): HTMLElement {
    const send = element("button", "send", visible(command));
    send.title = `Send ${visible(command)}`;
    send.addEventListener("click", () => void this.#sender.sendText(`${command}\n`));
    const remove = element("button", "remove", "×");
    remove.title = remove.ariaLabel = `Remove ${visible(command)}`;
    remove.addEventListener("click", () => {
      void this.#settings.changeKeys({
        commands: this.#settings.keys.commands.filter((one) => one !== command),
      });
    });
    send.type = remove.type = "button";
    return element("span", "chip", send, remove);
  }

  #render(): void {
    const view = this.#ports.shown;
    const { line_mode, enter } = this.#settings.keys;
    const port = view?.port ?? "";
    if (port !== this.#port) {
      this.#drafts.set(this.#port, this.#field.classList.contains("secret") ? "" : this.#field.value);
      this.#empty();
      this.#field.value = this.#drafts.get(port) ?? "";
      this.#port = port;
    }
    this.#form.hidden = !line_mode || this.#hub.readOnly;
    byId("line-offer").hidden = line_mode !== undefined || !this.#ports.current?.console?.lacks_echo;
    if (this.#ending.value !== enter) this.#ending.value = enter;
    // A password stays hidden to its end, also if the device stops asking for it meanwhile.
    const isHalfTyped = this.#field.classList.contains("secret") && this.#field.value !== "";
    const isSecret = this.#field.classList.toggle(
      "secret",
      view?.console?.asks_password === true || isHalfTyped,
    );
    byId("line-save", HTMLButtonElement).disabled = isSecret;
  }
}

/** Backspace takes the selection, or else the whole character before the cursor. */
function startOfErased(text: string, start: number, end: number): number {
  return start < end ? start : start - (Array.from(text.slice(0, start)).at(-1)?.length ?? 0);
}
