// Generated from src/http/viewer/protocol.rs and the operations that it lists. Do not edit; run
//   UARTIST_GENERATE=1 cargo test --lib typescript

export type ToPage =
  /** The socket's clock begins with this, and counts milliseconds. */
  | {
      type: "hello";
      version: string;
      read_only: boolean;
      devices: Array<NamedDevice>;
      profiles: Array<string>;
    }
  | {
      type: "pong";
      clock: number;
    }
  | {
      type: "ports";
      ports: Array<PortView>;
      /** Those of every port, whichever page shows it. */
      requests: Array<Request>;
    }
  /** All that a port has, the oldest first, whenever they change. */
  | {
      type: "alarms";
      port: string;
      port_id: number;
      alarms: Array<Alarm>;
    }
  /** Resets and resizes the terminal. The next `length` binary bytes redraw it; `skipped` bytes were never shown. */
  | {
      type: "repaint";
      port: string;
      cols: number;
      rows: number;
      length: number;
      skipped: number;
    }
  /** New and changed entries. All that the hub keeps follow each `watch`. */
  | {
      type: "activity";
      port: string;
      entries: Array<Activity>;
    }
  /** `skipped` counts chunks. `next` is the `from` that leaves out these and all before them. */
  | {
      type: "chunks";
      port: string;
      chunks: Array<Chunk>;
      skipped: number;
      next: number;
    }
  /** That of a call which opens a port, or sets its terminal, comes after the `ports` that shows this. */
  | {
      type: "result";
      id: number;
      result: unknown;
    }
  /** Keys or a paste did not reach the device; nor did what was typed behind them. */
  | {
      type: "refused";
      /** Absent if the message could not be read. */
      port?: string;
      code: Code;
      message: string;
    };

/** A device of `config.toml`, without its password. */
export type NamedDevice = {
  name: string;
  baudrate: number;
  bytesize: number;
  parity: Parity;
  stopbits: number;
  flow_control: FlowControl;
  login_user?: string;
  device?: string;
  encoding?: string;
};

export type Parity = "N" | "E" | "O" | "M" | "S";

export type FlowControl = "none" | "rtscts" | "xonxoff";

/** Where other programs reach the port. */
export type PortView = {
  port: string;
  baudrate: number;
  /** Such as "8N1" or "7E1 rtscts". */
  settings: string;
  state: State;
  /** The device profile, if the port is a console. Under `auto`, the family that was identified. */
  device?: string;
  rx_bytes: number;
  tx_bytes: number;
  viewers: number;
  open_by?: Array<string>;
  shared_url?: string;
  shared_path?: string;
  /** The programs that have the shared port open. */
  guests?: Array<string>;
  /** Who has the turn, and for what. */
  busy?: string;
  waiting?: Array<string>;
  /** A person has a half-typed line. */
  typing?: boolean;
  taken_over?: boolean;
  confirm?: Confirm;
  read_only?: boolean;
  awaiting_approval?: Array<Asker>;
  transfer?: Transfer;
  log_file?: string;
  warning?: string;
  /** Another for each opening of the port. */
  id: number;
  /** Changes whenever the log has grown. */
  log_version: number;
  /** The terminal can't be stretched to fewer. */
  least_rows: number;
  /** A shell may be drawing for another size than the terminal has. */
  size_may_differ: boolean;
  /** Stop would interrupt a command, though no call may be waiting for it. */
  has_command: boolean;
  /** Absent unless the port is a console. */
  console?: ConsoleView;
  jobs: Array<JobView>;
};

/** What the device is waiting for. */
export type State = "prompt" | "running" | "login" | "password" | "question" | "continuation" | "fullscreen" | "unknown" | "unplugged" | "released";

/** Which of an agent's writes wait for a person. The later ones are the stricter. */
export type Confirm = "none" | "risky" | "all";

/** A request as the status lists it. Its [`Intent`] may be long. */
export type Asker = {
  id: number;
  by: string;
};

export type Transfer = {
  direction: Direction;
  remote: string;
  bytes: number;
  total?: number;
};

export type Direction = "put" | "get";

export type ConsoleView = {
  /** The profile that was asked for, which may be `auto`. */
  profile: string;
  encoding: string;
  /** The device does not show what is typed. */
  lacks_echo: boolean;
  asks_password: boolean;
  /** The device asks a question, whose answer may be a PIN. */
  may_ask_secret: boolean;
  /** A read-only page gets no saved commands. */
  terminal: TerminalSettings;
};

