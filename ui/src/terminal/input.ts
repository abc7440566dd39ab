import type { Terminal } from "@xterm/xterm";
import { byId } from "../dom.ts";
import { mountClipboard } from "./clipboard.ts";
import type { LineEditor } from "./line-editor.ts";
import { isReport } from "./mute.ts";
import { plainText, type Sender } from "./sender.ts";
import type { TerminalSettings } from "./settings.ts";

/** Ctrl+Backspace sends whichever code Backspace does not. */
const SWAPPED_BACKSPACE = new Map([
  ["\x7f", "\b"],
  ["\b", "\x7f"],
]);

/** Takes the keys and pastes that the terminal gets to the device, or in line mode to the line. */
export function mountInput(
  terminal: Terminal,
  sender: Sender,
  line: LineEditor,
  settings: TerminalSettings,
): void {
  // This comes just before the key's data, and tells Backspace from Ctrl+H.
  let isBackspace = false;
  terminal.onKey(({ domEvent }) => (isBackspace = domEvent.key === "Backspace"));
  terminal.onData((data) => {
    const swapped = isBackspace && settings.keys.backspace === "bs" ? SWAPPED_BACKSPACE.get(data) : undefined;
    isBackspace = false;
    if (!isReport(data) && !line.takeKey(data)) sender.press(swapped ?? data);
  });
  byId("scroller").addEventListener("click", () => terminal.focus());
  byId("line-text").addEventListener("keydown", ({ key, shiftKey }) => {
    if (shiftKey && (key === "PageUp" || key === "PageDown")) terminal.scrollPages(key === "PageUp" ? -1 : 1);
  });
  byId("interrupt").addEventListener("click", () => sender.press("\x03"));
  mountClipboard(terminal, settings, (copied) => {
    const plain = plainText(copied);
    if (line.isShown) void line.paste(plain);
    else if (plain !== "") void sender.sendText(plain, terminal.modes.bracketedPasteMode);
  });
}
