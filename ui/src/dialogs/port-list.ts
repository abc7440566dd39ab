import { byId, element } from "../dom.ts";
import type { Answer } from "../hub.ts";
import type { NamedDevice } from "../protocol.ts";
import { visible } from "../visible-text.ts";
import { recentPorts } from "./port-settings.ts";

type FoundPort = Answer<"serial_list_ports">["ports"][number];

/** The ports that the connect dialog offers: recent ones, those found, named devices and the simulated board. */
export class PortList {
  readonly #list = byId("connect-found");
  readonly #onPick: (port: string) => void;
  #picked = "";

  constructor(onPick: (port: string) => void) {
    this.#onPick = onPick;
  }

  show(found: FoundPort[], named: NamedDevice[]): void {
    const details = new Map<string, string[]>();
    const add = (port: string, ...more: string[]) =>
      details.set(port, [...(details.get(port) ?? []), ...more]);
    for (const { port, settings } of recentPorts()) add(port, `Recent, at ${settings.baudrate}`);
    for (const port of found) add(port.port, ...describe(port));
    for (const { name } of named) if (!found.some(({ port }) => port === name)) add(name, "From config.toml");
    if (!found.some(({ port }) => port === "demo")) add("demo", "A simulated board");
    this.#list.replaceChildren(...[...details].map(([port, facts]) => this.#choice(port, facts)));
    this.mark(this.#picked);
  }

  mark(port: string): void {
    this.#picked = port;
    for (const button of this.#list.querySelectorAll("button"))
      button.ariaPressed = String(button.value === port);
  }

  #choice(port: string, facts: string[]): HTMLElement {
    const summary = visible(facts.join(" · "));
    const button = element("button", "", element("b", "", port), element("span", "", summary));
    button.type = "button";
    button.value = port;
    button.title = summary;
    button.addEventListener("click", () => this.#onPick(port));
    return button;
  }
}

function describe({ description, vid, pid, serial_number = "", open_by }: FoundPort): string[] {
  const facts = [description, vid ? `${vid}:${pid}` : "", serial_number];
  if (open_by?.length) facts.push(`open by ${open_by.join(", ")}`);
  return facts.filter((fact) => fact !== "");
}
