import { byId, setText } from "./dom.ts";
import type { Hub, Result } from "./hub.ts";
import type { Ports } from "./ports.ts";
import type { PortView } from "./protocol.ts";
import { succeeded, toast } from "./toast.ts";

/** The buttons that act on the port at once, and when each of the toolbar's buttons is usable. */
export function mountToolbar(hub: Hub, ports: Ports): void {
  function action(id: string, run: (view: PortView) => Promise<Result<object>>, done?: string): void {
    byId(id).addEventListener("click", async () => {
      if (ports.current && succeeded(await run(ports.current)) && done) toast(done);
    });
  }

  action("take-over", ({ port, taken_over }) => hub.call("take_over", { port, taken: !taken_over }));
  action("stop", ({ port }) => hub.call("stop", { port }));
  action("reset", ({ port }) => hub.call("serial_control", { port, action: "reset" }), "Reset sent.");
  action("break", ({ port }) => hub.call("serial_control", { port, action: "break" }), "BREAK sent.");
  action("release", ({ port, state }) =>
    hub.call("serial_control", { port, action: state === "released" ? "resume" : "release" }),
  );
  action("clear", ({ port }) => hub.call("clear", { port }));

  byId("more").addEventListener("click", () => {
    byId("more").ariaExpanded = String(byId("toolbar").classList.toggle("expanded"));
  });

  ports.onChange(() => {
    const port = ports.shown;
    if (!port) return;
    const linked = port.state !== "released" && port.state !== "unplugged";
    const usable = {
      "take-over": true,
      confirm: !port.read_only,
      stop: Boolean(port.busy ?? port.transfer ?? port.waiting) || port.has_command,
      interrupt: linked,
      reset: linked,
      break: linked,
      lines: linked,
      release: true,
      upload: linked && !port.transfer,
      download: linked && !port.transfer,
      fit: linked,
      clear: true,
    };
    for (const [id, enabled] of Object.entries(usable)) {
      byId(id, HTMLButtonElement).disabled = !(enabled && hub.online && ports.current);
    }
    setText(byId("take-over"), port.taken_over ? "Hand back" : "Take over");
    setText(byId("release"), port.state === "released" ? "Resume" : "Release");
    byId("take-over").classList.toggle("primary", port.taken_over === true);
    byId("release").classList.toggle("primary", port.state === "released");
  });
}
