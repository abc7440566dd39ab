import { byId } from "../dom.ts";
import { baseName } from "../format.ts";
import type { Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { saveFile } from "../save.ts";
import { succeeded, toast } from "../toast.ts";

const NOTHING =
  "There is nothing to export yet. Agents’ commands, waits and transfers become steps, but keys typed in the terminal do not.";

/** The button that saves the work on the shown port as a scenario for `uartist test`. */
export function mountExport(hub: Hub, ports: Ports): void {
  byId("export").addEventListener("click", async () => {
    const port = ports.current?.port;
    if (port === undefined) {
      toast("Not exported: this port is closed.", "bad");
      return;
    }
    const result = await hub.call("export", { port });
    if (result.status === "error" && result.code === "not_found") toast(NOTHING);
    else if (succeeded(result)) saveFile(`${baseName(port)}-scenario.toml`, new Blob([result.scenario]));
  });
}
