import { byId, element } from "./dom.ts";
import type { Result } from "./hub.ts";
import { visible } from "./visible-text.ts";
import { forPerson } from "./wording.ts";

/** A failure says more, and may come when one has long looked away, as at the end of a transfer. */
const SHOWN_MS = { plain: 6000, bad: 20_000 };
const MOST_SHOWN = 3;

export function toast(message: string, tone: "plain" | "bad" = "plain"): void {
  const stack = byId("toasts");
  const text = visible(message);
  // A held key is refused many times, and said once.
  [...stack.children].find((shown) => shown.textContent === text)?.remove();
  if (stack.children.length >= MOST_SHOWN) stack.firstElementChild?.remove();
  const note = element("p", `toast ${tone}`, text);
  stack.append(note);
  setTimeout(() => note.remove(), SHOWN_MS[tone]);
}

/** Tells the person of a failure, or of a warning that comes with a success. */
export function succeeded<T>(result: Result<T>): result is { status: "ok" } & T {
  if (result.status === "error") toast(forPerson(result.message), "bad");
  else if ("warning" in result && typeof result.warning === "string") toast(forPerson(result.warning), "bad");
  return result.status === "ok";
}
