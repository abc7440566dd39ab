/**
 * Binds Ctrl+Shift+key (Cmd+Shift on a Mac too), which means nothing to a device, and Escape outside the terminal.
 * Keys are capital letters, or names such as "ArrowLeft".
 */
export function mountShortcuts(byKey: Record<string, () => void>, backToTerminal: () => void): void {
  function actionOf(event: KeyboardEvent): (() => void) | undefined {
    const isShortcut = (event.ctrlKey || event.metaKey) && event.shiftKey && !event.altKey;
    // A request for approval shows over any dialog.
    if (document.querySelector("dialog[open]") && !(isShortcut && nameOf(event) === "A")) return undefined;
    // There Ctrl+Shift+← selects a word, and what is typed over that must not go to another port.
    const isEditing = event.target instanceof HTMLInputElement && event.target.value !== "";
    if (isEditing && event.key.startsWith("Arrow")) return undefined;
    if (isShortcut) return byKey[nameOf(event)];
    const inTerminal = event.target instanceof Element && event.target.closest(".xterm") !== null;
    return event.key === "Escape" && !inTerminal && !event.isComposing ? backToTerminal : undefined;
  }

  addEventListener(
    "keydown",
    (event) => {
      const run = actionOf(event);
      if (!run) return;
      event.preventDefault();
      event.stopPropagation();
      run();
    },
    { capture: true },
  );
}

/** A layout with no Latin letters goes by the key's place. */
export function nameOf({ key, code }: KeyboardEvent): string {
  if (/^[a-z]$/i.test(key)) return key.toUpperCase();
  return /^\p{L}$/u.test(key) ? code.replace("Key", "") : key;
}
