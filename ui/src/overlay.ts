import { byId, onDialogChange } from "./dom.ts";

/** Keeps requests and toasts within reach. An open dialog covers the rest of the page and disables it, so they move in. */
export function mountOverlay(): void {
  const overlay = byId("overlay");
  onDialogChange((open) => (open ?? document.body).append(overlay));
}
