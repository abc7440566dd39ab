/** An element of index.html, checked to be of the expected kind. */
export function byId(id: string): HTMLElement;
export function byId<T extends HTMLElement>(id: string, kind: new () => T): T;
export function byId(id: string, kind = HTMLElement): HTMLElement {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`index.html has no ${kind.name} #${id}`);
  return found;
}

/** A new element. Strings become text nodes, so that nothing from a device is read as markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** Leaves equal text alone, which keeps a selection in it and a screen reader quiet. */
export function setText(target: HTMLElement, text: string): void {
  if (target.textContent !== text) target.textContent = text;
}

export function isScrolledToEnd(list: HTMLElement): boolean {
  return list.scrollHeight - list.scrollTop - list.clientHeight < 8;
}

export function scrollToEnd(list: HTMLElement): void {
  list.scrollTop = list.scrollHeight;
}

/** Tells at once which dialog is open now. The `close` event comes a frame late, after the next keys. */
export function onDialogChange(listener: (open: Element | null) => void): void {
  const observer = new MutationObserver(() => listener(document.querySelector("dialog[open]")));
  for (const dialog of document.querySelectorAll("dialog"))
    observer.observe(dialog, { attributeFilter: ["open"] });
}
