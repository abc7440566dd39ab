import { byId, element, setText } from "../dom.ts";
import { visible } from "../visible-text.ts";
import type { Series } from "./series.ts";

/** As many as styles/plot.css has. */
const COLORS = 8;

interface Key {
  button: HTMLElement;
  swatch: HTMLElement;
  value: HTMLElement;
}

/** A button for each series, which shows its colour and a value, and hides it. */
export class Legend {
  readonly #list = byId("plot-keys");
  readonly #keys = new Map<string, Key>();
  readonly #onToggle: (name: string) => void;

  constructor(onToggle: (name: string) => void) {
    this.#onToggle = onToggle;
  }

  show(series: Series, value: number | undefined, isHidden: boolean): void {
    this.#keyOf(series).button.ariaPressed = String(!isHidden);
    setText(this.#keyOf(series).value, value === undefined ? "–" : visible(`${value} ${series.unit}`.trim()));
  }

  colorOf(series: Series): string {
    return getComputedStyle(this.#keyOf(series).swatch).color;
  }

  keepOnly(series: Series[]): void {
    for (const [name, { button }] of this.#keys) {
      if (series.some((one) => one.name === name)) continue;
      button.remove();
      this.#keys.delete(name);
    }
  }

  #keyOf({ name }: Series): Key {
    const known = this.#keys.get(name);
    if (known) return known;
    const swatch = element("i", "swatch");
    swatch.style.color = `var(--series-${this.#keys.size % COLORS})`;
    const value = element("span", "value");
    const button = element("button", "key quiet", swatch, element("span", "name", visible(name)), value);
    button.title = `Hide or show ${visible(name)}`;
    button.addEventListener("click", () => this.#onToggle(name));
    this.#list.append(button);
    const key = { button, swatch, value };
    this.#keys.set(name, key);
    return key;
  }
}
