import { byId, element, setText } from "../dom.ts";
import { portLabel } from "../format.ts";
import type { Ports } from "../ports.ts";
import { visible, visibleColumns } from "../visible-text.ts";
import { forPerson } from "../wording.ts";
import { ALARM_WORDS, type Alarms, type PortAlarm } from "./alarms.ts";

/** Such as "ttyUSB0 crashed". */
export function headlineOf({ port, kind }: PortAlarm, ports: Ports): string {
  return `${portLabel(port, ports.all)} ${ALARM_WORDS[kind].sentence}`;
}

/** The button that is red until each alarm has been seen, and the dialog with their reports. */
export function mountReports(alarms: Alarms, ports: Ports, showInLog: (alarm: PortAlarm) => void): void {
  const button = byId("alarm");
  const dialog = byId("reports-dialog", HTMLDialogElement);
  /** Those of the moment at which the dialog was opened, so that a crash loop does not move what is being read. */
  let listed: { alarm: PortAlarm; section: HTMLElement }[] = [];

  function sectionOf(alarm: PortAlarm): HTMLElement {
    const title = element("h3", "", visible(headlineOf(alarm, ports)));
    const when = alarm.count > 1 ? `${alarm.count} times, last at ${alarm.time}` : alarm.time;
    const toLog = element("button", "", "Show in the log");
    toLog.type = "button";
    toLog.addEventListener("click", () => {
      dialog.close();
      showInLog(alarm);
    });
    const section = element(
      "section",
      alarms.unseen.includes(alarm) ? "report unseen" : "report",
      element("div", "row", title, element("span", "note", when), element("span", "spacer"), toLog),
      element("p", "cause", visible(forCause(alarm))),
      element("pre", "backtrace exact"),
      element("p", "warning"),
      element("pre", "lines exact"),
    );
    complete(section, alarm);
    return section;
  }

  button.addEventListener("click", () => {
    listed = alarms.all.map((alarm) => ({ alarm, section: sectionOf(alarm) }));
    byId("reports").replaceChildren(...listed.map(({ section }) => section));
    dialog.showModal();
    byId("reports").scrollTop = 0;
    alarms.markSeen(alarms.all);
  });

  alarms.onChange(() => {
    const [latest, ...others] = alarms.unseen;
    button.hidden = alarms.all.length === 0;
    button.className = latest ? "unseen" : "quiet";
    setText(byId("alarm-headline"), latest ? visible(headlineOf(latest, ports)) : "Reports");
    setText(byId("alarm-cause"), latest ? visible(forCause(latest)) : "");
    setText(byId("alarm-more"), others.length > 0 ? `+${others.length}` : "");
    for (const { alarm, section } of listed) {
      const newer = alarms.all.find(
        ({ portId, number }) => portId === alarm.portId && number === alarm.number,
      );
      if (newer) complete(section, newer);
    }
  });
}

/** A job's error is worded for agents. A device's own line stays as it is. */
function forCause({ kind, cause }: PortAlarm): string {
  return kind === "job_failed" ? forPerson(cause) : cause;
}

/** Fills in what may come after the alarm itself. */
function complete(section: HTMLElement, { kind, report, backtrace, warning = "" }: PortAlarm): void {
  const texts = {
    backtrace: backtrace.join("\n"),
    warning: forPerson(warning),
    lines: kind === "not_sent" ? forPerson(report) : report.trimEnd(),
  };
  for (const [name, text] of Object.entries(texts)) {
    const part = section.querySelector<HTMLElement>(`.${name}`);
    if (part) setText(part, visibleColumns(text));
  }
}
