import { byId, element } from "./dom.ts";
import type { Failure, Hub, Result } from "./hub.ts";
import type { Ports } from "./ports.ts";
import { visible } from "./visible-text.ts";
import { forPerson } from "./wording.ts";

/** A failure says more, and may come when one has long looked away, as at the end of a transfer. */
const SHOWN_MS = { plain: 6000, bad: 20_000 };
/** Something was not done, so that must be read even if the cause has passed at once. */
const READING_MS = 3000;
const MOST_SHOWN = 3;

const failures = new WeakMap<Element, Failure & { shownAt: number }>();

export function toast(message: string, tone: "plain" | "bad" = "plain"): HTMLElement {
  const stack = byId("toasts");
  const text = visible(message);
  // A held key is refused many times, and said once.
  [...stack.children].find((shown) => shown.textContent === text)?.remove();
  if (stack.children.length >= MOST_SHOWN) stack.firstElementChild?.remove();
  const note = element("p", `toast ${tone}`, text);
  stack.append(note);
  setTimeout(() => note.remove(), SHOWN_MS[tone]);
  return note;
}

/** Its toast goes early if the same action then succeeds, or the cause passes. */
export function tellFailure(failure: Failure): void {
  failures.set(toast(forPerson(failure.message), "bad"), { ...failure, shownAt: performance.now() });
}

/** Tells the person of a failure, or of a warning that comes with a success. */
export function succeeded<T>(result: Result<T>): result is { status: "ok" } & T {
  for (const note of byId("toasts").querySelectorAll("p")) {
    if (result.attempt !== undefined && failures.get(note)?.attempt === result.attempt) note.remove();
  }
  if (result.status === "error") tellFailure(result);
  else if ("warning" in result && typeof result.warning === "string") toast(forPerson(result.warning), "bad");
  return result.status === "ok";
}

/** Takes the toasts away whose cause has passed. */
export function mountToasts(hub: Hub, ports: Ports): void {
  function hasPassed({ code, port }: Failure): boolean {
    const view = ports.named(port) ?? ports.current;
    if (!hub.online || !view) return false;
    if (code === "unplugged" || code === "released") return view.state !== code;
    if (code === "busy") return !view.busy && !view.typing && !["running", "fullscreen"].includes(view.state);
    return code === "offline" || code === "not_connected";
  }

  ports.onChange(() => {
    for (const note of byId("toasts").children) {
      const failure = failures.get(note);
      if (failure && hasPassed(failure))
        setTimeout(() => note.remove(), failure.shownAt + READING_MS - performance.now());
    }
  });
}
