import type { IMarker, Terminal } from "@xterm/xterm";

/** The hub tells with this the time of the cursor's line, and of those after it until it tells another. */
const TIME_COMMAND = 7700;
const ANCHOR_RENEWAL_ROWS = 2000;
const LONGEST_LINE_ROWS = 100;

/**
 * When each of the terminal's lines came, by the hub's clock.
 *
 * Rows change their number once the scrollback is full. A marker for each would follow that, at a cost that a
 * flood multiplies, so one marker in the scrollback counts the rows that have gone.
 */
export class LineTimes {
  readonly #terminal: Terminal;
  /** By the row's number since the last repaint, counting those that have gone. */
  readonly #times = new Map<number, number>();
  #anchor: { marker: IMarker; number: number } | undefined;
  #isRepainting = false;

  constructor(terminal: Terminal) {
    this.#terminal = terminal;
    let time: number | undefined;
    terminal.parser.registerOscHandler(TIME_COMMAND, (told) => {
      time = Number(told);
      // A repaint has lines of no known time, so there each is told.
      if (this.#isRepainting) this.#stamp(0, time);
      return true;
    });
    terminal.onLineFeed(() => {
      if (!this.#isRepainting && time !== undefined) this.#stamp(-1, time);
    });
  }

  beginRepaint(): void {
    this.#forget();
    this.#isRepainting = true;
  }

  endRepaint(): void {
    this.#isRepainting = false;
  }

  /** In milliseconds since 1970, for a row of the buffer. The cursor's line has not ended. */
  of(row: number): number | undefined {
    const { type, baseY, cursorY } = this.#terminal.buffer.active;
    if (type !== "normal" || row >= baseY + cursorY || this.#anchor?.marker.isDisposed) return undefined;
    return this.#times.get(row + this.#rowsGone);
  }

  /** Of the line that has this row. Its time stands at its last row. */
  ofLineWith(row: number): number | undefined {
    let last = row;
    while (this.#terminal.buffer.active.getLine(last + 1)?.isWrapped) last++;
    return this.of(last);
  }

  ofLineBefore(row: number): number | undefined {
    for (let above = row - 1; above >= row - LONGEST_LINE_ROWS; above--) {
      const time = this.of(above);
      if (time !== undefined) return time;
    }
    return undefined;
  }

  get #rowsGone(): number {
    return this.#anchor ? this.#anchor.number - this.#anchor.marker.line : 0;
  }

  #stamp(fromCursor: number, time: number): void {
    const { type, baseY, cursorY } = this.#terminal.buffer.active;
    if (type !== "normal") return;
    if (this.#anchor?.marker.isDisposed) this.#forget();
    const gone = this.#rowsGone;
    this.#times.set(gone + baseY + cursorY + fromCursor, time);
    if (baseY - (this.#anchor?.marker.line ?? 0) < ANCHOR_RENEWAL_ROWS) return;
    this.#anchor?.marker.dispose();
    this.#anchor = { marker: this.#terminal.registerMarker(-cursorY - 1), number: gone + baseY - 1 };
    for (const number of this.#times.keys()) if (number < gone) this.#times.delete(number);
  }

  #forget(): void {
    this.#anchor?.marker.dispose();
    this.#anchor = undefined;
    this.#times.clear();
  }
}
