// A device or an agent could otherwise make text look like other text.

import { element } from "./dom.ts";

/** Control characters other than the line feed, and those that reorder text. */
const CONTROLS = /([^\P{Cc}\n]|[\p{Bidi_Control}\p{Zl}\p{Zp}])/gu;
/** Those too that show nothing, or pass for a space. */
const UNSEEN = /([^\P{Cc}\n]|[^\P{Z} ]|[\p{Cf}\p{Default_Ignorable_Code_Point}])/gu;

function nameOf(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  if (code < 0x20) return `^${String.fromCodePoint(code + 0x40)}`;
  return `U+${code.toString(16).toUpperCase().padStart(4, "0")}`;
}

export function visible(text: string): string {
  return text.replaceAll(CONTROLS, (character) => `‹${nameOf(character)}›`);
}

/** For text whose tabs make columns. */
export function visibleColumns(text: string): string {
  return text.split("\t").map(visible).join("\t");
}

/** For text that a person vouches for. Each unseen character gets a mark that no text can imitate. */
export function exactly(text: string): DocumentFragment {
  const fragment = new DocumentFragment();
  for (const [index, part] of text.split(UNSEEN).entries()) {
    fragment.append(index % 2 === 0 ? part : element("mark", "", nameOf(part)));
  }
  return fragment;
}