export type TerminalSettings = {
  enter: SentEnding;
  received: ReceivedEnding;
  backspace: Backspace;
  /** Shows what is sent, for a device that does not. */
  local_echo: boolean;
  /** The page edits each line, and sends it at Enter. Absent until a person has chosen. */
  line_mode?: boolean;
  /** Lines that a click sends. */
  commands: Array<string>;
};

/** What Enter sends. */
export type SentEnding = "usual" | "cr" | "lf" | "crlf" | "none";

/** What ends a line that the device prints. `cr` does not keep LF from doing so. */
export type ReceivedEnding = "usual" | "cr" | "lf";

export type Backspace = "del" | "bs";

export type JobView = {
  label: string;
  seconds: number;
  total_seconds?: number;
};

/** What an agent waits to have allowed. */
export type Request = {
  port: string;
  /** That of the port's opening, within which `id` is unique. */
  port_id: number;
  id: number;
  by: string;
};

export type Alarm = {
  /** From 1 in each opening of the port. One that comes again gets a new number. */
  number: number;
  kind: AlarmKind;
  /** When it last came, spelled as in the log. */
  time: string;
  /** How often it has come. */
  count: number;
  cause: string;
  /** The other lines of a crash, one boot of a loop, or the last output of a job's command. */
  report: string;
  backtrace: Array<string>;
  /** Why the backtrace is missing or may be wrong. */
  warning?: string;
  /** The place of the line that was logged next. */
  log_place?: string;
};

export type AlarmKind = "crash" | "fault" | "boot_loop" | "job_failed" | "not_sent";

export type Activity = {
  id: string;
  /** The local time of its start, spelled as in the log. */
  time: string;
  kind: ActivityKind;
  /** Only a call has one. */
  author?: string;
  text: string;
  /** With `elf`, where a crash or fault happened: the innermost function first. */
  backtrace?: Array<string>;
  /** Why that is missing or may be wrong. */
  warning?: string;
  /** The place of the line that was logged next. */
  log_place?: string;
  /** Absent while a call is under way. */
  ending?: Ending;
};

export type ActivityKind = "command" | "wait" | "transfer" | "control" | "keys" | "write" | "script" | "capture" | "request" | "crash" | "fault" | "reboot" | "unplug" | "replug" | "close";

export type Ending = {
  duration_ms: number;
  exit_code?: number;
  error?: Code;
  state: State;
  /** What it was to do had been done already. */
  was_needless?: boolean;
};

/** Part of the public interface: add, but never rename. */
export type Code = "invalid_argument" | "too_large" | "no_such_port" | "not_a_terminal" | "permission_denied" | "busy" | "unsupported" | "not_connected" | "settings_differ" | "login_failed" | "timeout" | "cancelled" | "unplugged" | "released" | "taken_over" | "echo_mismatch" | "incomplete" | "mismatch" | "crashed" | "boot_loop" | "command_failed" | "declined" | "needs_approval" | "transfer_failed" | "config" | "unauthorized" | "forbidden" | "not_found" | "hub" | "io" | "internal";

/** One read from the device, or one write to it. */
export type Chunk = {
  /** Epoch seconds. */
  ts: number;
  direction: ChunkDirection;
  /** Upper case, with no separators. Secrets show as 2A. */
  hex: string;
};

export type ChunkDirection = "rx" | "tx";

export type FromPage =
  /** Follows one port, from a repaint. */
  | {
      type: "watch";
      port: string;
    }
  /** Starts or ends the watched port's `chunks`. They begin in the recent past, but not before `from`. */
  | {
      type: "hex";
      wanted: boolean;
      from?: number;
    }
  /** One for each binary, `activity` or `chunks` message, once it is drawn. */
  | {
      type: "ack";
    }
  /** Asks for a `pong`, which comes a second later. */
  | {
      type: "ping";
    }
  | Input & {
      type: "keys";
    }
  /** Is sent at a pace that small devices can take. Ctrl+C in `keys` ends it. */
  | Input & {
      type: "paste";
    }
  /** `op` and `args` are those of `Calls`. */
  | {
      type: "call";
      id: number;
      op: string;
      args: unknown;
      at?: number;
    };

export type Input = {
  port: string;
  text: string;
  /** When the person acted, by the socket's clock. What arrives long after is dropped. */
  at?: number;
};

