import "./styles/index.css";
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
import { mountExport } from "./panels/export.ts";
import { mountHexSender } from "./panels/hex-sender.ts";
import { HexView } from "./panels/hex.ts";
import { LogPanel } from "./panels/log.ts";
import { mountTimeline } from "./panels/timeline.ts";
import { PlotPanel } from "./plot/panel.ts";
import { Ports } from "./ports.ts";
import { mountShortcuts } from "./shortcuts.ts";
import { mountSplitters } from "./splitter.ts";
import { mountStatusBar } from "./status-bar.ts";
import { mountTabs } from "./tabs.ts";
import { copySelection } from "./terminal/clipboard.ts";
import { mountInput } from "./terminal/input.ts";
import { PALETTES } from "./terminal/palette.ts";
import { mountScreen } from "./terminal/screen.ts";
import { Search } from "./terminal/search.ts";
import { TerminalSettings } from "./terminal/settings.ts";
import { mountSizing } from "./terminal/sizing.ts";
import { mountTheme } from "./theme.ts";
import { mountTitle } from "./title.ts";
import { mountToolbar } from "./toolbar.ts";
import { Workspace } from "./workspace.ts";

const hub = new Hub();
const ports = new Ports(hub);
const workspace = new Workspace(hub, ports);
const settings = new TerminalSettings(ports);
const terminal = mountScreen(hub, ports, settings);
const search = new Search(terminal);
const log = new LogPanel(hub, ports, focusDevice);
const hex = new HexView(hub, ports);
const plot = new PlotPanel(hub, ports);
const connectDialog = new ConnectDialog(hub, ports);
const requests = new Requests(hub, ports);
const approvalCard = new ApprovalCard(requests, focusDevice);

function focusDevice(): void {
  if (ports.shown?.device === undefined) byId("hex-bytes").focus();
  else terminal.focus();
}

mountInput(hub, ports, terminal, settings);
mountSizing(hub, ports, terminal, settings);
mountSplitters();
mountTheme((theme) => {
  terminal.options.theme = PALETTES[theme];
  plot.redraw();
});
mountTabs(hub, ports);
mountTitle(ports, requests);
mountBanner(hub, ports, { connect: (port) => connectDialog.open(port), fit: () => byId("fit").click() });
mountToolbar(hub, ports);
mountApprovalLevel(hub, ports);
mountStatusBar(hub, ports);
mountHexSender(hub, ports);
mountTimeline(hub, ports, (entry) => {
  if (ports.current?.device === undefined) return;
  workspace.show("log");
  log.jumpTo(entry);
});
mountExport(hub, ports);
mountLinesDialog(hub, ports);
mountTransferDialogs(ports);
mountCloseButtons();
keepFocusOnDevice(focusDevice);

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
