import { element } from "./dom.ts";

/** Hands the content to the browser as a download. */
export function saveFile(name: string, content: Blob): void {
  const link = element("a", "");
  link.href = URL.createObjectURL(content);
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}