export type Calls = {
  serial_list_ports: {
    args: object;
    result: {
      ports: Array<{
        port: string;
        description: string;
        vid?: string;
        pid?: string;
        serial_number?: string;
        open_by?: Array<string>;
      }>;
      warning?: string;
      /** The jobs that have ended since this caller's last result, or while no agent was there. */
      finished?: Array<{
        job: string;
        status: "ok" | "error";
        /** Part of the public interface: add, but never rename. */
        code?: "invalid_argument" | "too_large" | "no_such_port" | "not_a_terminal" | "permission_denied" | "busy" | "unsupported" | "not_connected" | "settings_differ" | "login_failed" | "timeout" | "cancelled" | "unplugged" | "released" | "taken_over" | "echo_mismatch" | "incomplete" | "mismatch" | "crashed" | "boot_loop" | "command_failed" | "declined" | "needs_approval" | "transfer_failed" | "config" | "unauthorized" | "forbidden" | "not_found" | "hub" | "io" | "internal";
        message?: string;
      }>;
    };
  };
  serial_connect: {
    args: {
      /** COM3, /dev/ttyUSB0, demo, a device's name, labgrid://place, or telnet://, socket:// or rfc2217://host:port */
      port: string;
      login_user?: string;
      login_pass?: string;
      /** Run after login */
      init_cmd?: string;
      /** Only if the prompt is not detected */
      prompt_regex?: string;
      /** auto finds it. shell, uboot, zephyr, cisco, at, gcode, scpi, arduino (no prompt)... */
      device?: string;
      /** false: never change a shell's prompt, so no exit codes come by themselves */
      mark?: boolean;
      /** utf-8, gbk, shift_jis... */
      encoding?: string;
      /** The firmware's ELF file: crashes get a backtrace */
      elf?: string;
      /** Keep logging after you have gone */
      keep_open?: boolean;
      /** Log in again after each reboot */
      relogin?: boolean;
      /** Serve the port to other programs */
      share?: boolean;
      /** For a login, while the board boots */
      timeout?: number;
      baudrate?: number;
      bytesize?: number;
      parity?: "N" | "E" | "O" | "M" | "S";
      /** 1, 1.5 or 2 */
      stopbits?: number;
      flow_control?: "none" | "rtscts" | "xonxoff";
      dtr?: boolean;
      rts?: boolean;
      web_port?: number;
    };
    result: {
      port: string;
      web_url: string;
      log_file: string;
      /** What the device is waiting for. */
      state: "prompt" | "running" | "login" | "password" | "question" | "continuation" | "fullscreen" | "unknown" | "unplugged" | "released";
      shared_url?: string;
      shared_path?: string;
      /** What the console showed between this caller's last result and this call. */
      unseen?: string;
      /** Errors and rare lines among those that did not fit. */
      notable?: Array<string>;
      alerts?: Array<{
        kind: "crash" | "reboot" | "fault";
        line: string;
        /** How often it came, if more than once. */
        count?: number;
        /** Why the board has booted, if that is known. */
        cause?: "asked" | "sleep";
        /** The other lines of a crash report. A result has the most telling ones. */
        report?: string;
        /** With `elf`: functions, files and lines, the innermost first. */
        backtrace?: Array<string>;
        /** Where `serial_read` finds the rest. */
        from: number;
      }>;
      warning?: string;
      /** The jobs that have ended since this caller's last result, or while no agent was there. */
      finished?: Array<{
        job: string;
        status: "ok" | "error";
        /** Part of the public interface: add, but never rename. */
        code?: "invalid_argument" | "too_large" | "no_such_port" | "not_a_terminal" | "permission_denied" | "busy" | "unsupported" | "not_connected" | "settings_differ" | "login_failed" | "timeout" | "cancelled" | "unplugged" | "released" | "taken_over" | "echo_mismatch" | "incomplete" | "mismatch" | "crashed" | "boot_loop" | "command_failed" | "declined" | "needs_approval" | "transfer_failed" | "config" | "unauthorized" | "forbidden" | "not_found" | "hub" | "io" | "internal";
        message?: string;
      }>;
    };
  };
  open_binary: {
    args: {
      port: string;
      baudrate?: number;
      bytesize?: number;
      parity?: "N" | "E" | "O" | "M" | "S";
      /** 1, 1.5 or 2 */
      stopbits?: number;
      flow_control?: "none" | "rtscts" | "xonxoff";
      dtr?: boolean;
      rts?: boolean;
    };
    result: {
      port: string;
    };
  };
  serial_disconnect: {
    args: {
      port?: string;
    };
    result: {
      port: string;
      /** Those for whom the port stays open. */
      open_by?: Array<string>;
      warning?: string;
      /** The jobs that have ended since this caller's last result, or while no agent was there. */
      finished?: Array<{
        job: string;
        status: "ok" | "error";
        /** Part of the public interface: add, but never rename. */
        code?: "invalid_argument" | "too_large" | "no_such_port" | "not_a_terminal" | "permission_denied" | "busy" | "unsupported" | "not_connected" | "settings_differ" | "login_failed" | "timeout" | "cancelled" | "unplugged" | "released" | "taken_over" | "echo_mismatch" | "incomplete" | "mismatch" | "crashed" | "boot_loop" | "command_failed" | "declined" | "needs_approval" | "transfer_failed" | "config" | "unauthorized" | "forbidden" | "not_found" | "hub" | "io" | "internal";
        message?: string;
      }>;
    };
  };
  serial_control: {
    args: {
      action: "reset" | "bootloader" | "lines" | "break" | "baud" | "release" | "resume" | "flash" | "power_on" | "power_off" | "power_cycle";
      port?: string;
      /** To pulse for reset (dtr by default), or after flash */
      line?: "dtr" | "rts";
      /** For bootloader */
      board?: "esp32" | "arduino";
      ms?: number;
      /** For baud; without it the rate is found by listening */
      baudrate?: number;
      dtr?: boolean;
      rts?: boolean;
      /** Then return the boot log up to this text */
      wait_for?: string;
      timeout?: number;
      regex?: boolean;
      fail_on?: string;
      on_crash?: "continue" | "stop";
      max_output?: number;
    };
    result: {
      dtr?: boolean;
      rts?: boolean;
      cts?: boolean;
      dsr?: boolean;
      ri?: boolean;
      cd?: boolean;
      baudrate?: number;
      warning?: string;
      matched?: boolean;
      output?: string;
      omitted?: number;
      /** What the device is waiting for. */
      state: "prompt" | "running" | "login" | "password" | "question" | "continuation" | "fullscreen" | "unknown" | "unplugged" | "released";
      /** What the console showed between this caller's last result and this call. */
      unseen?: string;
      /** Errors and rare lines among those that did not fit. */
      notable?: Array<string>;
      alerts?: Array<{
        kind: "crash" | "reboot" | "fault";
        line: string;
        /** How often it came, if more than once. */
        count?: number;
        /** Why the board has booted, if that is known. */
        cause?: "asked" | "sleep";
        /** The other lines of a crash report. A result has the most telling ones. */
        report?: string;
        /** With `elf`: functions, files and lines, the innermost first. */
        backtrace?: Array<string>;
        /** Where `serial_read` finds the rest. */
        from: number;
      }>;
      /** The jobs that have ended since this caller's last result, or while no agent was there. */
      finished?: Array<{
        job: string;
        status: "ok" | "error";
        /** Part of the public interface: add, but never rename. */
        code?: "invalid_argument" | "too_large" | "no_such_port" | "not_a_terminal" | "permission_denied" | "busy" | "unsupported" | "not_connected" | "settings_differ" | "login_failed" | "timeout" | "cancelled" | "unplugged" | "released" | "taken_over" | "echo_mismatch" | "incomplete" | "mismatch" | "crashed" | "boot_loop" | "command_failed" | "declined" | "needs_approval" | "transfer_failed" | "config" | "unauthorized" | "forbidden" | "not_found" | "hub" | "io" | "internal";
        message?: string;
      }>;
    };
  };
  write: {
    args: {
      port: string;
      hex?: string;
      ascii?: string;
      /** Appended */
      checksum?: "crc16-modbus" | "crc16-xmodem" | "crc16-ccitt-false" | "crc8" | "crc32" | "xor" | "sum" | "nmea";
      framing?: "cobs" | "slip";
    };
    result: {
      bytes_written: number;
    };
  };
  take_over: {
    args: {
      port: string;
      taken: boolean;
    };
    result: object;
  };
  stop: {
    args: {
      port?: string;
    };
    result: object;
  };
  choose_confirm: {
    args: {
      port: string;
      /** Which of an agent's writes wait for a person. The later ones are the stricter. */
      confirm: "none" | "risky" | "all";
    };
    result: object;
  };
  intent: {
    args: {
      port: string;
      id: number;
    };
    result: {
      /** Such as "run" or "press these keys". */
      action: string;
      /** Exactly what would be sent, but for a password. */
      text: string;
      is_risky: boolean;
      /** The indexes of the risky ones, if the text has several lines. */
      risky_lines: Array<number>;
      /** Then the agent stops waiting. */
      ms_left: number;
    };
  };
  answer: {
    args: {
      port: string;
      id: number;
      allow: boolean;
    };
    result: object;
  };
  fit: {
    args: {
      port: string;
      cols: number;
      rows: number;
    };
    result: object;
  };
  stretch: {
    args: {
      port: string;
      rows: number;
    };
    result: object;
  };
  clear: {
    args: {
      port?: string;
    };
    result: object;
  };
  set_terminal: {
    args: {
      port: string;
      /** What Enter sends. */
      enter?: "usual" | "cr" | "lf" | "crlf" | "none";
      /** What ends a line that the device prints. `cr` does not keep LF from doing so. */
      received?: "usual" | "cr" | "lf";
      backspace?: "del" | "bs";
      local_echo?: boolean;
      line_mode?: boolean;
      commands?: Array<string>;
    };
    result: object;
  };
  log_page: {
    args: {
      port?: string;
      lines: number;
      /** Only lines before this place. */
      before?: string;
      /** Only lines from this place on. */
      after?: string;
      /** Only lines whose time is no later than this, spelled as in the log. */
      until?: string;
      /** Text in any letter case, or a regular expression with `regex`. */
      filter?: string;
      /** The same, for lines to leave out. */
      exclude?: string;
      regex?: boolean;
      /** So many lines around each that `filter` finds. They may be on the neighbouring pages too. */
      context?: number;
      /** The filter does not see a line's time. */
      text_only?: boolean;
      /** The first lines that match, rather than the last ones. */
      first?: boolean;
      /** For a line, if there is none yet. */
      wait?: boolean;
    };
    result: {
      entries: Array<{
        /** The place where the line starts. */
        at: string;
        time: string;
        /** An event's text comes without its mark. */
        text: string;
        event: boolean;
        /** It is shown only as a hit's neighbour. */
        is_context?: boolean;
        /** Where a hit's context begins, the place of the line before. Unless that is shown too, there is a gap. */
        previous?: string;
      }>;
      /** The `before` for more. Absent when the search reached the log's start, or `after`. */
      older?: string;
      /** The `after` for later lines. */
      newer: string;
      /** It stopped before the end of what was asked for. */
      is_full: boolean;
    };
  };
  log_days: {
    args: {
      port?: string;
    };
    result: {
      /** The oldest first. */
      days: Array<{
        /** Such as "2027-01-04". */
        day: string;
        /** The place of its first line. */
        start: string;
      }>;
    };
  };
  plot: {
    args: {
      port: string;
      /** The last result's. Without one, the points begin in the recent past. */
      cursor?: string;
    };
    result: {
      /** Those that have new points. It is one more than a plot holds at most, which tells that some are left out. */
      series: Array<{
        name: string;
        unit: string;
        /** Lines that arrived together have the same time. */
        times: Array<number>;
        values: Array<number>;
      }>;
      /** Times at which lines were lost, or the board or its port was away. No line is drawn across one. */
      gaps: Array<number>;
      /** Where a name had no number, as with `nan`. */
      missing: Array<{
        name: string;
        time: number;
      }>;
      /** Times are epoch seconds, by the hub's clock. */
      now: number;
      cursor: string;
    };
  };
  name_frames: {
    args: {
      /** Whose bytes they are. */
      port: string;
      protocol: "modbus" | "cobs" | "slip" | "nmea";
      /** Each is hex: bytes that came or went together. */
      runs: Array<string>;
      is_sent?: boolean;
    };
    result: {
      /** For each run, one for each frame in it. */
      names: Array<Array<{
        text: string;
        /** The frame is damaged, or reports an error. */
        is_faulty: boolean;
      }>>;
    };
  };
  export: {
    args: {
      port?: string;
    };
    result: {
      /** A TOML file. */
      scenario: string;
    };
  };
};
