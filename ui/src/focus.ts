import { onDialogChange } from "./dom.ts";

const TEXT_FIELDS = "input:not([type=checkbox]), textarea, select";

function isInUse(): boolean {
  const focused = document.activeElement;
  const isInField = focused?.matches(TEXT_FIELDS) === true && focused.checkVisibility();
  return isInField || document.querySelector("dialog[open]") !== null;
}

/** Moves the focus to the device, unless the person is in a field or a dialog. */
export function offerFocus(focusDevice: () => void): void {
  if (!isInUse()) focusDevice();
}

/** Keeps the keyboard with the device. A button that kept the focus would be pressed again by the next Enter. */
export function keepFocusOnDevice(focusDevice: () => void): void {
  // On a touch screen the focus brings up a keyboard, which only a tap on the terminal should do.
  let isTouch = false;
  addEventListener("pointerdown", ({ pointerType }) => (isTouch = pointerType === "touch"), {
    capture: true,
  });

  addEventListener("mousedown", (event) => {
    const control = event.target instanceof Element ? event.target.closest("button, a") : null;
    if (!control || control.closest("dialog, #search, #hex-form")) return;
    event.preventDefault();
    if (!isTouch) focusDevice();
  });

  // A click that a key has made has no count. Selected text keeps the focus, so that Ctrl+C copies it.
  addEventListener("click", ({ detail }) => {
    if (detail > 0 && !isTouch && getSelection()?.type !== "Range") offerFocus(focusDevice);
  });

  // The character then arrives where the focus is.
  addEventListener("keydown", ({ key, ctrlKey, metaKey, altKey }) => {
    if (/^\S$/u.test(key) && !ctrlKey && !metaKey && !altKey) offerFocus(focusDevice);
  });

  onDialogChange((open) => {
    if (open || isTouch) return;
    // Chromium gives a field its focus back without its caret, and then drops what is typed.
    const field = document.activeElement;
    if (field instanceof HTMLInputElement) field.blur();
    focusDevice();
  });
}
