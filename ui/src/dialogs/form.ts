import { byId, element, setText } from "../dom.ts";
import type { Result } from "../hub.ts";
import { visible } from "../visible-text.ts";
import { forPerson } from "../wording.ts";

/** A dialog of index.html that holds one form, and shows a failure above its buttons. */
export class FormDialog {
  readonly dialog: HTMLDialogElement;
  readonly #form: HTMLFormElement;
  readonly #error = element("p", "error");

  constructor(name: string) {
    this.dialog = byId(`${name}-dialog`, HTMLDialogElement);
    this.#form = byId(`${name}-form`, HTMLFormElement);
    this.#error.role = "alert";
    this.#form.lastElementChild?.before(this.#error);
  }

  open(): void {
    setText(this.#error, "");
    this.dialog.showModal();
  }

  /** A named field's text; undefined when it is empty. */
  text(name: string): string | undefined {
    const value = new FormData(this.#form).get(name);
    return typeof value === "string" && value !== "" ? value : undefined;
  }

  field(name: string): HTMLInputElement | HTMLSelectElement {
    const found = this.#form.elements.namedItem(name);
    if (found instanceof HTMLInputElement || found instanceof HTMLSelectElement) return found;
    throw new Error(`#${this.#form.id} has no field ${name}`);
  }

  accepts<T>(result: Result<T>): result is { status: "ok" } & T {
    setText(this.#error, result.status === "error" ? visible(forPerson(result.message)) : "");
    return result.status === "ok";
  }

  /** Runs one submission at a time. */
  onSubmit(run: () => Promise<void> | void): void {
    this.#form.addEventListener("submit", async (event) => {
      event.preventDefault();
      if (this.#form.ariaBusy === "true") return;
      this.#form.ariaBusy = "true";
      try {
        await run();
      } finally {
        this.#form.ariaBusy = "false";
      }
    });
  }
}

export function mountCloseButtons(): void {
  for (const button of document.querySelectorAll("dialog [data-close]")) {
    button.addEventListener("click", () => button.closest("dialog")?.close());
  }
}
