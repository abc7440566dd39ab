//! `config.toml`: named devices, profiles and limits. It is read anew for each use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Deserialize;

use crate::base::arguments::{self, Fault, check_path};
use crate::base::error::{Code, Error, Result};
use crate::base::line_settings::{LineOptions, Settings};
use crate::base::toml_file;
use crate::console::observer::check_options;
use crate::console::profile::{Profile, Profiles};
use crate::host::home::expand_home;
use crate::host::workplace::Workplace;
use crate::journal::event::Options;
use crate::link::list::Usb;
use crate::log::Keep;
use crate::port::approval::Confirm;
use crate::project::flasher::uses_probe;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// If given, no other port may be opened. `*` stands for any text but `/`.
    pub allowed_ports: Option<Vec<String>>,
    /// Where an agent's transfers may read and write, beside its working folder.
    pub allowed_folders: Vec<PathBuf>,
    /// Names under which a proxy or another computer reaches the page.
    pub allowed_hosts: Vec<String>,
    /// On loopback too, and for the pages that agents open.
    pub require_token: bool,
    #[schemars(range(min = 0, max = 31_536_000))]
    linger_seconds: Option<f64>,
    keep_log_days: Option<u32>,
    /// For each port.
    #[schemars(range(min = 1))]
    keep_log_mb: Option<u32>,
    pub devices: BTreeMap<String, Device>,
    pub profiles: Profiles,
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct Device {
    pub port: Option<String>,
    /// "vid:pid", or "vid:pid:serial number".
    pub usb: Option<String>,
    pub usb_interface: Option<u8>,
    #[serde(flatten)]
    pub line: LineOptions,
    #[serde(flatten)]
    pub console: ConsoleOptions,
    /// The environment variable that holds the password.
    pub login_pass_env: Option<String>,
    #[serde(default)]
    pub confirm: Confirm,
    /// Agents may only read.
    #[serde(default)]
    pub read_only: bool,
    /// The rate for a transfer's data, unless the call gives one.
    #[schemars(range(min = 1, max = 100_000_000))]
    pub transfer_baudrate: Option<u32>,
    #[serde(flatten)]
    pub commands: HostCommands,
    /// Where its commands start, and what its relative paths are relative to.
    pub cwd: Option<PathBuf>,
    /// Added to its commands' environment.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
}

/// Programs on this computer, each as a list of words. `{port}` in a word stands for the port.
#[derive(Default, Clone, Deserialize, JsonSchema)]
pub struct HostCommands {
    pub flash: Option<Vec<String>>,
    /// Whether the flasher needs the port. It does by default, unless it is known to use a debug probe.
    release_port: Option<bool>,
    pub power_on: Option<Vec<String>>,
    pub power_off: Option<Vec<String>>,
    /// Without it, a cycle is `power_off`, a pause and `power_on`.
    pub power_cycle: Option<Vec<String>>,
    /// Seconds after which one is taken to hang.
    #[schemars(range(min = 0, max = 86_400))]
    command_timeout: Option<f64>,
}

impl HostCommands {
    pub fn time_limit(&self) -> Duration {
        Duration::from_secs_f64(self.command_timeout.unwrap_or(600.0))
    }

    pub fn releases_port(&self) -> bool {
        self.release_port.unwrap_or_else(|| !self.flash.as_deref().is_some_and(uses_probe))
    }

    /// The key of one that names no program.
    fn malformed(&self) -> Option<&'static str> {
        let all = [
            ("flash", &self.flash),
            ("power_on", &self.power_on),
            ("power_off", &self.power_off),
            ("power_cycle", &self.power_cycle),
        ];
        let is_malformed = |words: &Vec<String>| match &words[..] {
            [] => true,
            // A whole command line, unless it is a program whose path has a space.
            [only] => only.trim().is_empty() || only.contains(' ') && !Path::new(only).is_file(),
            [program, ..] => program.trim().is_empty(),
        };
        all.into_iter().find(|(_, words)| words.as_ref().is_some_and(is_malformed)).map(|(key, _)| key)
    }
}

