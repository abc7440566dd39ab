import { byId, setText } from "../dom.ts";
import { exactly } from "../visible-text.ts";
import { answerOf } from "./question.ts";

const PREVIEWED_LINES = 200;

/** Shows what several pasted lines would run, and asks first. */
export function confirmPaste(lines: string[]): Promise<boolean> {
  const dialog = byId("paste-dialog", HTMLDialogElement);
  const unseen = lines.length - PREVIEWED_LINES;
  setText(byId("paste-title"), `Paste ${lines.length} lines?`);
  const more = unseen > 0 ? `\n… and ${unseen} more` : "";
  byId("paste-preview").replaceChildren(exactly(lines.slice(0, PREVIEWED_LINES).join("\n")), more);
  return answerOf(dialog);
}
