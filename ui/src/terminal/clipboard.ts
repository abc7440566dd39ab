import type { Terminal } from "@xterm/xterm";
import { byId } from "../dom.ts";
import { nameOf } from "../shortcuts.ts";
import { toast } from "../toast.ts";
import type { TerminalSettings } from "./settings.ts";

/** Unlike navigator.clipboard, this works on a page that came over plain HTTP. */
export function copySelection(): void {
  document.execCommand("copy");
}

/** The ways to copy from the terminal and to paste into it. */
export function mountClipboard(
  terminal: Terminal,
  settings: TerminalSettings,
  paste: (text: string) => void,
): void {
  const host = byId("terminal");

  host.addEventListener(
    "paste",
    (event) => {
      event.preventDefault();
      event.stopPropagation();
      paste(event.clipboardData?.getData("text/plain") ?? "");
    },
    { capture: true },
  );

  // A key that xterm.js leaves alone is the browser's, which then pastes.
  terminal.attachCustomKeyEventHandler((event) => {
    const isCtrlV = event.ctrlKey && !event.altKey && nameOf(event) === "V";
    return !(isCtrlV && settings.habits.ctrlVPastes);
  });

  // The search selects too, and must leave the clipboard alone. A drag may end outside the terminal.
  function copyIfSelected(): void {
    if (settings.habits.copyOnSelect && terminal.hasSelection()) copySelection();
  }
  host.addEventListener("mousedown", ({ button }) => {
    if (button === 0) addEventListener("mouseup", copyIfSelected, { once: true });
  });

  host.addEventListener("contextmenu", (event) => {
    if (!settings.habits.rightClickPastes || event.shiftKey || !isSecureContext) return;
    event.preventDefault();
    navigator.clipboard
      .readText()
      .then(paste, () => toast("The browser did not let this page read the clipboard.", "bad"));
  });
}
