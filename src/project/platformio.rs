//! PlatformIO: `platformio.ini`, with its `extends`, its variables and its `extra_configs`.

use std::path::Path;

use super::{Folder, Project, arduino, esp_idf, rate_in, words, wrong};
use crate::base::error::Result;
use crate::base::pattern::fixed;

const FILE: &str = "platformio.ini";
const DEEPEST_VARIABLE: usize = 8;
const MOST_SECTIONS_EXTENDED: usize = 64;
const PROBE_PROTOCOLS: [&str; 14] = [
    "stlink",
    "jlink",
    "cmsis-dap",
    "blackmagic",
    "picoprobe",
    "nrfjprog",
    "pyocd",
    "atmel-ice",
    "esp-prog",
    "esp-builtin",
    "ftdi",
    "olimex",
    "wch-link",
    "openocd",
];

/// Sections with their options, in the file's order.
struct Ini<'a> {
    sections: Vec<(String, Vec<(String, String)>)>,
    folder: &'a Folder<'a>,
}

pub fn read(folder: &Folder) -> Result<Option<Project>> {
    let mut ini = Ini { sections: Vec::new(), folder };
    if !ini.add(Path::new(FILE))? {
        return Ok(None);
    }
    for pattern in ini.list("platformio", "extra_configs") {
        for file in folder.find(&pattern) {
            ini.add(&file)?;
        }
    }
    let mut names = ini.list("platformio", "default_envs");
    if names.is_empty() {
        names = ini.sections.iter().filter_map(|(name, _)| Some(name.strip_prefix("env:")?.to_owned())).collect();
        // It runs on this computer.
        names.retain(|name| ini.get(&format!("env:{name}"), "platform").as_deref() != Some("native"));
    }
    let name = folder.one_of("environment", names)?.ok_or_else(|| wrong(FILE, "it has no [env:NAME] for a board"))?;
    let section = format!("env:{name}");
    if !ini.sections.iter().any(|(own, _)| *own == section) {
        return Err(wrong(FILE, format_args!("`default_envs` names {name}, and there is no [{section}]")));
    }
    let get = |option| ini.get(&section, option);
    let place = |option: &str| {
        (folder.variable)(&format!("PLATFORMIO_{}", option.to_uppercase())).or_else(|| ini.get("platformio", option))
    };
    let build = place("build_dir").unwrap_or(format!("{}/build", place("workspace_dir").unwrap_or(".pio".into())));

    let elf = Path::new(&build).join(&name).join("firmware.elf");
    let mut project = Project { kind: "PlatformIO", elf, ..Project::default() };
    let platform = get("platform").unwrap_or_default();
    let is_arduino = ini.list(&section, "framework").iter().any(|framework| framework == "arduino");
    project.profile = is_arduino.then_some("arduino");
    project.vendors = match () {
        () if platform.contains("espressif") => esp_idf::VENDORS,
        () if platform.contains("atmel") => arduino::VENDORS,
        () => &[],
    };
    project.baudrate = match get("monitor_speed").or(get("monitor_baud")) {
        Some(rate) => Some(rate_in(FILE, &rate)?),
        None if is_arduino => arduino::rate_in_source(folder, &place("src_dir").unwrap_or("src".into()))?,
        None => None,
    };
    if project.baudrate.is_none() {
        let rate = if is_arduino { 9600 } else { 115_200 };
        project.notes.push(format!("The environment has no `monitor_speed`, so {rate} is assumed."));
        project.baudrate = Some(rate);
    }
    let level = |option| get(option).map(|level| level != "0");
    (project.dtr, project.rts) = (level("monitor_dtr"), level("monitor_rts"));

    let protocol = get("upload_protocol").unwrap_or_else(|| {
        let protocol = usual_protocol(&platform);
        if !protocol.is_empty() {
            project.notes.push(format!("There is no `upload_protocol`, so the board is taken to use {protocol}."));
        }
        protocol.into()
    });
    let is_custom_probe = || {
        get("upload_command").is_some_and(|command| {
            !command.contains("UPLOAD_PORT")
                && super::flasher::uses_probe(&Vec::from_iter(command.split_whitespace().map(String::from)))
        })
    };
    project.uses_probe = PROBE_PROTOCOLS.iter().any(|probe| protocol.starts_with(probe)) || is_custom_probe();
    let is_serial = !project.uses_probe
        && !["espota", "dfu", "mbed", "picotool", "teensy"].iter().any(|other| protocol.starts_with(other));
    project.port = get("monitor_port").or(get("upload_port").filter(|_| is_serial));
    project.flash = words(&[&program(folder), "run", "-e", &name, "-t", "upload"]);
    // With both, the project flashes through another port than the one that it prints on.
    if is_serial && get("upload_port").is_none_or(|port| Some(port) == project.port) {
        project.flash.extend(words(&["--upload-port", "{port}"]));
    }
    Ok(Some(project))
}

