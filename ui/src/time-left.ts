import type { Transfer } from "./protocol.ts";

/** Less than this says little about the pace. */
const LEAST_MEASURED_MS = 1000;

/** Estimates the rest of a transfer from its pace since this page first saw it move. */
export class TimeLeft {
  #first: { transfer: string; bytes: number; at: number } | undefined;

  /** Takes each status of the port that is shown. Returns words such as "40 s left", once there is an estimate. */
  estimate(portId: number, progress: Transfer | undefined): string | undefined {
    if (!progress?.total || progress.bytes === 0) {
      this.#first = undefined;
      return undefined;
    }
    const { bytes, total, remote } = progress;
    const transfer = `${portId} ${total} ${remote}`;
    const now = performance.now();
    if (this.#first?.transfer !== transfer || bytes < this.#first.bytes)
      this.#first = { transfer, bytes, at: now };
    const elapsedMs = now - this.#first.at;
    const moved = bytes - this.#first.bytes;
    if (elapsedMs < LEAST_MEASURED_MS || moved === 0) return undefined;
    const seconds = Math.ceil(((total - bytes) * elapsedMs) / moved / 1000);
    return seconds < 100 ? `${seconds} s left` : `${Math.round(seconds / 60)} min left`;
  }
}
