import { byId, setText } from "./dom.ts";
import { formatBytes, plural } from "./format.ts";
import type { Hub } from "./hub.ts";
import type { Ports } from "./ports.ts";
import type { JobView, PortView, State, Transfer } from "./protocol.ts";
import { TimeLeft } from "./time-left.ts";
import { visible } from "./visible-text.ts";

const STATE_NAMES: Record<State | "offline" | "closed", string> = {
  prompt: "At prompt",
  running: "Running",
  login: "Login prompt",
  password: "Password prompt",
  question: "Question",
  continuation: "Continued line",
  fullscreen: "Full screen",
  unknown: "Connected",
  unplugged: "Unplugged",
  released: "Released",
  offline: "Offline",
  closed: "Closed",
};

export function mountStatusBar(hub: Hub, ports: Ports): void {
  const progress = byId("status-progress", HTMLProgressElement);
  const timeLeft = new TimeLeft();

  ports.onChange(() => {
    const port = ports.shown;
    if (!port) return;
    const live = hub.online ? ports.current : undefined;
    const state = live?.state ?? (hub.online ? "closed" : "offline");
    byId("status").dataset.state = state;
    setText(byId("status-state"), STATE_NAMES[state]);
    setText(byId("status-port"), port.port);
    setText(byId("status-settings"), port.baudrate ? `${port.baudrate} ${port.settings}` : "");
    setText(byId("status-doing"), live ? visible(doings(live).join(" · ")) : "");
    setText(byId("status-left"), timeLeft.estimate(port.id, live?.transfer) ?? "");
    setText(byId("status-rx"), formatBytes(port.rx_bytes));
    setText(byId("status-tx"), formatBytes(port.tx_bytes));
    const attached = live ? [...(live.open_by ?? []), plural(live.viewers, "viewer")] : [];
    const places = [live?.shared_url, live?.shared_path].filter(Boolean);
    setText(byId("status-shared"), places[0] ? `Shared at ${places[0]}` : "");
    byId("status-shared").title = places.join("\n");
    setText(byId("status-attached"), visible(attached.join(", ")));

    for (const id of ["status-port", "status-doing", "status-attached"])
      byId(id).title = byId(id).textContent;

    const timed = port.jobs.find(({ total_seconds }) => total_seconds);
    progress.hidden = !live?.transfer && !live?.jobs.length;
    if (port.transfer?.total) progress.value = port.transfer.bytes / port.transfer.total;
    else if (timed?.total_seconds && port.jobs.length === 1)
      progress.value = timed.seconds / timed.total_seconds;
    else progress.removeAttribute("value");
  });
}

function doings({ transfer, jobs, busy, waiting = [], awaiting_approval = [], typing }: PortView): string[] {
  const turnsJob = jobs.find(({ label }) => busy?.endsWith(`: ${label}`));
  const turn = turnsJob ? `${busy}, ${clockOf(turnsJob.seconds)}` : busy;
  return [
    ...(transfer ? [describeTransfer(transfer)] : turn ? [turn] : []),
    ...jobs.filter((job) => job !== turnsJob).map(describeJob),
    ...waiting.map((wait) => `Waiting: ${wait}`),
    ...awaiting_approval.map(({ by }) => `${by} waits for approval`),
    ...(typing ? ["A person is typing"] : []),
  ];
}

function clockOf(seconds: number): string {
  const [minutes, rest] = [Math.floor(seconds / 60), String(seconds % 60).padStart(2, "0")];
  return minutes < 60
    ? `${minutes}:${rest}`
    : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}

function describeJob({ label, seconds, total_seconds }: JobView): string {
  return `${label}, ${clockOf(seconds)}${total_seconds ? ` of ${clockOf(total_seconds)}` : ""}`;
}

function describeTransfer({ direction, remote, bytes, total }: Transfer): string {
  const verb = direction === "put" ? "Uploading" : "Downloading";
  return `${verb} ${remote}: ${formatBytes(bytes)}${total ? ` of ${formatBytes(total)}` : ""}`;
}
