import { ALARM_WORDS, type Alarms } from "./alarms/alarms.ts";
import { ask } from "./dialogs/question.ts";
import { byId, element, setText } from "./dom.ts";
import { portLabel } from "./format.ts";
import type { Hub } from "./hub.ts";
import type { Ports } from "./ports.ts";
import type { AlarmKind, PortView } from "./protocol.ts";
import { succeeded, toast } from "./toast.ts";

interface Tab {
  tab: HTMLElement;
  pick: HTMLElement;
  label: HTMLElement;
  note: HTMLElement;
}

/** A tab for each open port, and for the one that is shown if it has closed. */
export function mountTabs(hub: Hub, ports: Ports, alarms: Alarms): void {
  const strip = byId("tabs");
  // Tabs are kept across updates, so that a click or the focus is not lost while counters tick.
  const tabs = new Map<string, Tab>();
  const resizes = new ResizeObserver(revealShown);

  async function close(port: string): Promise<void> {
    const view = ports.named(port);
    if (view) {
      const work = workOn(view);
      if (work && !(await ask(`Close ${port}?`, `It is in use: ${work}`, "Close the port"))) return;
      const result = await hub.call("serial_disconnect", { port });
      if (!succeeded(result)) return;
      if (result.open_by?.length) {
        toast(`${port} stays open for ${result.open_by.join(", ")}.`);
        return;
      }
    }
    ports.dismiss(port);
  }

  function addTab(port: string): Tab {
    const label = element("bdi", "");
    const note = element("small", "");
    const pick = element("button", "pick", element("i", "dot"), element("span", "", label), note);
    pick.title = port;
    pick.addEventListener("click", () => ports.select(port));
    const cross = element("button", "close writes", "×");
    cross.title = cross.ariaLabel = `Close ${port}`;
    cross.addEventListener("click", () => void close(port));
    const added = { tab: element("div", "tab", pick, cross), pick, label, note };
    strip.append(added.tab);
    resizes.observe(added.tab);
    tabs.set(port, added);
    return added;
  }

  function render(): void {
    const listed = ports.closed ? [...ports.all, ports.closed] : ports.all;
    for (const [name, { tab }] of tabs) {
      if (listed.some(({ port }) => port === name)) continue;
      resizes.unobserve(tab);
      tab.remove();
      tabs.delete(name);
    }
    for (const view of listed) {
      const { tab, pick, label, note } = tabs.get(view.port) ?? addTab(view.port);
      const isClosed = view === ports.closed;
      tab.dataset.state = isClosed ? "closed" : hub.online ? view.state : "offline";
      pick.ariaCurrent = String(view === ports.shown);
      setText(label, portLabel(view.port, listed));
      const alarm = alarms.unseen.find(({ port }) => port === view.port);
      const { text, tone } = noteOf(view, isClosed, alarm?.kind);
      tab.classList.toggle("alarmed", alarm !== undefined);
      note.dataset.tone = tone;
      setText(note, text);
    }
  }
  ports.onChange(render);
  alarms.onChange(render);

  function revealShown(): void {
    tabs.get(ports.shown?.port ?? "")?.tab.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
  ports.onSwitch(revealShown);
  resizes.observe(strip);
  strip.addEventListener("wheel", ({ deltaY }) => (strip.scrollLeft += deltaY), { passive: true });
}

/** The most pressing thing about a port, in a word or two. */
function noteOf(
  view: PortView,
  isClosed: boolean,
  alarm: AlarmKind | undefined,
): { text: string; tone: string } {
  const { transfer, jobs, guests, awaiting_approval } = view;
  if (isClosed) return { text: "closed", tone: "warn" };
  if (awaiting_approval) return { text: "asks", tone: "warn" };
  if (alarm) return { text: ALARM_WORDS[alarm].tag, tone: "bad" };
  if (transfer?.total)
    return { text: `${Math.floor((100 * transfer.bytes) / transfer.total)}%`, tone: "live" };
  return { text: jobs[0]?.label.split(" ")[0] ?? (guests ? "guest" : ""), tone: "live" };
}

function workOn({ busy, waiting, has_command }: PortView): string | undefined {
  return busy ?? waiting?.[0] ?? (has_command ? "a command is running." : undefined);
}
