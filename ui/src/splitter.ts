import { clamp } from "./clamp.ts";
import { byId } from "./dom.ts";
import { recall, remember } from "./preferences.ts";

const SHARES = { min: 0.12, max: 0.88 };
const STEP = 0.03;

interface Splitter {
  /** That of the handle, of the preference and of the CSS variable. */
  name: "stage-share" | "activity-share";
  shareAt: (pointer: PointerEvent, room: DOMRect) => number;
  /** The share that the style sheet gives while none is chosen. */
  presentShare: (room: DOMRect) => number;
  keys: { less: string; more: string };
}

/** The edges between the terminal and the panels. They can be dragged, or moved with the arrow keys. */
export function mountSplitters(): void {
  mount({
    name: "stage-share",
    shareAt: ({ clientY }, room) => (clientY - byId("stage").getBoundingClientRect().top) / room.height,
    presentShare: (room) => byId("stage").offsetHeight / room.height,
    keys: { less: "ArrowUp", more: "ArrowDown" },
  });
  mount({
    name: "activity-share",
    shareAt: ({ clientX }, room) => (room.right - clientX) / room.width,
    presentShare: (room) => byId("activity").offsetWidth / room.width,
    keys: { less: "ArrowRight", more: "ArrowLeft" },
  });
}

function mount({ name, shareAt, presentShare, keys }: Splitter): void {
  const handle = byId(name);
  const room = byId("room");
  const bounds = () => room.getBoundingClientRect();

  function choose(wanted: number | undefined): void {
    const share = wanted === undefined ? "" : String(clamp(wanted, SHARES.min, SHARES.max));
    room.style.setProperty(`--${name}`, share);
    remember(name, share);
  }

  function announce(): void {
    handle.ariaValueNow = String(Math.round(100 * presentShare(bounds())));
  }

  handle.addEventListener("pointerdown", ({ pointerId }) => handle.setPointerCapture(pointerId));
  // Dragging must neither select text nor take the focus.
  handle.addEventListener("mousedown", (event) => event.preventDefault());
  handle.addEventListener("pointermove", (pointer) => {
    if (handle.hasPointerCapture(pointer.pointerId)) choose(shareAt(pointer, bounds()));
  });
  handle.addEventListener("dblclick", () => choose(undefined));
  handle.addEventListener("focus", announce);
  handle.addEventListener("keydown", ({ key }) => {
    if (key !== keys.less && key !== keys.more) return;
    choose(presentShare(bounds()) + (key === keys.more ? STEP : -STEP));
    announce();
  });
  choose(Number(recall(name)) || undefined);
}
