import { byId, setText } from "./dom.ts";
import { formatBytes, plural } from "./format.ts";
import type { Hub } from "./hub.ts";
import type { Ports } from "./ports.ts";
import type { PortView, State, Transfer } from "./protocol.ts";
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
    setText(byId("status-settings"), `${port.baudrate} ${port.settings}`);
    setText(byId("status-doing"), live ? visible(doings(live).join(" · ")) : "");
    setText(byId("status-left"), timeLeft.estimate(port.id, live?.transfer) ?? "");
    setText(byId("status-rx"), formatBytes(port.rx_bytes));
    setText(byId("status-tx"), formatBytes(port.tx_bytes));
    const attached = live ? [...(live.open_by ?? []), plural(live.viewers, "viewer")] : [];
    setText(byId("status-attached"), visible(attached.join(", ")));

    for (const id of ["status-port", "status-doing", "status-attached"])
      byId(id).title = byId(id).textContent;

    progress.hidden = !live?.transfer;
    if (port.transfer?.total) progress.value = port.transfer.bytes / port.transfer.total;
    else progress.removeAttribute("value");
  });
}

function doings({ transfer, busy, waiting = [], awaiting_approval = [], typing }: PortView): string[] {
  const turn = transfer ? describeTransfer(transfer) : busy;
  return [
    ...(turn ? [turn] : []),
    ...waiting.map((wait) => `Waiting: ${wait}`),
    ...awaiting_approval.map(({ by }) => `${by} waits for approval`),
    ...(typing ? ["A person is typing"] : []),
  ];
}

function describeTransfer({ direction, remote, bytes, total }: Transfer): string {
  const verb = direction === "put" ? "Uploading" : "Downloading";
  return `${verb} ${remote}: ${formatBytes(bytes)}${total ? ` of ${formatBytes(total)}` : ""}`;
}