/// How to treat a console, as `serial_connect` or a named device gives it.
#[derive(Default, Clone, Deserialize, JsonSchema)]
pub struct ConsoleOptions {
    pub login_user: Option<String>,
    #[schemars(with = "Option<String>")]
    pub login_pass: Option<SecretString>,
    /// Run after login
    #[schemars(extend("default" = "unset TMOUT"))]
    pub init_cmd: Option<String>,
    /// Only if the prompt is not detected
    pub prompt_regex: Option<String>,
    /// auto finds it. shell, uboot, zephyr, cisco, at, gcode, scpi, arduino (no prompt)...
    pub device: Option<String>,
    /// false: never change a shell's prompt, so no exit codes come by themselves
    pub mark: Option<bool>,
    /// utf-8, gbk, shift_jis...
    pub encoding: Option<String>,
    /// The firmware's ELF file: crashes get a backtrace
    pub elf: Option<String>,
    /// Keep logging after you have gone
    pub keep_open: Option<bool>,
    /// Log in again after each reboot
    pub relogin: Option<bool>,
    /// Serve the port to other programs
    pub share: Option<bool>,
    /// For a login, while the board boots
    #[schemars(range(min = 0, max = 86_400))]
    pub timeout: Option<f64>,
}

impl ConsoleOptions {
    pub fn types_anything(&self) -> bool {
        self.login_user.is_some() || self.init_cmd.as_ref().is_some_and(|init| !init.is_empty())
    }

    /// These, and `others` where these say nothing. Clients fill in "" and the defaults for nothing.
    pub fn or(self, others: &Self) -> Self {
        use secrecy::ExposeSecret;
        let pick = |own: Option<String>, default: &str, other: &Option<String>| {
            own.filter(|own| !own.is_empty() && !own.eq_ignore_ascii_case(default)).or_else(|| other.clone())
        };
        Self {
            login_user: pick(self.login_user, "", &others.login_user),
            login_pass: self
                .login_pass
                .filter(|own| !own.expose_secret().is_empty())
                .or_else(|| others.login_pass.clone()),
            // "" is an `init_cmd` of one's own: it turns the default off.
            init_cmd: self
                .init_cmd
                .filter(|own| own != crate::console::conversation::setup::DEFAULT_INIT)
                .or_else(|| others.init_cmd.clone()),
            prompt_regex: pick(self.prompt_regex, "", &others.prompt_regex),
            device: pick(self.device, "auto", &others.device),
            mark: self.mark.into_iter().chain(others.mark).min(),
            encoding: pick(self.encoding, "", &others.encoding),
            elf: pick(self.elf, "", &others.elf),
            keep_open: self.keep_open.max(others.keep_open),
            relogin: self.relogin.max(others.relogin),
            share: self.share.max(others.share),
            timeout: self.timeout.filter(|seconds| *seconds > 0.0).or(others.timeout),
        }
    }
}

fn host_path(key: &str, text: &str) -> Result<String, Fault> {
    check_path(key, text)?;
    Ok(if text.starts_with('~') { expand_home(Path::new(text)).to_string_lossy().into_owned() } else { text.into() })
}

/// A command's word or a variable's value, which may be a path, but may also be a script of several lines.
fn host_word(key: &str, text: &str) -> Result<String, Fault> {
    if text.contains(' ') && text.contains(['\n', '\t']) {
        return check_path(key, &text.replace(['\r', '\n', '\t'], "")).map(|()| text.into());
    }
    host_path(key, text)
}

impl Device {
    fn expand_paths(&mut self) -> Result<(), Fault> {
        if let Some(cwd) = &mut self.cwd {
            *cwd = host_path("cwd", &cwd.to_string_lossy())?.into();
            if cwd.is_relative() {
                let message = "must be a whole path, or begin with ~".into();
                return Err(Fault { path: vec!["cwd".into()], code: Code::Config, message });
            }
        }
        for (key, path) in [("port", &mut self.port), ("elf", &mut self.console.elf)] {
            *path = path.as_ref().map(|path| host_path(key, path)).transpose()?;
        }
        // Any other relative path is a name under /dev, such as ttyUSB0.
        if let (Some(cwd), Some(port)) = (&self.cwd, &mut self.port)
            && (port.starts_with("./") || port.starts_with("../"))
        {
            *port = cwd.join(&port).to_string_lossy().into_owned();
        }
        let HostCommands { flash, power_on, power_off, power_cycle, .. } = &mut self.commands;
        for (key, words) in
            [("flash", flash), ("power_on", power_on), ("power_off", power_off), ("power_cycle", power_cycle)]
        {
            for word in words.iter_mut().flatten() {
                *word = host_word(key, word)?;
            }
        }
        for value in self.env.values_mut() {
            *value = host_word("env", value)?;
        }
        // Typed at a login, it would end the password early or erase a part of it.
        match &self.console.login_pass {
            Some(password) if secrecy::ExposeSecret::expose_secret(password).contains(char::is_control) => {
                let message = format!("holds a control character. {}", arguments::BACKSLASH_ADVICE);
                Err(Fault { path: vec!["login_pass".into()], code: Code::Config, message })
            }
            _ => Ok(()),
        }
    }

