import type { Terminal } from "@xterm/xterm";
import { confirmPaste } from "../dialogs/paste.ts";
import { byId } from "../dom.ts";
import type { Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { toast } from "../toast.ts";
import { forPerson } from "../wording.ts";
import { mountClipboard } from "./clipboard.ts";
import { isReport } from "./mute.ts";
import type { TerminalSettings } from "./settings.ts";

const LARGEST_PASTE = 64 * 1024;
/** Ctrl+Backspace sends whichever code Backspace does not. */
const SWAPPED_BACKSPACE = new Map([
  ["\x7f", "\b"],
  ["\b", "\x7f"],
]);

/** Carries the person's keys and pastes to the device, or shows that they were refused. */
export function mountInput(hub: Hub, ports: Ports, terminal: Terminal, settings: TerminalSettings): void {
  function send(type: "keys" | "paste", text: string): void {
    const port = ports.current?.port;
    const { enter, localEcho } = settings.keys;
    if (hub.readOnly) refuse("Not sent: this view is read-only.");
    else if (port === undefined) refuse("Not sent: this port is closed.");
    else if (!hub.send({ type, port, text, local_echo: localEcho, ...(enter && { enter }) }))
      refuse("Not sent: there is no connection to uartist.");
  }

  async function paste(copied: string): Promise<void> {
    const portId = ports.current?.id;
    // A control character hidden in copied text could end a bracketed paste, or act as a key.
    const plain = copied.replaceAll(/\r\n?/g, "\n").replaceAll(/[^\P{Cc}\n\t]/gu, "");
    if (plain === "") return;
    const typed = plain.replaceAll("\n", "\r");
    const text = terminal.modes.bracketedPasteMode ? `\x1b[200~${typed}\x1b[201~` : typed;
    if (new TextEncoder().encode(text).length > LARGEST_PASTE) {
      refuse("Not sent: a paste holds at most 64 KiB. Upload it as a file.");
      return;
    }
    const lines = plain.replace(/\n$/, "").split("\n");
    if (lines.length > 1 && !hub.readOnly && !(await confirmPaste(lines))) return;
    if (portId === ports.current?.id) send("paste", text);
    else refuse("Not sent: the port closed.");
  }

  // This comes just before the key's data, and tells Backspace from Ctrl+H.
  let isBackspace = false;
  terminal.onKey(({ domEvent }) => (isBackspace = domEvent.key === "Backspace"));
  terminal.onData((data) => {
    const swapped = isBackspace && settings.keys.backspace === "bs" ? SWAPPED_BACKSPACE.get(data) : undefined;
    isBackspace = false;
    if (!isReport(data)) send("keys", swapped ?? data);
  });
  byId("interrupt").addEventListener("click", () => send("keys", "\x03"));
  mountClipboard(terminal, settings, (text) => void paste(text));
  hub.on("refused", ({ message }) => refuse(forPerson(message)));
}

function refuse(reason: string): void {
  toast(reason, "bad");
  byId("stage").animate({ outlineColor: ["var(--bad)", "transparent"] }, 500);
}
