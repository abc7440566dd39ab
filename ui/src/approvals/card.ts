import { byId, setText } from "../dom.ts";
import { plural } from "../format.ts";
import { exactly } from "../visible-text.ts";
import type { Request, Requests } from "./requests.ts";

/** A click that comes sooner was aimed at what was there before, such as the last request. */
const READING_MS = 700;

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
      if (!(relatedTarget instanceof Node && this.#card.contains(relatedTarget))) this.#admitTab(false);
    });
    // A dialog has covered the card, and the click that closed it may come twice.
    for (const dialog of document.querySelectorAll("dialog")) {
      dialog.addEventListener("close", () => this.#awaitReading());
    }
  }

  /** For the shortcut, which is the keyboard's only way in. */
  enter(): void {
    if (!this.#request) return;
    this.#text.focus();
    this.#admitTab(true);
  }

  #show(request: Request | undefined): void {
    this.#leave();
    this.#request = request;
    this.#card.hidden = !request;
    if (!request?.intent) return;
    const { action, text, is_risky } = request.intent;
    byId("approval-by").replaceChildren(exactly(request.by));
    setText(byId("approval-action"), action);
    byId("approval-port").replaceChildren(exactly(request.port));
    byId("approval-risky").hidden = !is_risky;
    this.#text.replaceChildren(text === "" ? "(only Enter)" : exactly(text));
    this.#text.scrollTop = 0;
    const overflows = this.#text.scrollHeight > this.#text.clientHeight;
    const size = `${plural(text.split("\n").length, "line")}, ${text.length} characters`;
    setText(byId("approval-size"), overflows ? `Scroll to read it all: ${size}.` : "");
    this.#awaitReading();
  }

  #awaitReading(): void {
    clearTimeout(this.#reading);
    this.#enable(false);
    this.#reading = setTimeout(() => this.#enable(true), READING_MS);
  }

  #enable(enabled: boolean): void {
    this.#allow.disabled = this.#deny.disabled = !enabled;
  }

  #admitTab(admitted: boolean): void {
    this.#allow.tabIndex = this.#deny.tabIndex = admitted ? 0 : -1;
  }

  #leave(): void {
    if (this.#card.contains(document.activeElement)) this.#focusDevice();
    this.#admitTab(false);
  }
}
