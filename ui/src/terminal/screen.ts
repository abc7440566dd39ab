import { Unicode11Addon } from "@xterm/addon-unicode11";
import { WebLinksAddon } from "@xterm/addon-web-links";
import { Terminal } from "@xterm/xterm";
import { byId, setText } from "../dom.ts";
import { formatBytes } from "../format.ts";
import type { Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { mountGutter, mountSelectionSpan } from "./gutter.ts";
import { LineTimes } from "./line-times.ts";
import { mute } from "./mute.ts";
import type { TerminalSettings } from "./settings.ts";

/** CAN: abandons a half-received escape sequence or character. */
const CANCEL = Uint8Array.of(0x18);

/** The terminal, drawing what the hub sends for the current port. */
export function mountScreen(hub: Hub, ports: Ports, settings: TerminalSettings): Terminal {
  const host = byId("terminal");
  const terminal = new Terminal({
    allowProposedApi: true,
    altClickMovesCursor: false,
    fontFamily: getComputedStyle(host).fontFamily,
    lineHeight: 1.1,
    // Devices choose their colours for a black background.
    minimumContrastRatio: 4.5,
    scrollback: 10_000,
  });
  terminal.loadAddon(new Unicode11Addon());
  terminal.unicode.activeVersion = "11";
  terminal.loadAddon(new WebLinksAddon(openLink));
  mute(terminal);
  terminal.open(host);
  const times = new LineTimes(terminal);
  mountGutter(terminal, times, settings);
  mountSelectionSpan(terminal, times);

  const gap = byId("gap");
  gap.addEventListener("click", () => (gap.hidden = true));

  /** The port that output belongs to. After a switch, some of the earlier one's is still on its way. */
  let painted: string | undefined;
  let skippedBytes = 0;
  let repaintBytesLeft = 0;
  /** While the person has scrolled back, the rows from the top of the view to the cursor. A repaint keeps them. */
  let scrolledBack: number | undefined;
  const cursorRow = () => terminal.buffer.active.baseY + terminal.buffer.active.cursorY;

  // Writes are queued, so the reset has to take its place among them.
  const reset = (then?: () => void) =>
    terminal.write(CANCEL, () => {
      const { viewportY, baseY } = terminal.buffer.active;
      if (viewportY < baseY) scrolledBack = cursorRow() - viewportY;
      times.beginRepaint();
      terminal.reset();
      then?.();
    });

  function endRepaint(): void {
    times.endRepaint();
    if (scrolledBack === undefined) return;
    const top = Math.max(0, cursorRow() - scrolledBack);
    scrolledBack = undefined;
    // The scroll bar learns of the new rows only when they are drawn.
    const drawing = terminal.onRender(() => {
      drawing.dispose();
      requestAnimationFrame(() => terminal.scrollToLine(top));
    });
  }

  ports.onSwitch(() => {
    if (painted !== ports.current?.port) reset(() => (scrolledBack = undefined));
    painted = undefined;
    gap.hidden = true;
  });

  hub.on("repaint", ({ port, cols, rows, length, skipped }) => {
    painted = port;
    if (port !== ports.current?.port) return;
    repaintBytesLeft = length;
    reset(() => terminal.resize(cols, rows));
    if (skipped === 0) return;
    skippedBytes = skipped + (gap.hidden ? 0 : skippedBytes);
    setText(gap, `This tab fell behind and skipped ${formatBytes(skippedBytes)}. See the log. ×`);
    gap.hidden = false;
  });

  hub.on("output", ({ bytes }, drawn) => {
    if (painted === undefined || painted !== ports.shown?.port) {
      drawn();
      return;
    }
    repaintBytesLeft -= bytes.length;
    const endsRepaint = repaintBytesLeft === 0;
    terminal.write(bytes, () => {
      if (endsRepaint) endRepaint();
      drawn();
    });
  });

  return terminal;
}

/** A plain click selects text, so the device cannot lead one to a page by accident. */
function openLink(event: MouseEvent, url: string): void {
  if (event.ctrlKey || event.metaKey) open(url, "_blank", "noopener,noreferrer");
}
