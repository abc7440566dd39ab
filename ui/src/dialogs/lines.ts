import { byId, setText } from "../dom.ts";
import type { Answer, Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { FormDialog } from "./form.ts";

const OUTPUTS = ["dtr", "rts"] as const;
const INPUTS = ["cts", "dsr", "ri", "cd"] as const;

type Lines = Pick<Answer<"serial_control">, (typeof OUTPUTS | typeof INPUTS)[number]>;

/** The modem lines and the baud rate of the current port. */
export function mountLinesDialog(hub: Hub, ports: Ports): void {
  const form = new FormDialog("lines");
  const baud = byId("lines-baud", HTMLInputElement);
  let port = "";
  let levels: Lines = {};

  function render(): void {
    for (const line of OUTPUTS) {
      const box = byId(`lines-${line}`, HTMLInputElement);
      box.checked = levels[line] === true;
      box.indeterminate = levels[line] === undefined;
    }
    for (const line of INPUTS) {
      const level = levels[line];
      setText(byId(`lines-${line}`), level === undefined ? "unknown" : level ? "on" : "off");
    }
  }

  async function exchange(change: Lines): Promise<void> {
    const result = await hub.call("serial_control", { port, action: "lines", ...change });
    if (form.accepts(result)) levels = { ...levels, ...change, ...result };
    render();
  }

  byId("lines").addEventListener("click", () => {
    if (!ports.current) return;
    port = ports.current.port;
    baud.value = String(ports.current.baudrate);
    levels = {};
    render();
    form.open();
    void exchange({});
  });
  byId("lines-read").addEventListener("click", () => void exchange({}));
  for (const line of OUTPUTS) {
    const box = byId(`lines-${line}`, HTMLInputElement);
    box.addEventListener("change", () => void exchange({ [line]: box.checked }));
    byId(`lines-reset-${line}`).addEventListener("click", async () => {
      if (form.accepts(await hub.call("serial_control", { port, action: "reset", line })))
        form.dialog.close();
    });
  }
  const find = byId("lines-find", HTMLButtonElement);
  find.addEventListener("click", async () => {
    find.disabled = true;
    setText(find, "Listening…");
    const result = await hub.call("serial_control", { port, action: "baud" });
    find.disabled = false;
    setText(find, "Find");
    if (form.accepts(result)) baud.value = String(result.baudrate);
  });
  form.onSubmit(async () => {
    const result = await hub.call("serial_control", { port, action: "baud", baudrate: Number(baud.value) });
    if (form.accepts(result)) form.dialog.close();
  });
}