/// What most boards of a platform have by default, where that is not the serial port.
fn usual_protocol(platform: &str) -> &'static str {
    match () {
        () if platform.contains("ststm32") => "stlink",
        () if platform.contains("raspberrypi") => "picotool",
        () if platform.contains("teensy") => "teensy-gui",
        () => "",
    }
}

/// Its editor extension installs it outside the PATH.
fn program(folder: &Folder) -> String {
    let home = (folder.variable)(if cfg!(windows) { "USERPROFILE" } else { "HOME" }).unwrap_or_default();
    let own = Path::new(&home).join(if cfg!(windows) {
        r".platformio\penv\Scripts\pio.exe"
    } else {
        ".platformio/penv/bin/pio"
    });
    if own.is_file() { own.to_string_lossy().into_owned() } else { "pio".into() }
}

impl Ini<'_> {
    /// Reads a file as Python's configparser does. Returns whether there is one.
    fn add(&mut self, file: &Path) -> Result<bool> {
        let Some(text) = self.folder.text(file)? else { return Ok(false) };
        let (mut section, mut option_indent) = (None, None);
        for (number, line) in (1..).zip(text.lines()) {
            let line = fixed!(r"(?:^|\s)[;#].*").replace(line, "");
            let (indent, line) = (line.len() - line.trim_start().len(), line.trim());
            let options = section.map(|index: usize| &mut self.sections[index].1);
            match (options, line.split_once(['=', ':'])) {
                _ if line.is_empty() => {}
                (Some(options), _) if option_indent.is_some_and(|own| indent > own) => {
                    options.last_mut().into_iter().for_each(|(_, value)| value.extend(["\n", line]));
                }
                _ if line.starts_with('[') && line.ends_with(']') => {
                    (section, option_indent) = (Some(self.index_of(&line[1..line.len() - 1])), None);
                }
                (Some(options), Some((name, value))) => {
                    options.push((name.trim().to_lowercase(), value.trim().into()));
                    option_indent = Some(indent);
                }
                _ => return Err(wrong(file, format_args!("line {number} is no section and no option of one"))),
            }
        }
        Ok(true)
    }

    fn index_of(&mut self, name: &str) -> usize {
        self.sections.iter().position(|(own, _)| own == name).unwrap_or_else(|| {
            self.sections.push((name.into(), Vec::new()));
            self.sections.len() - 1
        })
    }

    fn own(&self, section: &str, option: &str) -> Option<&str> {
        let options = &self.sections.iter().find(|(name, _)| name == section)?.1;
        options.iter().rfind(|(name, _)| name == option).map(|(_, value)| value.as_str())
    }

    /// The section's own, or that of the last one that it extends, or that of all environments.
    fn inherited(&self, section: &str, option: &str) -> Option<&str> {
        let mut open = Vec::from_iter(section.starts_with("env:").then(|| "env".to_owned()));
        open.push(section.into());
        for _ in 0..MOST_SECTIONS_EXTENDED {
            let next = open.pop()?;
            if let Some(value) = self.own(&next, option) {
                return Some(value);
            }
            open.extend(items(self.own(&next, "extends").unwrap_or_default()));
        }
        None
    }

    fn expanded(&self, section: &str, option: &str, depth: usize) -> Option<String> {
        let value = self.inherited(section, option).filter(|_| depth < DEEPEST_VARIABLE)?;
        let variable = |found: &regex::Captures| {
            let value = match found[1].split_once('.') {
                Some(("sysenv", name)) => (self.folder.variable)(name),
                Some(("this", "__env__")) => section.strip_prefix("env:").map(String::from),
                Some(("this", name)) => self.expanded(section, name, depth + 1),
                Some(("platformio", "workspace_dir")) => {
                    self.expanded("platformio", "workspace_dir", depth + 1).or(Some(".pio".into()))
                }
                Some((other, name)) => self.expanded(other, name, depth + 1),
                None if &found[1] == "PROJECT_DIR" => Some(self.folder.path.to_string_lossy().into_owned()),
                None => None,
            };
            value.unwrap_or(if found[1].starts_with("sysenv.") { String::new() } else { found[0].into() })
        };
        Some(fixed!(r"\$\{([^}]+)\}").replace_all(value, variable).trim().into())
    }

    fn get(&self, section: &str, option: &str) -> Option<String> {
        self.expanded(section, option, 0).filter(|value| !value.is_empty())
    }

    fn list(&self, section: &str, option: &str) -> Vec<String> {
        items(&self.get(section, option).unwrap_or_default())
    }
}

fn items(value: &str) -> Vec<String> {
    value.split(['\n', ',']).map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
}