    /// A relative path means nothing for a caller with no working `folder`.
    pub fn elf_from(&self, folder: Option<&Path>) -> Option<PathBuf> {
        let folder = self.cwd.as_deref().or(folder).unwrap_or(Path::new(""));
        self.console.elf.as_ref().map(|elf| folder.join(elf)).filter(|elf| elf.is_absolute())
    }

    fn usb_ids(&self) -> Option<(u16, u16, Option<&str>)> {
        let mut parts = self.usb.as_deref()?.splitn(3, ':').map(str::trim);
        let mut id = || u16::from_str_radix(parts.next()?.trim_start_matches("0x"), 16).ok();
        Some((id()?, id()?, parts.next()))
    }

    pub fn matches(&self, usb: &Usb) -> bool {
        self.usb_ids().is_some_and(|(vid, pid, serial)| {
            let is_serial =
                |wanted: &str| usb.serial_number.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(wanted));
            (vid, pid) == (usb.vid, usb.pid)
                && serial.is_none_or(is_serial)
                && self.usb_interface.is_none_or(|interface| usb.interface == Some(interface))
        })
    }

    /// From the caller's environment. The hub's own is that of whoever happened to start it, and serves only for HTTP.
    pub fn password_from_env(&self, workplace: Option<&Workplace>) -> Result<Option<String>> {
        let variable = |name: &str| match workplace {
            Some(workplace) => workplace.variable(name)?.to_str().map(String::from),
            None => std::env::var(name).ok(),
        };
        let missing = |name| {
            Code::Config.error(format!(
                "The password variable {name} is not set for this program. An MCP client may have to be told to pass it on, as Codex is by `env_vars`: run `uartist setup` again."
            ))
        };
        self.login_pass_env.as_ref().map(|name| variable(name).ok_or_else(|| missing(name))).transpose()
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        match std::fs::read(path) {
            Ok(bytes) => Self::parse(&encoding_rs::UTF_8.decode(&bytes).0)
                .map_err(|(line, message)| Code::Config.error(format!("{}, line {line}: {message}", path.display()))),
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(Self::default()),
            Err(cause) => Err(Error::io(format_args!("read {}", path.display()), &cause)),
        }
    }

    /// An error is a line number and a message.
    pub fn parse(text: &str) -> Result<Self, (usize, String)> {
        let table = toml_file::parse(text)?;
        let config =
            arguments::parse(&arguments::schema_of::<Self>(), table).and_then(Self::with_paths).and_then(Self::checked);
        config.map_err(|fault| (toml_file::line_of(text, &fault.path), Error::from(fault).message))
    }

    /// Checks each path of this computer's, and expands its `~`.
    fn with_paths(mut self) -> Result<Self, Fault> {
        for folder in &mut self.allowed_folders {
            *folder = host_path("allowed_folders", &folder.to_string_lossy())?.into();
        }
        for port in self.allowed_ports.iter_mut().flatten() {
            *port = host_path("allowed_ports", port)?;
        }
        for (name, device) in &mut self.devices {
            let in_device =
                |fault: Fault| Fault { path: [vec!["devices".into(), name.clone()], fault.path].concat(), ..fault };
            device.expand_paths().map_err(in_device)?;
        }
        Ok(self)
    }

    fn checked(self) -> Result<Self, Fault> {
        let at = |path: &[&str], message: &str| Fault {
            path: path.iter().map(ToString::to_string).collect(),
            code: Code::Config,
            message: message.trim_end_matches('.').into(),
        };
        let wrong = |path: &[&str], error: Error| {
            let key = error.message.strip_prefix('`').and_then(|rest| rest.split_once("` "));
            match key {
                Some((key, message)) => at(&[&path[..2], &[key]].concat(), message),
                None => at(path, &format!("is wrong. {error}")),
            }
        };
        for name in self.profiles.keys() {
            Profile::named(name, &self.profiles).map_err(|error| wrong(&["profiles", name, "base"], error))?;
        }
        for (name, device) in &self.devices {
            if device.port.is_some() == device.usb.is_some() {
                return Err(at(&["devices", name], "needs either `port` or `usb`"));
            }
            if device.usb.is_some() && device.usb_ids().is_none() {
                return Err(at(&["devices", name, "usb"], "must be like \"0403:6001\" or \"0403:6001:SERIAL\""));
            }
            if let Some(key) = device.commands.malformed() {
                let message = "must be a list of words, such as [\"make\", \"flash\"]. No shell runs it";
                return Err(at(&["devices", name, key], message));
            }
            device.line.over(Settings::default()).map_err(|error| wrong(&["devices", name], error))?;
            device.console.checked(&self.profiles).map_err(|error| wrong(&["devices", name, "device"], error))?;
        }
        Ok(self)
    }

    pub fn keep_logs(&self) -> Keep {
        Keep { days: self.keep_log_days, megabytes: self.keep_log_mb }
    }

    pub fn linger(&self) -> Duration {
        Duration::from_secs_f64(self.linger_seconds.unwrap_or(60.0))
    }

    pub fn device(&self, name: &str) -> Option<(&String, &Device)> {
        self.devices.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()))
    }
}

