// What the page and the hub say to each other on the WebSocket at /ws. The hub's half is
// src/http/viewer/. Both ship in one binary, so this is not a public interface.
//
// A binary message is UTF-8 for the terminal, and may end inside a character. The hub has already
// removed queries, titles, links and clipboard sequences from it.

export type State =
  | "prompt"
  | "running"
  | "login"
  | "password"
  | "question"
  | "continuation"
  | "fullscreen"
  | "unknown"
  | "unplugged"
  | "released";

export interface Transfer {
  direction: "put" | "get";
  remote: string;
  bytes: number;
  total?: number;
}

/** The result of `serial_status`. Fields with nothing to say are absent. */
export interface PortStatus {
  port: string;
  baudrate: number;
  /** Such as "8N1" or "7E1 rtscts". */
  settings: string;
  state: State;
  /** The device profile. Absent when only the byte tools have the port: no terminal, no log. */
  device?: string;
  rx_bytes: number;
  tx_bytes: number;
  viewers: number;
  /** Names of the agents and programs attached. */
  open_by?: string[];
  /** Who has the turn and for what, such as "claude-code: make flash". */
  busy?: string;
  /** Armed waits, such as "claude-code: Hit any key". */
  waiting?: string[];
  /** A person has a half-typed line. */
  typing?: boolean;
  taken_over?: boolean;
  transfer?: Transfer;
  log_file?: string;
  /** A likely wrong baud rate, or a log that can't be written. */
  warning?: string;
}

export interface PortView extends PortStatus {
  /** Changes whenever the log has grown. */
  log_version: number;
}

export interface Activity {
  id: number;
  /** Local time of its start, spelled as in the log: "2027-01-04 09:15:07". */
  time: string;
  kind: "command" | "wait" | "transfer" | "control" | "crash" | "fault" | "reboot" | "unplug" | "replug";
  author?: string;
  text: string;
  /** Absent while a command, wait, transfer or control is under way. */
  duration_ms?: number;
  exit_code?: number;
  /** The error's code, when it failed. */
  error?: string;
}

/** One read from, or write to, the device. */
export interface Chunk {
  /** Epoch seconds. */
  ts: number;
  direction: "rx" | "tx";
  /** Upper case, no separators. Secrets show as 2A. */
  hex: string;
}

export type FromHub =
  /** `devices` are the named devices of config.toml; `profiles` are the values for `device`. */
  | { type: "hello"; version: string; read_only: boolean; devices: string[]; profiles: string[] }
  | { type: "ports"; ports: PortView[] }
  /** Reset and resize the terminal; binary messages follow. `skipped` bytes were never shown. */
  | { type: "repaint"; port: string; cols: number; rows: number; skipped: number }
  /** New and changed entries, by id. All that the hub keeps follow each `watch`. */
  | { type: "activity"; port: string; entries: Activity[] }
  /** Only while watching with `hex`; recent ones follow each `watch`. `skipped` counts chunks. */
  | { type: "chunks"; port: string; chunks: Chunk[]; skipped: number }
  | { type: "result"; id: number; result: Result<unknown> }
  /** Keys or a paste that did not reach the device; nor did what was queued behind them. */
  | { type: "refused"; message: string };

export type ToHub =
  /** Follow one port, from a repaint. */
  | { type: "watch"; port: string; hex: boolean }
  /** One for each binary, `activity` or `chunks` message, once it is drawn. The hub keeps 8 in flight. */
  | { type: "ack" }
  | { type: "keys"; port: string; text: string }
  /** Sent at a pace that small devices can take. At most 64 KiB; Ctrl+C in `keys` ends it. */
  | { type: "paste"; port: string; text: string }
  | { type: "call"; id: number; op: keyof Calls; args: object };

export type Result<T> = ({ status: "ok" } & T) | { status: "error"; code: string; message: string };

export interface FoundPort {
  port: string;
  description: string;
  vid?: string;
  pid?: string;
  serial_number?: string;
  open_by?: string[];
}

export interface ConnectArgs {
  port: string;
  baudrate?: number;
  bytesize?: number;
  parity?: "N" | "E" | "O" | "M" | "S";
  stopbits?: number;
  flow_control?: "none" | "rtscts" | "xonxoff";
  login_user?: string;
  login_pass?: string;
  device?: string;
  encoding?: string;
}

export interface Connected {
  port: string;
  web_url: string;
}

export type ControlArgs = { port: string } & (
  | { action: "reset"; line?: "dtr" | "rts" }
  | { action: "break" | "release" | "resume" }
  /** With neither level, only reads. */
  | { action: "lines"; dtr?: boolean; rts?: boolean }
  | { action: "baud"; baudrate: number }
);

export type Lines = Partial<Record<"dtr" | "rts" | "cts" | "dsr" | "ri" | "cd", boolean>>;

export interface LogEntry {
  /** Where the line starts; opaque, unique, and usable as `before`. */
  at: string;
  time: string;
  /** An event's text comes without its ">>> ". */
  text: string;
  event: boolean;
}

export interface LogPageArgs {
  port: string;
  /** At most 1000. The last ones that match, in file order. */
  lines: number;
  /** The first ones that match instead; `newer` then follows the last one returned. */
  first?: boolean;
  /** Only lines before this place. */
  before?: string;
  /** Only lines from this place on. */
  after?: string;
  /** Only lines whose time is no later than this, spelled as in the log. */
  until?: string;
  /** Text in any letter case, or a regular expression with `regex`. */
  filter?: string;
  regex?: boolean;
}

export interface LogPage {
  entries: LogEntry[];
  /** The `before` for more. Absent when the search reached the log's start, or `after`. */
  older?: string;
  /** The `after` for lines that come later. */
  newer: string;
}

/** A read-only viewer may call only `log_page`. */
export interface Calls {
  serial_list_ports: [Record<string, never>, { ports: FoundPort[] }];
  /** Its result comes after the `ports` that lists the port, unless another page has that. */
  serial_connect: [ConnectArgs, Connected];
  /** `open_by` names those who keep the port open. */
  serial_disconnect: [{ port: string }, { open_by?: string[] }];
  serial_control: [ControlArgs, Lines];
  write: [{ port: string; hex: string }, { bytes_written: number }];
  take_over: [{ port: string; taken: boolean }, object];
  /** Cancels the command, script or transfer that has the turn, and the armed waits. */
  stop: [{ port: string }, object];
  /** Runs `stty` at an idle shell; a repaint follows. */
  fit: [{ port: string; cols: number; rows: number }, object];
  log_page: [LogPageArgs, LogPage];
}

// Files travel over HTTP, with the header "Uartist-Person: 1" so that a takeover lets them pass:
//   POST /api/put?port=&remote=&protocol=   the file as the body; answers Result<{ bytes, verified }>
//   POST /api/get?port=&remote=&protocol=   answers the file (application/octet-stream, with the
//                                           header Uartist-Verified) or a JSON error result.
//                                           From U-Boot, `remote` is an address and `size=` is needed.
//   GET  /api/log/file?port=                today's log, as an attachment
// `protocol` is auto, shell, xmodem or ymodem. Progress shows in PortStatus.transfer.
//
// The page at /view is the read-only one: it opens /ws?view=1.
