import { byId } from "../dom.ts";
import { baseName, formatBytes } from "../format.ts";
import { OFFLINE, type Result } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { saveFile } from "../save.ts";
import { succeeded, toast } from "../toast.ts";
import { FormDialog } from "./form.ts";

/** Both dialogs close as the transfer starts: the status bar shows its progress, and Stop ends it. */
export function mountTransferDialogs(ports: Ports): void {
  // A transfer ends with its page, and leaves half a file.
  let underWay = 0;
  addEventListener("beforeunload", (event) => {
    if (underWay > 0) event.preventDefault();
  });

  function mount(name: string, transfer: (query: URLSearchParams) => Promise<void>): void {
    const form = new FormDialog(name);
    let port = "";
    byId(name).addEventListener("click", () => {
      port = ports.current?.port ?? "";
      form.open();
    });
    form.onSubmit(() => {
      const query = new URLSearchParams({ port });
      for (const field of ["remote", "protocol", "size"]) {
        const value = form.text(field);
        // A size next to a memory address is often typed in hex.
        if (value) query.set(field, field === "size" ? String(Number(value)) : value);
      }
      form.dialog.close();
      underWay++;
      transfer(query)
        .catch(() => succeeded(OFFLINE))
        .finally(() => underWay--);
    });
  }

  const picker = byId("upload-file", HTMLInputElement);
  const remote = byId("upload-remote", HTMLInputElement);
  const picked = () => [...(picker.files ?? [])];

  function checkTarget(): void {
    const wouldOverwrite = picked().length > 1 && !remote.value.endsWith("/");
    remote.setCustomValidity(wouldOverwrite ? "Several files need a folder. End its path with a slash." : "");
  }

  picker.addEventListener("change", () => {
    const [file, ...others] = picked();
    // Keeps the folder of the last upload, and leaves a folder or a memory address alone.
    if (file && !remote.value.startsWith("0x") && !remote.value.endsWith("/"))
      remote.value = (remote.value || "/tmp/").replace(/[^/]*$/, () => (others.length > 0 ? "" : file.name));
    checkTarget();
  });
  remote.addEventListener("input", checkTarget);

  mount("upload", async (query) => {
    for (const file of picked()) if (!(await upload(query, file))) return;
  });
  mount("download", download);
}

function post(route: "put" | "get", query: URLSearchParams, body: Blob | null): Promise<Response> {
  return fetch(`/api/${route}?${query}`, { method: "POST", headers: { "Uartist-Person": "1" }, body });
}

async function upload(query: URLSearchParams, file: File): Promise<boolean> {
  // Read first: a file that was rebuilt since it was picked fails here, not as a network error.
  const content = await file.arrayBuffer().catch(() => undefined);
  if (!content) {
    toast(`${file.name} cannot be read, or has changed. Choose it again.`, "bad");
    return false;
  }
  query.set("name", file.name);
  query.set("modified", String(Math.max(0, Math.floor(file.lastModified / 1000))));
  const response = await post("put", query, new Blob([content]));
  const result: Result<{ bytes: number; verified: boolean }> = await response.json();
  if (!succeeded(result)) return false;
  announce(`Uploaded ${file.name}`, result.bytes, result.verified);
  return true;
}

async function download(query: URLSearchParams): Promise<void> {
  const response = await post("get", query, null);
  if (response.headers.get("Content-Type") !== "application/octet-stream") {
    succeeded(await response.json());
    return;
  }
  const content = await response.blob();
  const name = baseName(query.get("remote") ?? "download");
  saveFile(name, content);
  announce(`Downloaded ${name}`, content.size, response.headers.get("Uartist-Verified") === "true");
}

function announce(what: string, bytes: number, verified: boolean): void {
  toast(`${what}: ${formatBytes(bytes)}, ${verified ? "verified" : "not verified"}.`);
}
