export function formatBytes(count: number): string {
  if (count < 10_000) return `${count} B`;
  if (count < 2 ** 20) return `${(count / 2 ** 10).toFixed(1)} KiB`;
  if (count < 2 ** 30) return `${(count / 2 ** 20).toFixed(1)} MiB`;
  return `${(count / 2 ** 30).toFixed(2)} GiB`;
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;
}

/** To the millisecond, within eight characters. */
export function formatSpan(ms: number): string {
  return `${(ms / 1000).toFixed(ms < 99_999 ? 3 : ms < 9_999_000 ? 1 : 0)} s`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** "09:15:07" from a time spelled as in the log. */
export function timeOfDay(logTime: string): string {
  return logTime.slice(11);
}

export function baseName(path: string): string {
  return path.split(/[/\\]/).findLast((part) => part !== "") ?? path;
}

const CLOCK = new Intl.DateTimeFormat("en-GB", {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
});

/** "09:15:07.250" in the browser's time zone. */
export function formatInstant(epochMs: number): string {
  return CLOCK.format(epochMs);
}

/** "2027-01-04" from a time spelled as in the log. */
export function dayOf(logTime: string): string {
  return logTime.slice(0, 10);
}

/** The shortest ending of a port's path that none of the others has. */
export function portLabel(port: string, others: { port: string }[]): string {
  if (port.includes("://")) return port;
  const parts = port.split("/");
  // A bare number, as in /dev/pts/3, is no name.
  for (let count = /\/\d+$/.test(port) ? 2 : 1; count < parts.length; count++) {
    const ending = parts.slice(-count).join("/");
    if (!others.some((other) => other.port !== port && `/${other.port}`.endsWith(`/${ending}`)))
      return ending;
  }
  return port;
}
