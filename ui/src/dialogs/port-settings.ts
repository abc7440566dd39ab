// What the connect dialog's fields hold for a port, and where that comes from.

import { recallFields, rememberFields } from "../preferences.ts";
import type { NamedDevice, PortView } from "../protocol.ts";

const MOST_RECENT = 6;

export const LINE_FIELDS = ["baudrate", "bytesize", "parity", "stopbits", "flow_control"] as const;
export const SETTING_FIELDS = [...LINE_FIELDS, "mode", "device", "encoding"] as const;

/** A login is no part of this: it is never remembered, and never carried to another port. */
export type PortSettings = Record<(typeof SETTING_FIELDS)[number], string>;

export const USUAL_SETTINGS: PortSettings = {
  baudrate: "115200",
  bytesize: "8",
  parity: "N",
  stopbits: "1",
  flow_control: "none",
  mode: "terminal",
  device: "auto",
  encoding: "utf-8",
};

export function settingsOfDevice(named: NamedDevice): PortSettings {
  return {
    ...USUAL_SETTINGS,
    baudrate: String(named.baudrate),
    bytesize: String(named.bytesize),
    parity: named.parity,
    stopbits: String(named.stopbits),
    flow_control: named.flow_control,
    device: named.device ?? USUAL_SETTINGS.device,
    encoding: named.encoding ?? USUAL_SETTINGS.encoding,
  };
}

export function settingsOfOpenPort({ baudrate, settings, console }: PortView): PortSettings {
  // Such as "7E1 rtscts".
  const [framing = "", flow_control = "none"] = settings.split(" ");
  return {
    baudrate: String(baudrate),
    bytesize: framing.charAt(0),
    parity: framing.charAt(1),
    stopbits: framing.slice(2),
    flow_control,
    mode: console ? "terminal" : "binary",
    device: console?.profile ?? USUAL_SETTINGS.device,
    encoding: console?.encoding ?? USUAL_SETTINGS.encoding,
  };
}

interface RecentPort {
  port: string;
  settings: PortSettings;
}

/** The latest first. */
export function recentPorts(): RecentPort[] {
  return recallFields<{ ports: RecentPort[] }>("recent-ports", { ports: [] }).ports;
}

export function rememberPort(port: string, settings: PortSettings): void {
  const others = recentPorts().filter((recent) => recent.port !== port);
  rememberFields("recent-ports", { ports: [{ port, settings }, ...others].slice(0, MOST_RECENT) });
}
