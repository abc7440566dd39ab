import "./styles/index.css";
import { Alarms } from "./alarms/alarms.ts";
import { mountReports } from "./alarms/reports.ts";
import { ApprovalCard } from "./approvals/card.ts";
import { mountApprovalLevel } from "./approvals/level.ts";
import { Requests } from "./approvals/requests.ts";
import { mountBanner } from "./banner.ts";
import { ConnectDialog } from "./dialogs/connect.ts";
import { mountCloseButtons } from "./dialogs/form.ts";
import { mountLinesDialog } from "./dialogs/lines.ts";
import { mountTransferDialogs } from "./dialogs/transfer.ts";
import { byId, setText } from "./dom.ts";
import { keepFocusOnDevice, offerFocus } from "./focus.ts";
import { Hub } from "./hub.ts";
import { mountOverlay } from "./overlay.ts";
import { mountExport } from "./panels/export.ts";
import { mountHexSender } from "./panels/hex-sender.ts";
import { HexView } from "./panels/hex.ts";
import { LogPanel, type Moment } from "./panels/log.ts";
import { mountTimeline } from "./panels/timeline.ts";
import { PlotPanel } from "./plot/panel.ts";
import { Ports } from "./ports.ts";
import { mountShortcuts } from "./shortcuts.ts";
import { mountSplitters } from "./splitter.ts";
import { mountStatusBar } from "./status-bar.ts";
import { mountTabs } from "./tabs.ts";
import { copySelection } from "./terminal/clipboard.ts";
import { mountInput } from "./terminal/input.ts";
import { LineEditor } from "./terminal/line-editor.ts";
import { PALETTES } from "./terminal/palette.ts";
import { mountScreen } from "./terminal/screen.ts";
import { Search } from "./terminal/search.ts";
import { Sender } from "./terminal/sender.ts";
import { TerminalSettings } from "./terminal/settings.ts";
import { mountSizing } from "./terminal/sizing.ts";
import { mountTheme } from "./theme.ts";
import { mountTitle } from "./title.ts";
import { mountToasts, toast } from "./toast.ts";
import { mountToolbar } from "./toolbar.ts";
import { Workspace } from "./workspace.ts";

const hub = new Hub();
const ports = new Ports(hub);
const workspace = new Workspace(hub, ports);
const settings = new TerminalSettings(hub, ports);
const sender = new Sender(hub, ports);
const line = new LineEditor(hub, ports, sender, settings, focusDevice);
const terminal = mountScreen(hub, ports, settings);
const search = new Search(terminal, focusDevice);
const log = new LogPanel(hub, ports, focusDevice);
const hex = new HexView(hub, ports);
const plot = new PlotPanel(hub, ports);
const connectDialog = new ConnectDialog(hub, ports);
const alarms = new Alarms(hub);
const requests = new Requests(hub, ports);
const approvalCard = new ApprovalCard(requests, focusDevice);

function focusDevice(): void {
  if (ports.shown?.device === undefined) byId("hex-bytes").focus();
  else if (line.isShown) line.focus();
  else terminal.focus();
}

mountInput(terminal, sender, line, settings);
mountSizing(hub, ports, terminal, settings);
mountSplitters();
mountTheme((theme) => {
  terminal.options.theme = PALETTES[theme];
  plot.redraw();
});
mountTabs(hub, ports, alarms);
mountTitle(ports, requests, alarms);
mountReports(alarms, ports, ({ port, time, cause, log_place }) => {
  ports.select(port);
  if (ports.shown?.port === port) showInLog({ time, text: cause, ...(log_place && { log_place }) });
  else toast(`${port} has been closed. Connect to it again to read its log.`);
});
mountToasts(hub, ports);
mountOverlay();
mountBanner(hub, ports, { connect: (port) => connectDialog.open(port), fit: () => byId("fit").click() });
mountToolbar(hub, ports);
mountApprovalLevel(hub, ports);
mountStatusBar(hub, ports);
mountHexSender(hub, ports);
mountTimeline(hub, ports, showInLog);
mountExport(hub, ports);
mountLinesDialog(hub, ports);
mountTransferDialogs(ports);
mountCloseButtons();
keepFocusOnDevice(focusDevice);

function showInLog(moment: Moment): void {
  if (ports.shown?.device === undefined) return;
  workspace.show("log");
  log.jumpTo(moment);
}

function stepToPort(by: 1 | -1): void {
  ports.step(by);
  focusDevice();
}

mountShortcuts(
  {
    A: () => approvalCard.enter(),
    C: copySelection,
    F: () => search.open(),
    K: () => byId("clear").click(),
    L: () => {
      workspace.show("log");
      byId("log-filter").focus();
    },
    M: () => byId("toolbar").focus(),
    ArrowLeft: () => stepToPort(-1),
    ArrowRight: () => stepToPort(1),
  },
  () => {
    search.close();
    focusDevice();
  },
);

workspace.onChange((isNewWatch) => {
  hex.setShown(workspace.panel === "hex", isNewWatch);
  plot.setShown(workspace.panel === "plot");
});
ports.onSwitch(() => {
  search.close();
  offerFocus(focusDevice);
});
byId("help").addEventListener("click", () => byId("help-dialog", HTMLDialogElement).showModal());
hub.on("hello", ({ version }) => setText(byId("version"), `uartist ${version}`));

hub.connect();
