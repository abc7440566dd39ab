// The hub words its messages for agents, and names tools and arguments. A person has buttons and fields.

const REWORDINGS: [RegExp, string][] = [
  [/serial_control resume takes it back/, "Press Resume to take it back"],
  [/serial_control baud with no `baudrate` finds it/, "Press Find under “Lines…”"],
  [/^The call was cancelled, .*/, "Stopped."],
  [/^A person has a half-typed line in the terminal\./, "Enter or erase the half-typed line first."],
  [
    /Someone was logged in already, so the session may not be (.*)'s\./,
    "Someone was logged in already, so no login as $1 took place. Log out, and connect again.",
  ],
  [/Leave the settings out to attach, .*/, "An agent is using it. Choose the same settings to join in."],
  [/is open only for the byte tools\./, "is open in binary mode, which has no terminal."],
  [/`login_user` and `login_pass`/, "“Log in as” and “Password”"],
  [/^`remote` is missing: /, "Give "],
  [/`remote`/, "the path"],
  [/`hex`/, "The frame"],
  [/`filter`/, "The filter"],
  [/`exclude`/, "The text to hide"],
  [/`port`/, "The port"],
  [/`baudrate`/, "The baud rate"],
  [/`size`/, "size"],
  [/Use protocol=(\w+)/, "Choose the protocol “$1”"],
  [/protocol=(\w+)/, "The protocol “$1”"],
  [/\bCall again\./, "Try again."],
  // Any other advice that names a tool is of no use here.
  [/[;:](?: [^.;:]*)? serial_[a-z]+\b[^.]*\./g, "."],
  [/(?<=\.)(?: [^.]*)? serial_[a-z]+\b[^.]*\./g, ""],
  [/`([^`]*)`/g, "“$1”"],
];

export function forPerson(message: string): string {
  let text = message;
  for (const [pattern, replacement] of REWORDINGS) text = text.replace(pattern, replacement);
  return text;
}
