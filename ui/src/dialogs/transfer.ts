import { byId, setText } from "../dom.ts";
import { baseName, formatBytes } from "../format.ts";
import { OFFLINE, type Result } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { saveFile } from "../save.ts";
import { succeeded, toast } from "../toast.ts";
import { visible } from "../visible-text.ts";
import { FormDialog } from "./form.ts";

/** A folder comes as an archive, and anything else is an error. */
const FILE_ENDINGS = new Map([
  ["application/octet-stream", ""],
  ["application/x-tar", ".tar"],
]);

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

  /** Since the dialog was opened. Otherwise the path is our own suggestion, or that of the last upload. */
  let isTyped = false;
  byId("upload").addEventListener("click", () => (isTyped = false));
  remote.addEventListener("input", () => (isTyped = true));
  picker.addEventListener("change", () => {
    const [file, ...others] = picked();
    // Keeps the folder of the last upload, and leaves a folder or a memory address alone.
    if (file && !isTyped && !remote.value.startsWith("0x") && !remote.value.endsWith("/"))
      remote.value = (remote.value || "/tmp/").replace(/[^/]*$/, () => (others.length > 0 ? "" : file.name));
    checkTarget();
  });
  remote.addEventListener("input", checkTarget);

  mount("upload", async (query) => {
    const files = picked();
    try {
      for (const [index, file] of files.entries()) {
        const place = files.length > 1 ? `${index + 1} of ${files.length}` : "";
        setText(byId("status-batch"), place && visible(`${place}: ${file.name}`));
        if (!(await upload(query, file, place))) return;
      }
    } finally {
      setText(byId("status-batch"), "");
    }
  });
  mount("download", download);
}

function post(route: "put" | "get", query: URLSearchParams, body: Blob | null): Promise<Response> {
  return fetch(`/api/${route}?${query}`, { method: "POST", headers: { "Uartist-Person": "1" }, body });
}

/** `place` is such as "2 of 3", or empty for a single file. */
async function upload(query: URLSearchParams, file: File, place: string): Promise<boolean> {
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
  const name = place ? `${file.name} (${place})` : file.name;
  if (result.status === "error" && place) result.message = `The upload stopped at ${name}. ${result.message}`;
  result.attempt = `put ${query.get("port")}`;
  if (!succeeded(result)) return false;
  announce(`Uploaded ${name}`, result.bytes, result.verified);
  return true;
}

async function download(query: URLSearchParams): Promise<void> {
  const response = await post("get", query, null);
  const ending = FILE_ENDINGS.get(response.headers.get("Content-Type") ?? "");
  const result: Result<object> = ending === undefined ? await response.json() : { status: "ok" };
  if (!succeeded({ ...result, attempt: `get ${query.get("port")}` })) return;
  const content = await response.blob();
  const name = baseName(query.get("remote") ?? "download") + ending;
  saveFile(name, content);
  announce(`Downloaded ${name}`, content.size, response.headers.get("Uartist-Verified") === "true");
}

function announce(what: string, bytes: number, verified: boolean): void {
  toast(`${what}: ${formatBytes(bytes)}, ${verified ? "verified" : "not verified"}.`);
}
