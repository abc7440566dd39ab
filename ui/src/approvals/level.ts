import { FormDialog } from "../dialogs/form.ts";
import { byId, setText } from "../dom.ts";
import type { Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import type { Confirm } from "../protocol.ts";

const LABELS: Record<Confirm, string> = { none: "Ask: nothing", risky: "Ask: risky", all: "Ask: everything" };
const LEVELS: Confirm[] = ["none", "risky", "all"];

/**
 * The control that chooses which of an agent's writes wait for the person.
 *
 * It is no <select>, which would keep the focus and let a typed letter change the choice.
 */
export function mountApprovalLevel(hub: Hub, ports: Ports): void {
  const button = byId("confirm");
  const form = new FormDialog("confirm");
  let port = "";

  ports.onChange(() => {
    const level = ports.shown?.confirm ?? "none";
    setText(button, ports.shown?.read_only ? "Agents only read" : LABELS[level]);
    button.classList.toggle("active", level !== "none");
  });

  button.addEventListener("click", () => {
    if (!ports.current) return;
    port = ports.current.port;
    const present = ports.current.confirm ?? "none";
    for (const level of LEVELS) byId(`confirm-${level}`).ariaPressed = String(level === present);
    form.open();
    byId(`confirm-${present}`).focus();
  });

  for (const confirm of LEVELS) {
    byId(`confirm-${confirm}`).addEventListener("click", async () => {
      if (form.accepts(await hub.call("choose_confirm", { port, confirm }))) form.dialog.close();
    });
  }
}
