import { byId, element, setText } from "../dom.ts";
import { plural } from "../format.ts";
import { exactly } from "../visible-text.ts";
import type { Request, Requests } from "./requests.ts";

/** A click that comes sooner was aimed at what was there before, such as the last request. */
const READING_MS = 700;
const GONE = "This request no longer waits for you. Esc leaves it.";

/**
 * Shows a request with Allow and Deny.
 *
 * It never takes the focus, and Tab does not lead into it, so no key that was meant for the device can answer.
 */
export class ApprovalCard {
  readonly #card = byId("approval");
  readonly #text = byId("approval-text");
  readonly #allow = byId("approval-allow", HTMLButtonElement);
  readonly #deny = byId("approval-deny", HTMLButtonElement);
  readonly #focusDevice: () => void;
  #request: Request | undefined;
  #reading: ReturnType<typeof setTimeout> | undefined;

  constructor(requests: Requests, focusDevice: () => void) {
    this.#focusDevice = focusDevice;
    requests.onChange(() => {
      const request = requests.shown?.intent ? requests.shown : undefined;
      if (request !== this.#request) this.#show(request);
      setText(byId("approval-more"), requests.count > 1 ? `${requests.count - 1} more waiting` : "");
    });
    for (const button of [this.#allow, this.#deny]) {
      button.addEventListener("click", async () => {
        const request = this.#request;
        if (!request) return;
        this.#leave();
        this.#enable(false);
        const isAnswered = await requests.answer(request, button === this.#allow);
        if (!isAnswered && request === this.#request) this.#enable(true);
      });
    }
    this.#card.addEventListener("focusout", ({ relatedTarget }) => {
      if (relatedTarget instanceof Node && this.#card.contains(relatedTarget)) return;
      this.#admitTab(false);
      this.#card.hidden = !this.#request;
    });
    setInterval(() => this.#showTimeLeft(), 250);
  }

  /** For the shortcut, which is the keyboard's only way in. */
  enter(): void {
    if (!this.#request) return;
    this.#text.focus();
    this.#admitTab(true);
  }

  #show(request: Request | undefined): void {
    // A person who is in the card is about to press Enter for Allow. That must reach neither the device nor the next request.
    const isInUse = this.#card.contains(document.activeElement);
    if (isInUse) this.#text.focus();
    this.#admitTab(isInUse);
    this.#request = request;
    this.#card.hidden = !request && !isInUse;
    setText(byId("approval-gone"), request ? "" : GONE);
    this.#awaitReading();
    this.#showTimeLeft();
    if (!request?.intent) return;
    const { action, text, is_risky, risky_lines } = request.intent;
    byId("approval-by").replaceChildren(exactly(request.by));
    setText(byId("approval-action"), action);
    byId("approval-port").replaceChildren(exactly(request.port));
    byId("approval-risky").hidden = !is_risky;
    this.#text.replaceChildren(...(text === "" ? ["(only Enter)"] : linesOf(text, risky_lines)));
    const firstRisky = this.#text.querySelector<HTMLElement>(".risky");
    this.#text.scrollTop = firstRisky ? firstRisky.offsetTop - this.#text.clientHeight / 2 : 0;
    const overflows = this.#text.scrollHeight > this.#text.clientHeight;
    const size = `${plural(text.split("\n").length, "line")}, ${text.length} characters`;
    const marked =
      risky_lines.length > 0 ? `Risky: line ${risky_lines.map((index) => index + 1).join(", ")}.` : "";
    setText(byId("approval-size"), `${overflows ? `Scroll to read it all: ${size}. ` : ""}${marked}`.trim());
  }

  #showTimeLeft(): void {
    const deadline = this.#request?.deadline;
    const seconds = Math.max(0, Math.ceil(((deadline ?? 0) - performance.now()) / 1000));
    setText(byId("approval-left"), deadline === undefined ? "" : `${seconds} s left`);
  }

  #awaitReading(): void {
    clearTimeout(this.#reading);
    this.#enable(false);
    this.#reading = setTimeout(() => this.#enable(this.#request !== undefined), READING_MS);
  }

  #enable(enabled: boolean): void {
    this.#allow.disabled = this.#deny.disabled = !enabled;
  }

  #admitTab(admitted: boolean): void {
    this.#allow.tabIndex = this.#deny.tabIndex = admitted ? 0 : -1;
  }

  #leave(): void {
    const focused = document.activeElement;
    if (focused instanceof HTMLElement && this.#card.contains(focused)) {
      // Under a dialog the device can't take the focus.
      focused.blur();
      this.#focusDevice();
    }
    this.#admitTab(false);
  }
}

function linesOf(text: string, risky: number[]): Node[] {
  return text
    .split(/(?<=\n)/)
    .map((line, index) => (risky.includes(index) ? element("span", "risky", exactly(line)) : exactly(line)));
}
