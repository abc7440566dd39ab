import { clamp } from "../clamp.ts";
import { byId } from "../dom.ts";
import type { Args, Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { recallFields, rememberFields } from "../preferences.ts";
import { succeeded, toast } from "../toast.ts";

const MOST_REMEMBERED = 50;

type Checksum = NonNullable<Args<"write">["checksum"]>;

const CHECKSUM_NAMES: Partial<Record<Checksum, string>> = {
  "crc16-modbus": "CRC-16 Modbus",
  "crc16-xmodem": "CRC-16 XMODEM",
  "crc16-ccitt-false": "CRC-16 CCITT",
  crc8: "CRC-8",
  crc32: "CRC-32",
  xor: "XOR",
  sum: "Sum",
};

interface Sent {
  hex: string;
  checksum: Checksum | "";
}

/** The latest first. */
function history(): Sent[] {
  return recallFields<{ frames: Sent[] }>("hex-history", { frames: [] }).frames;
}

/** The box that sends hex. The arrow keys bring back earlier frames, each with its checksum. */
export function mountHexSender(hub: Hub, ports: Ports): void {
  const bytes = byId("hex-bytes", HTMLInputElement);
  const checksums = byId("hex-checksum", HTMLSelectElement);
  checksums.append(...Object.entries(CHECKSUM_NAMES).map(([value, name]) => new Option(name, value)));
  const present = (): Sent => ({ hex: bytes.value, checksum: checksums.value as Sent["checksum"] });

  /** The place in the history, where -1 is what was being typed. */
  let place = -1;
  let draft = present();

  byId("hex-form").addEventListener("submit", async (event) => {
    event.preventDefault();
    // The text stays, selected: Enter sends the frame again, and typing replaces it.
    bytes.focus();
    bytes.select();
    if (!ports.current) {
      toast("Not sent: this port is closed.", "bad");
      return;
    }
    const { hex, checksum } = present();
    if (!succeeded(await hub.call("write", { port: ports.current.port, hex, ...(checksum && { checksum }) })))
      return;
    const others = history().filter((sent) => sent.hex !== hex || sent.checksum !== checksum);
    rememberFields("hex-history", { frames: [{ hex, checksum }, ...others].slice(0, MOST_REMEMBERED) });
    if (bytes.value !== hex) return;
    place = 0;
    draft = { hex: "", checksum };
  });

  bytes.addEventListener("input", () => (place = -1));
  bytes.addEventListener("keydown", (event) => {
    if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
    event.preventDefault();
    if (place < 0) draft = present();
    const frames = history();
    place = clamp(place + (event.key === "ArrowUp" ? 1 : -1), -1, frames.length - 1);
    const { hex, checksum } = frames[place] ?? draft;
    bytes.value = hex;
    checksums.value = checksum;
  });
  checksums.addEventListener("change", () => bytes.focus());
}
