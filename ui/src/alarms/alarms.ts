import type { Hub } from "../hub.ts";
import { onOtherTabsChange, recallFields, rememberFields } from "../preferences.ts";
import type { Alarm, AlarmKind } from "../protocol.ts";

const MOST_PORTS = 64;

export interface PortAlarm extends Alarm {
  port: string;
  portId: number;
}

/** Each follows a port's name in a sentence, and stands alone on its tab. */
export const ALARM_WORDS: Record<AlarmKind, { sentence: string; tag: string }> = {
  crash: { sentence: "crashed", tag: "crashed" },
  fault: { sentence: "had a fault", tag: "fault" },
  boot_loop: { sentence: "is in a boot loop", tag: "boot loop" },
  job_failed: { sentence: "had a job fail", tag: "failed" },
  not_sent: { sentence: "did not get what you allowed", tag: "not sent" },
};

/** The number of the last alarm that was seen, for each opening of a port. Each browser has its own reader. */
function seenNumbers(): Map<number, number> {
  return new Map(recallFields<{ ports: [number, number][] }>("seen-alarms", { ports: [] }).ports);
}

/** What has gone wrong on the page's ports, those that have closed since included, and which of it was seen. */
export class Alarms {
  /** The latest first, here and in `unseen`. */
  all: PortAlarm[] = [];
  unseen: PortAlarm[] = [];
  readonly #byPort = new Map<number, PortAlarm[]>();
  readonly #listeners: (() => void)[] = [];

  constructor(hub: Hub) {
    hub.on("alarms", ({ port, port_id: portId, alarms }) => {
      this.#byPort.delete(portId);
      this.#byPort.set(
        portId,
        alarms.map((alarm) => Object.assign(alarm, { port, portId })),
      );
      for (const id of [...this.#byPort.keys()].slice(0, -MOST_PORTS)) this.#byPort.delete(id);
      this.#update();
    });
    onOtherTabsChange("seen-alarms", () => this.#update());
  }

  markSeen(alarms: PortAlarm[]): void {
    const seen = seenNumbers();
    for (const { portId, number } of alarms) {
      const last = Math.max(number, seen.get(portId) ?? 0);
      seen.delete(portId);
      seen.set(portId, last);
    }
    rememberFields("seen-alarms", { ports: [...seen].slice(-4 * MOST_PORTS) });
    this.#update();
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  #update(): void {
    const seen = seenNumbers();
    const alarms = [...this.#byPort.values()].flat();
    this.all = alarms.toSorted((one, other) => one.time.localeCompare(other.time)).toReversed();
    this.unseen = this.all.filter(({ portId, number }) => number > (seen.get(portId) ?? 0));
    for (const listener of this.#listeners) listener();
  }
}
