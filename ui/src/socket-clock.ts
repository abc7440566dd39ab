const KEPT_READINGS = 10;

/** The hub's clock for one socket. Keys carry its time, so that the hub can drop those that come late. */
export class SocketClock {
  #offsets: number[] = [];

  take(reading: number): void {
    this.#offsets = [...this.#offsets, reading - performance.now()].slice(-KEPT_READINGS);
  }

  /** A reading can only arrive late, so the one that puts the clock furthest ahead is the best. */
  now(): number {
    return Math.max(0, Math.round(performance.now() + Math.max(...this.#offsets)));
  }
}
