import type { Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";

/** Each stretch redraws the terminal, so it waits until a drag has come to rest. */
const REST_MS = 120;

/**
 * Returns what asks the hub for as many rows as the window holds. That sends nothing to the device.
 *
 * Pages share the rows. Each asks only when its own wish changes or the person turns to it, so that two never fight.
 */
export function stretcher(hub: Hub, ports: Ports): (rows: number) => void {
  let wanted: number | undefined;
  let isDue = false;
  let timer: ReturnType<typeof setTimeout> | undefined;

  async function ask(): Promise<void> {
    timer = undefined;
    const view = ports.current;
    if (wanted === undefined || view?.device === undefined || hub.readOnly || document.hidden) return;
    if (view.busy !== undefined || view.state === "fullscreen") return;
    isDue = false;
    const result = await hub.call("stretch", { port: view.port, rows: wanted });
    // The next change of the status tries again.
    if (result.status === "error") isDue = true;
  }

  function askSoon(): void {
    isDue = true;
    clearTimeout(timer);
    timer = setTimeout(() => void ask(), REST_MS);
  }

  ports.onChange(() => {
    if (isDue && timer === undefined) askSoon();
  });
  ports.onSwitch(askSoon);
  addEventListener("focus", askSoon);
  document.addEventListener("visibilitychange", askSoon);

  return (rows) => {
    if (rows === wanted) return;
    wanted = rows;
    askSoon();
  };
}
