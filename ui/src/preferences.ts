type Preference =
  | "theme"
  | "font-size"
  | "panels"
  | "stage-share"
  | "activity-share"
  | "terminal"
  | "recent-ports"
  | "hex-history"
  | "seen-alarms"
  | `lines ${string}`
  | `keys ${string}`
  | `hex-cleared ${string}`;

// A browser that blocks site data throws on any use of localStorage. Choices then last until the tab closes.
const unsaved = new Map<Preference, string>();

export function recall(name: Preference): string | undefined {
  try {
    return unsaved.get(name) ?? localStorage.getItem(`uartist.${name}`) ?? undefined;
  } catch {
    return undefined;
  }
}

export function remember(name: Preference, value: string): void {
  try {
    localStorage.setItem(`uartist.${name}`, value);
  } catch {
    unsaved.set(name, value);
  }
}

export function forget(name: Preference): void {
  localStorage.removeItem(`uartist.${name}`);
}

export function onOtherTabsChange(name: Preference, listener: () => void): void {
  addEventListener("storage", ({ key }) => {
    if (key === `uartist.${name}`) listener();
  });
}

/** What was remembered as JSON, with the defaults for whatever it lacks. */
export function recallFields<T extends object>(name: Preference, defaults: T): T {
  try {
    return { ...defaults, ...JSON.parse(recall(name) ?? "{}") };
  } catch {
    return defaults;
  }
}

export function rememberFields(name: Preference, fields: object): void {
  remember(name, JSON.stringify(fields));
}
