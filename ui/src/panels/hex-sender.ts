import { byId } from "../dom.ts";
import { History, withLatest } from "../history.ts";
import type { Args, Hub } from "../hub.ts";
import type { Ports } from "../ports.ts";
import { recallFields, rememberFields } from "../preferences.ts";
import { succeeded, tellFailure } from "../toast.ts";

const MOST_REMEMBERED = 50;

type Checksum = NonNullable<Args<"write">["checksum"]>;

const CHECKSUM_NAMES: Record<Checksum, string> = {
  "crc16-modbus": "CRC-16 Modbus",
  "crc16-xmodem": "CRC-16 XMODEM",
  "crc16-ccitt-false": "CRC-16 CCITT",
  crc8: "CRC-8",
  crc32: "CRC-32",
  xor: "XOR",
  sum: "Sum",
  nmea: "NMEA",
};

interface Sent {
  hex: string;
  checksum: Checksum | "";
  framing: NonNullable<Args<"write">["framing"]> | "";
}

/** The latest first. */
function sentFrames(): Sent[] {
  const { frames } = recallFields<{ frames: Partial<Sent>[] }>("hex-history", { frames: [] });
  return frames.map(({ hex = "", checksum = "", framing = "" }) => ({ hex, checksum, framing }));
}

function argumentsOf({ hex, checksum, framing }: Sent): Omit<Args<"write">, "port"> {
  // Nobody spells an NMEA sentence in hex, and no hex begins as one does.
  const isSentence = checksum === "nmea" && /^[$!]/.test(hex);
  return {
    ...(isSentence ? { ascii: hex } : { hex }),
    ...(checksum && { checksum }),
    ...(framing && { framing }),
  };
}

/** The box that sends hex. The arrow keys bring back earlier frames, each with its checksum and framing. */
export function mountHexSender(hub: Hub, ports: Ports): void {
  const bytes = byId("hex-bytes", HTMLInputElement);
  const checksums = byId("hex-checksum", HTMLSelectElement);
  checksums.append(...Object.entries(CHECKSUM_NAMES).map(([value, name]) => new Option(name, value)));
  const framings = byId("hex-framing", HTMLSelectElement);
  const present = (): Sent => ({
    hex: bytes.value,
    checksum: checksums.value as Sent["checksum"],
    framing: framings.value as Sent["framing"],
  });

  const history = new History(bytes, {
    entries: sentFrames,
    present,
    show: ({ hex, checksum, framing }) => {
      bytes.value = hex;
      checksums.value = checksum;
      framings.value = framing;
    },
  });

  byId("hex-form").addEventListener("submit", async (event) => {
    event.preventDefault();
    // The text stays, selected: Enter sends the frame again, and typing replaces it.
    bytes.focus();
    bytes.select();
    if (!ports.current) {
      tellFailure({ status: "error", code: "not_connected", message: "Not sent: this port is closed." });
      return;
    }
    const sent = present();
    if (!succeeded(await hub.call("write", { port: ports.current.port, ...argumentsOf(sent) }))) return;
    rememberFields("hex-history", { frames: withLatest(sentFrames(), sent, MOST_REMEMBERED) });
    if (bytes.value === sent.hex) history.moveTo(0, { ...sent, hex: "" });
  });

  for (const choice of [checksums, framings]) choice.addEventListener("change", () => bytes.focus());
}
