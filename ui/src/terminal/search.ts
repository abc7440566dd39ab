import { SearchAddon, type ISearchOptions } from "@xterm/addon-search";
import type { Terminal } from "@xterm/xterm";
import { byId, setText } from "../dom.ts";

const OPTIONS: ISearchOptions = {
  decorations: {
    matchBorder: "#c9962b",
    matchOverviewRuler: "#c9962b",
    activeMatchBackground: "#e8b54a",
    activeMatchColorOverviewRuler: "#e8b54a",
  },
};

/** The bar that searches the screen and the scrollback. */
export class Search {
  readonly #addon = new SearchAddon();
  readonly #bar = byId("search");
  readonly #input = byId("search-text", HTMLInputElement);

  constructor(terminal: Terminal, focusDevice: () => void) {
    terminal.loadAddon(this.#addon);
    this.#addon.onDidChangeResults(({ resultIndex, resultCount }) => {
      const position = resultIndex < 0 ? `${resultCount}+` : `${resultIndex + 1} of ${resultCount}`;
      setText(byId("search-count"), resultCount === 0 ? "No match" : position);
    });

    // What one looks for on a console is usually recent, so the search runs upwards.
    const older = () => this.#addon.findPrevious(this.#input.value, OPTIONS);
    const newer = () => this.#addon.findNext(this.#input.value, OPTIONS);
    this.#input.addEventListener("input", () => {
      terminal.clearSelection();
      older();
      if (this.#input.value === "") setText(byId("search-count"), "");
    });
    this.#input.addEventListener("keydown", ({ key, shiftKey, isComposing }) => {
      if (key === "Enter" && !isComposing) (shiftKey ? newer : older)();
    });
    byId("search-older").addEventListener("click", older);
    byId("search-newer").addEventListener("click", newer);
    byId("search-close").addEventListener("click", () => {
      this.close();
      focusDevice();
    });
    byId("find").addEventListener("click", () => this.open());
  }

  open(): void {
    this.#bar.hidden = false;
    this.#input.focus();
    this.#input.select();
  }

  close(): void {
    this.#bar.hidden = true;
    this.#addon.clearDecorations();
    setText(byId("search-count"), "");
  }
}
