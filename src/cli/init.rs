//! `uartist init`: adds the project in this folder to `config.toml`, as a named device.

use std::io::{BufRead, IsTerminal, Write};
use std::path::Path;

use serde_json::json;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::{Cli, printable};
use crate::base::error::{Code, Error, Result};
use crate::config::Config;
use crate::host::file;
use crate::host::workplace::Workplace;
use crate::link::Address;
use crate::link::list::{self, Found};
use crate::project::{self, Folder, Project};

const PORT_KEYS: [&str; 3] = ["port", "usb", "usb_interface"];

type Keys = Vec<(&'static str, Value)>;

pub fn run(cli: &Cli<'_>, name: Option<&str>, only_prints: bool) -> Result<()> {
    let (workplace, file) = (Workplace::of_command(), &cli.home.config);
    let path = workplace.folder().ok_or_else(|| Error::invalid("The working folder has gone."))?;
    let (config, ports) = (Config::load(file)?, list::ports()?);
    let variable = |name: &str| Some(workplace.variable(name)?.to_str()?.to_owned()).filter(|value| !value.is_empty());
    let choose = |what: &str, options: &[String]| choose(what, options, name);
    let mut project = project::read(&Folder { path, ports: &ports, variable: &variable, choose: &choose })?;
    let name = name_for(&config, path, name)?;

    let mut keys = match cli.connection.port.as_deref() {
        Some(port) => vec![("port", Address::parse(port, Some(path))?.to_string().into())],
        None => match find_port(&mut project, &ports) {
            Err(_) if config.devices.contains_key(&name) => Vec::new(),
            found => found?,
        },
    };
    project.baudrate = cli.connection.baud.or(project.baudrate);
    if project.baudrate.is_none() {
        project.notes.push("The project names no baud rate, so the usual 115200 applies. --baud gives another.".into());
    }
    if which::which_in(&project.flash[0], variable("PATH"), path).is_err() {
        project.notes.push(format!("{} is not on the PATH, so a flash will fail until it is.", project.flash[0]));
    }
    keys.extend(keys_of(&project, path)?);
    let (text, entry) = with_device(&read(file)?, &name, keys)?;
    Config::parse(text.trim_start_matches('\u{feff}')).map_err(|(_, message)| {
        Code::Config.error(format!("Nothing was written, since this would be wrong: {message}"))
    })?;
    if !only_prints {
        // A link to a folder of dotfiles stays one.
        let real = file.canonicalize().unwrap_or(file.clone());
        let mode = Some(file::mode_of(&real) & 0o666);
        file::write("config.toml", &real, 0o600, mode, workplace.umask, |out| out.write_all(text.as_bytes()))?;
        eprintln!("Found a project of {}, and wrote this to {}:", project.kind, printable(&file.to_string_lossy()));
    }
    let result = json!({ "status": "ok", "name": name, "entry": entry, "notes": project.notes });
    cli.print(&result, || entry.trim().into());
    for note in &project.notes {
        eprintln!("{}", printable(note));
    }
    if !only_prints {
        eprintln!("An agent can now connect to the port {name:?}, and flash it with serial_control.");
    }
    Ok(())
}

/// `--name` may give the answer. Otherwise only a person at a terminal can.
fn choose(what: &str, options: &[String], name: Option<&str>) -> Result<usize> {
    if let Some(index) = options.iter().position(|option| Some(option.as_str()) == name) {
        return Ok(index);
    }
    let flag = if what == "port" { "--port" } else { "--name" };
    let unanswered = || {
        let options = options.join(", ");
        Error::invalid(format!("Choose the {what} by giving one of these as {flag}: {options}. Nothing was written."))
    };
    if !std::io::stdin().is_terminal() {
        return Err(unanswered());
    }
    for (number, option) in (1..).zip(options) {
        eprintln!("{number}. {}", printable(option));
    }
    loop {
        eprint!("Which {what}? ");
        let _ = std::io::stderr().flush();
        let answer = std::io::stdin().lock().lines().next().and_then(Result::ok).ok_or_else(unanswered)?;
        let by_number = answer.trim().parse::<usize>().ok().filter(|number| (1..=options.len()).contains(number));
        if let Some(index) = by_number.map(|number| number - 1).or(options.iter().position(|own| own == answer.trim()))
        {
            return Ok(index);
        }
    }
}

/// That of the project's present entry, or else its folder's.
fn name_for(config: &Config, folder: &Path, given: Option<&str>) -> Result<String> {
    if let Some(given) = given.map(str::trim) {
        if given.is_empty() || given.contains(char::is_control) {
            return Err(Error::invalid("--name is empty, or holds a control character."));
        }
        return Ok(config.device(given).map_or(given, |(known, _)| known).to_owned());
    }
    let own = config.devices.iter().filter(|(_, device)| device.cwd.as_deref() == Some(folder));
    let own: Vec<String> = own.map(|(name, _)| name.clone()).collect();
    if !own.is_empty() {
        return Ok(own[if own.len() > 1 { choose("device", &own, None)? } else { 0 }].clone());
    }
    let name = folder
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
    match name.trim_matches('-') {
        name if name.is_empty() || name.eq_ignore_ascii_case("demo") || config.device(name).is_some() => {
            Err(Error::invalid(format!(
                "The name {name:?} is taken, so give the device one with --name. Nothing was written."
            )))
        }
        name => Ok(name.into()),
    }
}

fn find_port(project: &mut Project, ports: &[Found]) -> Result<Keys> {
    let mut fitting: Vec<&Found> = ports.iter().filter(|port| port.usb.is_some()).collect();
    if let Some(named) = &project.port {
        if !named.contains(['*', '?', '[']) {
            return Ok(vec![("port", named.into())]);
        }
        fitting.retain(|port| glob::Pattern::new(named).is_ok_and(|pattern| pattern.matches(&port.path)));
    }
    let is_likely = |port: &&Found| port.usb.as_ref().is_some_and(|usb| project.vendors.contains(&usb.vid));
    if fitting.iter().any(is_likely) || project.own_usb.is_some() {
        fitting.retain(is_likely);
    }
    let label = |port: &&Found| format!("{} ({})", port.path, port.description);
    let port = match (&fitting[..], project.own_usb) {
        ([], Some(usb)) => {
            project.notes.push(format!("The board has no port yet, so it goes by its firmware's USB ids, {usb}."));
            return Ok(vec![("usb", usb.into())]);
        }
        ([], None) => {
            return Err(
                Code::NoSuchPort.error("No USB port fits. Plug the board in, or give --port. Nothing was written.")
            );
        }
        ([only], _) => {
            project.notes.push(format!("{} is the only port that fits.", label(only)));
            only
        }
        (several, _) => several[choose("port", &Vec::from_iter(several.iter().map(label)), None)?],
    };
    Ok(keys_of_port(port, ports, project.own_usb))
}

/// By its USB details where those tell it from all others, since its path may change with each replug.
fn keys_of_port(port: &Found, ports: &[Found], own_usb: Option<&str>) -> Keys {
    let by_path = vec![("port", port.path.as_str().into())];
    let Some(usb) = &port.usb else { return by_path };
    // Cheap adapters all have the same.
    let Some(serial) = usb.serial_number.as_ref().filter(|serial| serial.trim_start_matches('0').len() > 1) else {
        return by_path;
    };
    let alike =
        ports.iter().filter_map(|other| other.usb.as_ref()).filter(|other| other.serial_number == usb.serial_number);
    let ids = format!("{:04x}:{:04x}", usb.vid, usb.pid);
    // Other firmware is on it, whose ids the first flash will change.
    if alike.clone().filter(|other| other.interface == usb.interface).count() > 1
        || own_usb.is_some_and(|own| own != ids)
    {
        return by_path;
    }
    let interface =
        usb.interface.filter(|_| alike.count() > 1).map(|interface| ("usb_interface", i64::from(interface).into()));
    [("usb", format!("{ids}:{serial}").into())].into_iter().chain(interface).collect()
}

fn keys_of(project: &Project, folder: &Path) -> Result<Keys> {
    let text = |path: &Path| {
        let text = path.to_str().map(Value::from);
        text.ok_or_else(|| {
            Error::invalid(format!("{} is not UTF-8, as a path in config.toml must be.", path.display()))
        })
    };
    let env = InlineTable::from_iter(project.env.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    let keys = [
        ("baudrate", project.baudrate.map(|rate| i64::from(rate).into())),
        ("dtr", project.dtr.map(Value::from)),
        ("rts", project.rts.map(Value::from)),
        ("device", project.profile.map(Value::from)),
        ("cwd", Some(text(folder)?)),
        ("elf", Some(text(&project.elf)?)),
        ("flash", Some(Value::from_iter(&project.flash))),
        ("release_port", Some((!project.uses_probe).into())),
        ("env", if env.is_empty() { None } else { Some(env.into()) }),
    ];
    Ok(keys.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
}

/// With its byte order mark, if it has one.
fn read(file: &Path) -> Result<String> {
    match std::fs::read(file) {
        Ok(bytes) => {
            let mark = if encoding_rs::Encoding::for_bom(&bytes).is_some() { "\u{feff}" } else { "" };
            Ok(format!("{mark}{}", encoding_rs::UTF_8.decode(&bytes).0))
        }
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(String::new()),
        Err(cause) => Err(Error::io(format_args!("read {}", file.display()), &cause)),
    }
}

fn table_in<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike> {
    let mut table = Table::new();
    table.set_implicit(true);
    if parent.get(key).is_none() {
        parent.insert(key, Item::Table(table));
    }
    parent
        .get_mut(key)
        .and_then(Item::as_table_like_mut)
        .ok_or_else(|| Code::Config.error(format!("`{key}` is no table.")))
}

/// The file with these keys in the device, and all else as it was; and those keys alone, to be shown.
fn with_device(old: &str, name: &str, keys: Keys) -> Result<(String, String)> {
    let (mark, text) = old.strip_prefix('\u{feff}').map_or(("", old), |rest| ("\u{feff}", rest));
    let mut document: DocumentMut = text.parse().map_err(|_| Code::Config.error("config.toml is not TOML."))?;
    // Comments at the end stay above the new table.
    let is_new = document.get("devices").and_then(|devices| devices.get(name)).is_none();
    let mut alone = DocumentMut::new();
    for document in [&mut document, &mut alone] {
        let device = table_in(table_in(document.as_table_mut(), "devices")?, name)?;
        let is_set = |key: &str| keys.iter().any(|(own, _)| *own == key);
        for key in PORT_KEYS.into_iter().filter(|key| !is_set(key) && PORT_KEYS.into_iter().any(is_set)) {
            device.remove(key);
        }
        for (key, value) in &keys {
            match (device.get_mut(key), value) {
                // A profile of the user's own is better than ours.
                (Some(_), _) if *key == "device" => {}
                (Some(item), Value::InlineTable(added)) if item.is_table_like() => {
                    for (name, value) in added {
                        item[name] = value.clone().into();
                    }
                }
                (Some(Item::Value(old)), _) => {
                    let comments = old.decor().clone();
                    *old = value.clone();
                    *old.decor_mut() = comments;
                }
                _ => _ = device.insert(key, value.clone().into()),
            }
        }
    }
    let (entry, is_appendable) =
        (alone.to_string(), document["devices"].as_table().is_some_and(|table| !table.is_dotted()));
    let new = match text.trim_end() {
        "" => entry.clone(),
        rest if is_new && is_appendable => format!("{rest}\n\n{entry}"),
        _ => document.to_string(),
    };
    let new = if text.contains("\r\n") { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new };
    Ok((format!("{mark}{new}"), entry))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::link::list::Usb;

    fn port(path: &str, vid: u16, serial: &str, interface: u8) -> Found {
        let usb = Usb { vid, pid: 1, serial_number: Some(serial.into()), location: None, interface: Some(interface) };
        Found { path: path.into(), description: String::new(), usb: Some(usb) }
    }

    fn shown(keys: Keys) -> String {
        keys.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_one_port_that_fits_is_named_by_what_outlasts_a_replug() {
        let mut project = Project { vendors: &[0x2341], ..Project::default() };
        let (modem, uno) = (port("A", 0x2C7C, "EG25", 0), port("B", 0x2341, "7553", 0));
        assert_eq!(shown(find_port(&mut project, &[modem.clone(), uno]).unwrap()), r#"usb="2341:0001:7553""#);
        assert_eq!(shown(find_port(&mut project, &[port("C", 0x10C4, "0001", 0)]).unwrap()), r#"port="C""#);
        assert_eq!(project.notes.len(), 2);
        let both = [modem, port("D", 0x2C7C, "EG25", 2)];
        assert_eq!(shown(keys_of_port(&both[1], &both, None)), r#"usb="2c7c:0001:EG25" usb_interface=2"#);
        let mut pico = Project { vendors: &[0x2E8A], own_usb: Some("2e8a:000a"), ..Project::default() };
        assert_eq!(shown(find_port(&mut pico, &both).unwrap()), r#"usb="2e8a:000a""#);
    }
}
