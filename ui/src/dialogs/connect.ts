import { byId } from "../dom.ts";
import type { Hub, Result } from "../hub.ts";
import type { Ports } from "../ports.ts";
import type { NamedDevice, PortView } from "../protocol.ts";
import { succeeded, toast } from "../toast.ts";
import { FormDialog } from "./form.ts";
import { PortList } from "./port-list.ts";
import {
  LINE_FIELDS,
  type PortSettings,
  recentPorts,
  rememberPort,
  SETTING_FIELDS,
  settingsOfDevice,
  settingsOfOpenPort,
  USUAL_SETTINGS,
} from "./port-settings.ts";

const NUMBER_FIELDS = new Set(["baudrate", "bytesize", "stopbits"]);
const LOGIN_FIELDS = ["login_user", "login_pass"];

type Opened = { port: string; web_url?: string };

export class ConnectDialog {
  readonly #hub: Hub;
  readonly #ports: Ports;
  readonly #form = new FormDialog("connect");
  readonly #portField = byId("connect-port", HTMLInputElement);
  readonly #list = new PortList((port) => {
    if (this.#port !== "") this.#releaseLogin();
    this.#choose(port);
  });
  #named: NamedDevice[] = [];
  /** The port that the fields were filled in for. Another one must not inherit them. */
  #owner: string | undefined;
  /** The fields that the person has set since the last try. They stay, whichever port is named then. */
  readonly #typed = new Set<string>();
  /** The hub's names for ports that were typed another way. */
  readonly #hubNames = new Map<string, string>();

  constructor(hub: Hub, ports: Ports) {
    this.#hub = hub;
    this.#ports = ports;
    hub.on("hello", ({ devices, profiles }) => {
      this.#named = devices;
      const select = byId("connect-device", HTMLSelectElement);
      const chosen = select.value || "auto";
      const named = profiles.filter((name) => name !== "auto").map((name) => new Option(name));
      select.replaceChildren(new Option("Detect", "auto"), ...named);
      select.value = chosen;
    });
    for (const id of ["connect", "welcome-connect"]) byId(id).addEventListener("click", () => this.open(""));
    byId("welcome-demo").addEventListener("click", async () => {
      const result = await hub.call("serial_connect", { port: "demo" });
      if (succeeded(result)) this.#show(result);
    });
    byId("connect-refresh").addEventListener("click", () => void this.#listPorts());
    this.#portField.addEventListener("input", () => this.#followPort());
    for (const name of [...SETTING_FIELDS, ...LOGIN_FIELDS]) {
      this.#form.field(name).addEventListener("input", () => {
        // A login that is typed for a known port must not go to another.
        if (this.#owner === undefined || !LOGIN_FIELDS.includes(name)) this.#typed.add(name);
        else this.#typed.delete(name);
      });
    }
    this.#form.field("mode").addEventListener("change", () => this.#followMode());
    this.#form.dialog.addEventListener("close", () => (this.#form.field("login_pass").value = ""));
    this.#form.onSubmit(() => this.#submit());
  }

  open(port: string): void {
    this.#owner = undefined;
    this.#typed.clear();
    this.#fill(USUAL_SETTINGS);
    this.#choose(port);
    this.#form.open();
    void this.#listPorts();
  }

  get #port(): string {
    return this.#portField.value.trim();
  }

  get #namedDevice(): NamedDevice | undefined {
    return this.#named.find(({ name }) => name === this.#port);
  }

  get #openPort(): PortView | undefined {
    return this.#ports.named(this.#hubNames.get(this.#port) ?? this.#port);
  }

  /** What the hub takes for each setting that is left out. */
  get #implied(): PortSettings {
    return this.#namedDevice ? settingsOfDevice(this.#namedDevice) : USUAL_SETTINGS;
  }

  async #listPorts(): Promise<void> {
    const result = await this.#hub.call("serial_list_ports", {});
    if (result.status === "error") this.#form.accepts(result);
    this.#list.show(result.status === "ok" ? result.ports : [], this.#named);
  }

  /** The login was meant for the port that was named so far, so a known port replaces it. */
  #releaseLogin(): void {
    for (const name of LOGIN_FIELDS) this.#typed.delete(name);
  }

  #choose(port: string): void {
    this.#portField.value = port;
    this.#followPort();
  }

  #followPort(): void {
    this.#list.mark(this.#port);
    if (this.#port === this.#owner) return;
    const open = this.#openPort;
    const recent = recentPorts().find(({ port }) => port === this.#port);
    const known = this.#namedDevice ? this.#implied : recent?.settings;
    if (known || open || this.#owner !== undefined) {
      this.#fill({ ...USUAL_SETTINGS, ...known, ...(open && settingsOfOpenPort(open)) });
      this.#owner = known || open ? this.#port : undefined;
    }
  }

  #fill(settings: PortSettings): void {
    const isUntouched = (name: string) => !this.#typed.has(name);
    for (const name of SETTING_FIELDS.filter(isUntouched)) {
      const field = this.#form.field(name);
      field.value = settings[name];
      if (field instanceof HTMLSelectElement && field.selectedIndex < 0)
        field.add(new Option(settings[name], settings[name], false, true));
    }
    for (const name of LOGIN_FIELDS.filter(isUntouched)) this.#form.field(name).value = "";
    const user = this.#namedDevice?.login_user;
    byId("connect-user", HTMLInputElement).placeholder = user ?? "Optional";
    byId("connect-password", HTMLInputElement).placeholder = user ? "From config.toml" : "";
    this.#followMode();
  }

  #followMode(): void {
    const isBinary = this.#form.field("mode").value === "binary";
    for (const name of [...LOGIN_FIELDS, "device", "encoding"]) this.#form.field(name).disabled = isBinary;
  }

  #settings(): PortSettings {
    const settings = { ...this.#implied };
    for (const name of SETTING_FIELDS) settings[name] = this.#form.text(name) ?? settings[name];
    return settings;
  }

  async #submit(): Promise<void> {
    const port = this.#port;
    const settings = this.#settings();
    const result = await this.#connect(settings);
    this.#releaseLogin();
    if (result.port !== undefined) {
      this.#owner = port;
      this.#typed.clear();
      this.#hubNames.set(port, result.port);
    }
    if (result.status === "ok") rememberPort(port, settings);
    // A login can take a while. Once the dialog is dismissed, its outcome must not change the tab.
    if (!this.#form.dialog.open) succeeded(result);
    else if (this.#form.accepts(result) && succeeded(result)) this.#show(result);
  }

  async #connect(settings: PortSettings): Promise<Result<Opened>> {
    const before = this.#openPort;
    const changed = before && (await this.#changeLine(before, settings));
    if (changed?.status === "error") return changed;
    // An open port is held to what the dialog shows. It may have been closed just now, to be opened anew.
    const present = before ? settingsOfOpenPort(before) : this.#implied;
    const isHeld = (name: string) => before && LINE_FIELDS.some((line) => line === name);
    const given = (settings.mode === "binary" ? LINE_FIELDS : SETTING_FIELDS).filter(
      (name) =>
        isHeld(name) ||
        settings[name] !== present[name] ||
        (changed && settings[name] !== this.#implied[name]),
    );
    const values = given
      .filter((name) => name !== "mode")
      .map((name) => [name, NUMBER_FIELDS.has(name) ? Number(settings[name]) : settings[name]]);
    const login = LOGIN_FIELDS.map((name) => [name, this.#form.text(name)]);
    const args = { port: this.#port, ...Object.fromEntries([...values, ...login]) };
    return this.#hub.call(settings.mode === "binary" ? "open_binary" : "serial_connect", args);
  }

  /** A failed login leaves the port open, perhaps at a wrong rate. A port that others use stays as it is. */
  async #changeLine(open: PortView, wanted: PortSettings): Promise<Result<object> | undefined> {
    const { port, open_by = [] } = open;
    const present = settingsOfOpenPort(open);
    const differing = LINE_FIELDS.filter((name) => present[name] !== wanted[name]);
    // The hub refuses a terminal as Binary, and then nothing may have changed.
    const isRefused = wanted.mode === "binary" && open.console !== undefined;
    if (differing.length === 0 || isRefused || open_by.some((holder) => holder !== "person"))
      return undefined;
    // Opening a port anew can reset the board, and the rate can change without that.
    if (differing.some((name) => name !== "baudrate")) return this.#hub.call("serial_disconnect", { port });
    return this.#hub.call("serial_control", { port, action: "baud", baudrate: Number(wanted.baudrate) });
  }

  #show({ port, web_url }: Opened): void {
    this.#form.dialog.close();
    this.#ports.select(port);
    if (this.#ports.current?.port !== port)
      toast(`${port} is shown on another page. ${web_url ?? ""}`, "bad");
  }
}