impl ConsoleOptions {
    /// What the observer needs of these, or why they are wrong.
    pub fn checked(&self, custom: &Profiles) -> Result<Options> {
        let mut profiles = serde_json::Map::new();
        for (name, spec) in custom {
            let mut keys = serde_json::json!(spec);
            if let Some(keys) = keys.as_object_mut() {
                keys.retain(|_, value| !value.is_null());
            }
            profiles.insert(name.clone(), keys);
        }
        let Self { device, encoding, prompt_regex, mark, .. } = self.clone();
        let options = Options { device, profiles, encoding, prompt_regex, mark, received: None };
        check_options(&options).map(|()| options)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_read_as_people_save_it() {
        let folder = tempfile::tempdir().unwrap();
        let text = "linger_seconds = \"5\"\r\n[devices.Router]\r\nport = 'com3'\r\nbaudrate = \"9600\"\r\nparity = 'even'\r\nlogin_pass = 1234\r\n";
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.into(), format!("\u{feff}{text}").into_bytes(), utf16] {
            std::fs::write(folder.path().join("config.toml"), bytes).unwrap();
            let config = Config::load(&folder.path().join("config.toml")).unwrap();
            assert_eq!(
                config.device("router").unwrap().1.line.over(Settings::default()).unwrap().to_string(),
                "9600 8E1"
            );
            assert_eq!(config.linger(), Duration::from_secs(5));
        }
    }

    #[test]
    fn a_guard_that_an_escape_would_switch_off_is_refused_and_a_number_may_be_spelled_any_way() {
        let (line, message) = Config::parse("[profiles.own]\nbase = 'shell'\nrisky = \"\\breboot\\b\"").err().unwrap();
        assert!(line == 3 && message.contains("risky") && message.contains("single quotes"), "{line}: {message}");
        let config = Config::parse("[devices.a]\nport = 'demo'\nbaudrate = 115_200\nusb_interface = 0x2").unwrap();
        assert_eq!((config.devices["a"].line.baudrate, config.devices["a"].usb_interface), (Some(115_200), Some(2)));
    }

    #[test]
    fn a_mistake_names_its_line_and_key_but_no_password() {
        for (mistake, key) in [
            ("baud = 9600", "devices.a.baud"),
            ("baudrate = 'fast'", "devices.a.baudrate"),
            ("stopbits = 3", "devices.a.stopbits"),
            ("device = 'toaster'", "devices.a.device"),
            ("encoding = 'utf-16'", "devices.a.encoding"),
            ("prompt_regex = '('", "devices.a.prompt_regex"),
            ("login_pass = hunter2", "login_pass"),
            ("login_pass = 0x10", "devices.a.login_pass"),
            ("login_pass = 1_000", "devices.a.login_pass"),
            (r#"login_pass = "hunter2\t""#, "devices.a.login_pass"),
            (r#"prompt_regex = "\bok> ""#, "devices.a.prompt_regex"),
            (r#"elf = "build\firmware.elf""#, "devices.a.elf"),
            (r#"flash = ["esptool", "build\new.bin"]"#, "devices.a.flash"),
            (r#"flash = ["sh", "-c", "cp build\firmware.bin x"]"#, "devices.a.flash"),
            ("cwd = 'src'", "devices.a.cwd"),
            ("login_pass = ['hunter2']", "devices.a.login_pass"),
        ] {
            let (line, message) = Config::parse(&format!("[devices.a]\nport = 'demo'\n{mistake}\n")).err().unwrap();
            assert!(
                line == 3 && message.contains(&format!("`{key}`")) && !message.contains("hunter2"),
                "{line}: {message}"
            );
        }
    }
}
