import { clamp } from "./clamp.ts";

interface Store<Entry> {
  /** The latest first. */
  entries: () => Entry[];
  present: () => Entry;
  show: (entry: Entry) => void;
}

/** Lets ↑ and ↓ in a field bring back what was sent earlier, and then what was being typed. */
export class History<Entry> {
  /** The place among the entries, where -1 is the draft. */
  #place = -1;
  #draft: Entry;

  constructor(field: HTMLInputElement, store: Store<Entry>) {
    this.#draft = store.present();
    field.addEventListener("input", () => (this.#place = -1));
    field.addEventListener("keydown", (event) => {
      if ((event.key !== "ArrowUp" && event.key !== "ArrowDown") || event.isComposing) return;
      event.preventDefault();
      if (this.#place < 0) this.#draft = store.present();
      const entries = store.entries();
      this.#place = clamp(this.#place + (event.key === "ArrowUp" ? 1 : -1), -1, entries.length - 1);
      store.show(entries[this.#place] ?? this.#draft);
    });
  }

  /** Says which entry the field holds now. */
  moveTo(place: number, draft: Entry): void {
    this.#place = place;
    this.#draft = draft;
  }
}

/** The entries with this one in front, and no other like it. */
export function withLatest<Entry>(entries: Entry[], latest: Entry, most: number): Entry[] {
  const others = entries.filter((other) => JSON.stringify(other) !== JSON.stringify(latest));
  return [latest, ...others].slice(0, most);
}
