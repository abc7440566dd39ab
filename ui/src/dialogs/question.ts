import { byId, setText } from "../dom.ts";
import { visible } from "../visible-text.ts";

/** Shows a dialog, and tells whether it was closed by its button with the value "yes". */
export function answerOf(dialog: HTMLDialogElement): Promise<boolean> {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/** Asks before something that cannot be undone. Enter cancels. */
export function ask(question: string, details: string, yes: string): Promise<boolean> {
  setText(byId("question-title"), visible(question));
  setText(byId("question-details"), visible(details));
  setText(byId("question-yes"), yes);
  return answerOf(byId("question-dialog", HTMLDialogElement));
}
