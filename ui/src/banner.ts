import { byId, setText } from "./dom.ts";
import type { Hub } from "./hub.ts";
import type { Ports } from "./ports.ts";
import { visible } from "./visible-text.ts";
import { forPerson } from "./wording.ts";

interface Notice {
  tone: "bad" | "warn" | "info";
  text: string;
  remedy?: { label: string; run: () => void };
}

interface Remedies {
  connect: (port: string) => void;
  fit: () => void;
}

/** One line above the terminal, for the most pressing reason why the port is not as usual. */
export function mountBanner(hub: Hub, ports: Ports, remedies: Remedies): void {
  const banner = byId("banner");
  const button = byId("banner-remedy");

  function notice(): Notice | undefined {
    const { current: port, closed } = ports;
    if (!hub.online)
      return { tone: "bad", text: "Connection to uartist lost. Keys are not sent. Reconnecting…" };
    if (closed) {
      const remedy = { label: "Connect again…", run: () => remedies.connect(closed.port) };
      return { tone: "bad", text: `${closed.port} was closed. Keys are not sent.`, remedy };
    }
    if (port?.state === "unplugged")
      return { tone: "bad", text: "The device is unplugged. It reopens when it returns." };
    if (port?.state === "released")
      return { tone: "warn", text: "The port is released for another program to use." };
    if (port?.warning) return { tone: "warn", text: forPerson(port.warning) };
    if (port?.size_may_differ) {
      const text = "The device may assume another terminal size, so editors can show wrong text.";
      return { tone: "warn", text, remedy: { label: "Set the size", run: remedies.fit } };
    }
    if (port?.taken_over)
      return {
        tone: "info",
        text: "Taken over: agents can watch, but cannot write until it is handed back.",
      };
    if (port?.guests) {
      return { tone: "info", text: `Another program has this port open too: ${port.guests.join(", ")}.` };
    }
    return undefined;
  }

  button.addEventListener("click", () => notice()?.remedy?.run());
  ports.onChange(() => {
    const shown = notice();
    banner.hidden = !shown;
    banner.className = shown?.tone ?? "";
    setText(byId("banner-text"), visible(shown?.text ?? ""));
    button.hidden = !shown?.remedy;
    setText(button, shown?.remedy?.label ?? "");
  });
}
