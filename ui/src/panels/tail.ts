import { isScrolledToEnd, scrollToEnd } from "../dom.ts";

/** Returns what tells how far a list has scrolled since it was last asked. A resize moves it too, but is no scroll. */
export function scrollMeter(list: HTMLElement): () => number {
  let last = { top: 0, width: 0, height: 0 };
  return () => {
    const before = last;
    last = { top: list.scrollTop, width: list.clientWidth, height: list.clientHeight };
    return last.width === before.width && last.height === before.height ? last.top - before.top : 0;
  };
}

/** Keeps a list at its end until the person scrolls away. Returns what to call after it has grown. */
export function stickToEnd(list: HTMLElement): () => void {
  let stuck = true;
  const moved = scrollMeter(list);
  let scheduled = false;

  // Growth alone leaves the end too, so only a move upwards counts as the person's.
  list.addEventListener("scroll", () => {
    if (list.checkVisibility()) stuck = (moved() >= 0 && stuck) || isScrolledToEnd(list);
  });

  function grown(): void {
    if (scheduled) return;
    scheduled = true;
    requestAnimationFrame(() => {
      scheduled = false;
      // A hidden list has no height, and so would seem to be at its end.
      if (!list.checkVisibility()) return;
      stuck ||= isScrolledToEnd(list);
      if (stuck) scrollToEnd(list);
      moved();
      // The browser holds the reader's place as old rows go, which at the end would look like a move.
      list.style.overflowAnchor = stuck ? "none" : "auto";
    });
  }

  new ResizeObserver(grown).observe(list);
  return grown;
}
