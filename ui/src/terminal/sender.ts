import { confirmPaste } from "../dialogs/paste.ts";
import { byId } from "../dom.ts";
import { portLabel } from "../format.ts";
import type { Failure, Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { tellFailure } from "../toast.ts";

const LARGEST_PASTE = 64 * 1024;

/** A control character hidden in copied text could end a bracketed paste, or act as a key. */
export function plainText(copied: string): string {
  return copied.replaceAll(/\r\n?/g, "\n").replaceAll(/[^\P{Cc}\n\t]/gu, "");
}

/** Carries the person's keys and text to the port that is shown, or shows that they were refused. */
export class Sender {
  readonly #hub: Hub;
  readonly #ports: Ports;

  constructor(hub: Hub, ports: Ports) {
    this.#hub = hub;
    this.#ports = ports;
    hub.on("refused", ({ port, code, message }) => {
      if (port === undefined || port === ports.shown?.port) refuse(code, message);
      else tellFailure({ status: "error", code, port, message: `${portLabel(port, ports.all)}: ${message}` });
    });
  }

  press(keys: string): void {
    this.#send("keys", keys);
  }

  /** Sends a paste, or a line of line mode, slowly enough for small devices, and asks first if it has several lines. Returns whether it was sent. */
  async sendText(plain: string, isBracketed = false): Promise<boolean> {
    const portId = this.#ports.current?.id;
    const typed = plain.replaceAll("\n", "\r");
    const text = isBracketed ? `\x1b[200~${typed}\x1b[201~` : typed;
    if (new TextEncoder().encode(text).length > LARGEST_PASTE)
      return refuse("too_large", "Not sent: a paste holds at most 64 KiB. Upload it as a file.");
    const lines = plain.replace(/\n$/, "").split("\n");
    if (lines.length > 1 && !this.#hub.readOnly && !(await confirmPaste(lines))) return false;
    if (portId !== this.#ports.current?.id) return refuse("not_connected", "Not sent: the port closed.");
    return this.#send("paste", text);
  }

  #send(type: "keys" | "paste", text: string): boolean {
    const port = this.#ports.current?.port;
    if (this.#hub.readOnly) return refuse("forbidden", "Not sent: this view is read-only.");
    if (port === undefined) return refuse("not_connected", "Not sent: this port is closed.");
    return (
      this.#hub.send({ type, port, text }) ||
      refuse("offline", "Not sent: there is no connection to uartist.")
    );
  }
}

function refuse(code: Failure["code"], message: string): false {
  tellFailure({ status: "error", code, message });
  byId("stage").animate({ outlineColor: ["var(--bad)", "transparent"] }, 500);
  return false;
}
