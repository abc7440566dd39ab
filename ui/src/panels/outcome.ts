// How an entry of the timeline went, in a colour and a word or two.

import type { Activity, ActivityKind, Code, Ending, State } from "../protocol.ts";

export interface Outcome {
  tone: "live" | "good" | "plain" | "warn" | "bad";
  words: string;
}

const ERROR_WORDS: Partial<Record<Code, string>> = {
  cancelled: "stopped",
  timeout: "timed out",
  declined: "denied",
  needs_approval: "not answered",
  not_connected: "port closed",
  echo_mismatch: "garbled",
  invalid_argument: "refused",
};

const LIVE_WORDS: Partial<Record<ActivityKind, string>> = { wait: "waiting", capture: "listening" };

const REQUEST_WORDS: Partial<Record<Code, string>> = {
  declined: "denied",
  needs_approval: "not answered",
  cancelled: "withdrawn",
};

const UNFINISHED_WORDS: Partial<Record<State, string>> = {
  running: "left running",
  fullscreen: "left running",
  question: "asked a question",
  password: "asked for a password",
  continuation: "unfinished",
};

export function outcomeOf({ kind, author, ending }: Activity): Outcome {
  if (author === undefined) {
    if (kind === "close") return { tone: "plain", words: "" };
    return { tone: kind === "reboot" || kind === "replug" ? "warn" : "bad", words: "" };
  }
  if (!ending) return { tone: "live", words: LIVE_WORDS[kind] ?? "running" };
  if (kind === "request")
    return { tone: "bad", words: REQUEST_WORDS[ending.error ?? "cancelled"] ?? "allowed, not sent" };
  if (ending.was_needless) return { tone: "plain", words: "done already" };
  if (ending.error)
    return { tone: "bad", words: ERROR_WORDS[ending.error] ?? ending.error.replaceAll("_", " ") };
  if (kind === "command") return outcomeOfCommand(ending);
  return kind === "keys" || kind === "write" ? { tone: "plain", words: "sent" } : { tone: "good", words: "" };
}

/** Only an exit code of 0 says that a command went well. */
function outcomeOfCommand({ exit_code, state }: Ending): Outcome {
  if (exit_code !== undefined) return { tone: exit_code === 0 ? "good" : "bad", words: `exit ${exit_code}` };
  return { tone: "plain", words: UNFINISHED_WORDS[state] ?? "no exit code" };
}
