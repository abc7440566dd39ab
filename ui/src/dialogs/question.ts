import { byId, setText } from "../dom.ts";
import { visible } from "../visible-text.ts";

/** Shows a dialog, and tells whether it was closed by its one button that submits. */
export function answerOf(dialog: HTMLDialogElement): Promise<boolean> {
  const asking = new AbortController();
  dialog.showModal();
  return new Promise<boolean>((resolve) => {
    // `close` comes a frame late, after keys that were typed behind the answer.
    dialog.addEventListener("submit", () => resolve(true), asking);
    dialog.addEventListener("close", () => resolve(false), asking);
  }).finally(() => asking.abort());
}

/** Asks before something that cannot be undone. Enter cancels. */
export function ask(question: string, details: string, yes: string): Promise<boolean> {
  setText(byId("question-title"), visible(question));
  setText(byId("question-details"), visible(details));
  setText(byId("question-yes"), yes);
  return answerOf(byId("question-dialog", HTMLDialogElement));
}
