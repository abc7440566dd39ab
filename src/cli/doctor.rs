//! `uartist doctor`: looks for the usual causes of trouble. It opens no port and starts no hub.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::path::Path;

use serde::Serialize;
use serde_json::json;

use super::{Cli, items, text};
use crate::base::error::Result;
use crate::config::Config;
use crate::host::diagnostics;
use crate::hub::presence;
use crate::link::{Address, list};
use crate::registry::device_hint;
use crate::registry::web_port::DEFAULT_WEB_PORT;

const ERRORS_SHOWN: usize = 10;

#[derive(Serialize)]
struct Finding {
    ok: bool,
    text: String,
}

fn fine(text: impl Into<String>) -> Finding {
    Finding { ok: true, text: text.into() }
}

fn trouble(text: impl Into<String>) -> Finding {
    Finding { ok: false, text: text.into() }
}

pub async fn run(cli: &Cli<'_>) -> Result<i32> {
    let (file, config) = (cli.home.config.display(), Config::load(&cli.home.config));
    let hub_pid = presence::running(cli.home).map(|hub| hub.pid);
    let hub = hub(cli).await;
    let errors = hub_errors(cli, hub.ok && hub_pid.is_some()).await;
    // They are past, and so no problem by themselves.
    let errors = &errors[errors.len().saturating_sub(ERRORS_SHOWN)..];
    let mut findings = vec![
        match &config {
            Ok(_) if !cli.home.config.exists() => fine(format!("There is no {file}, and none is needed.")),
            Ok(_) => fine(format!("{file} is valid.")),
            Err(error) => trouble(&error.message),
        },
        hub,
        web_port(cli.connection.web_port.unwrap_or(DEFAULT_WEB_PORT), hub_pid),
    ];
    if hub_pid.is_some() && presence::in_files(cli.home).is_none() {
        findings.push(trouble(format!(
            "The hub's files in {} were deleted, or could not be written. After `uartist stop` the next hub makes them anew.",
            cli.home.state.display()
        )));
    }
    let (config, asked) = (config.unwrap_or_default(), cli.connection.port.as_deref());
    let hint = asked.and_then(|asked| device_hint(&config, &cli.home.config, asked));
    match addresses(asked, &config) {
        Ok(addresses) if addresses.is_empty() => findings.push(trouble(
            "No serial port was found. Check that the cable carries data, and that the adapter's driver is installed.",
        )),
        Ok(addresses) => findings.extend(addresses.iter().map(|address| match address {
            Address::Serial(path) => match (port(path, hub_pid), &hint) {
                (finding, Some(hint)) if !finding.ok && !path.exists() => trouble(format!("{} {hint}", finding.text)),
                (finding, _) => finding,
            },
            Address::Demo | Address::Loop => fine(format!("{address} is built in.")),
            _ => fine(format!("{address} was not tried: connecting can reset a board.")),
        })),
        Err(error) => findings.push(trouble(error.message)),
    }
    if let Err(error) = cli.home.state.metadata().map_or(Ok(()), |_| cli.home.check_writable()) {
        findings.push(trouble(format!("{error} No log can be kept.")));
    }
    findings.extend(meddlers());
    let is_well = findings.iter().all(|finding| finding.ok);
    let line = |finding: &Finding| format!("{} {}", if finding.ok { "ok     " } else { "PROBLEM" }, finding.text);
    cli.print(&json!({ "status": "ok", "findings": findings, "errors": errors }), || {
        let mut lines: Vec<String> = findings.iter().map(line).collect();
        if !errors.is_empty() {
            lines.push(format!("\nThe hub's last errors, from {}:", diagnostics::file_in(&cli.home.state).display()));
        }
        [&lines[..], errors].concat().join("\n")
    });
    Ok(i32::from(!is_well))
}

async fn hub(cli: &Cli<'_>) -> Finding {
    let Some(hub) = presence::running(cli.home) else {
        let folder = cli.home.state.display();
        return fine(format!("No hub is running; the first call starts one. Its files go in {folder}."));
    };
    // Before any call, which would replace a hub that is idle.
    if !hub.is_this_build() {
        return trouble(format!(
            "The hub (pid {}, version {}) is another build than this program. `uartist stop` ends it, and closes its ports.",
            hub.pid, hub.version
        ));
    }
    match cli.call("serial_status", json!({})).await {
        Ok(status) => {
            let ports: Vec<&str> =
                status.get("port").into_iter().chain(items(&status["open_ports"])).map(text).collect();
            let open = if ports.is_empty() { "no port".into() } else { ports.join(", ") };
            fine(format!("The hub (version {}, pid {}) answers, and has {open} open.", hub.version, hub.pid))
        }
        Err(error) => trouble(error.message),
    }
}

/// A hub that answers also has those that it could not write down.
async fn hub_errors(cli: &Cli<'_>, is_answering: bool) -> Vec<String> {
    if is_answering && let Ok(result) = cli.call("diagnostics", json!({})).await {
        return items(&result["errors"]).map(|error| text(error).to_owned()).collect();
    }
    diagnostics::read(&cli.home.state)
}

/// What `port` stands for, or without one every port that is listed.
fn addresses(port: Option<&str>, config: &Config) -> Result<Vec<Address>> {
    let device = port.and_then(|port| config.device(port)).map(|(_, device)| device);
    match (device.map(|device| &device.port), port) {
        (Some(Some(path)), _) => return Ok(vec![Address::parse(path, None)?]),
        (None, Some(path)) => return Ok(vec![Address::parse(path, std::env::current_dir().ok().as_deref())?]),
        _ => {}
    }
    let mut found = list::ports()?;
    found.retain(|found| device.is_none_or(|device| found.usb.as_ref().is_some_and(|usb| device.matches(usb))));
    Ok(found.into_iter().map(|found| Address::Serial(found.path.into())).collect())
}

fn web_port(number: u16, hub: Option<u32>) -> Finding {
    let failure = |address: IpAddr| TcpListener::bind((address, number)).err();
    // Any other failure there means only that this computer has no IPv6.
    let on_ipv6 = || failure(Ipv6Addr::LOCALHOST.into()).filter(|cause| cause.kind() == ErrorKind::AddrInUse);
    match failure(Ipv4Addr::LOCALHOST.into()).or_else(on_ipv6) {
        None if number == 0 => return fine("Any free web port will be used."),
        None => return fine(format!("Web port {number} is free.")),
        Some(cause) if cause.kind() == ErrorKind::AddrInUse => {}
        Some(cause) => return trouble(format!("Web port {number} can't be used: {cause}. Choose another.")),
    }
    let holder = match listener_on(number) {
        Some((pid, _)) if Some(pid) == hub => return fine(format!("Web port {number} is served by the hub.")),
        Some((_, name)) => name,
        None if hub.is_some() && !cfg!(target_os = "linux") => {
            return fine(format!("Web port {number} is in use, by the hub if `uartist status` shows it."));
        }
        None => "another program".into(),
    };
    if number == DEFAULT_WEB_PORT {
        fine(format!("Web port {number} is taken by {holder}, so the next free one is used."))
    } else {
        trouble(format!("Web port {number} is taken by {holder}."))
    }
}

/// Its pid and description, if Linux shows them to this user.
#[cfg(target_os = "linux")]
fn listener_on(number: u16) -> Option<(u32, String)> {
    use procfs::net::{TcpState, tcp, tcp6};

    use crate::host::occupant;
    let mut sockets = [tcp(), tcp6()].into_iter().flatten().flatten();
    let socket = sockets.find(|socket| socket.state == TcpState::Listen && socket.local_address.port() == number)?;
    let pid = occupant::of_socket(socket.inode)?;
    Some((pid, occupant::describe(pid)))
}

#[cfg(not(target_os = "linux"))]
fn listener_on(_number: u16) -> Option<(u32, String)> {
    None
}

#[cfg(unix)]
fn port(path: &Path, hub: Option<u32>) -> Finding {
    use std::os::unix::fs::FileTypeExt;

    use rustix::fs::Access;

    use crate::host::occupant;
    let name = path.display();
    let Ok(resolved) = path.canonicalize() else {
        return trouble(format!("{name} does not exist. `uartist --list` shows the ports."));
    };
    if !resolved.metadata().is_ok_and(|metadata| metadata.file_type().is_char_device()) {
        return trouble(format!("{name} is not a serial port."));
    }
    if rustix::fs::access(&resolved, Access::READ_OK | Access::WRITE_OK).is_err() {
        return trouble(occupant::permission_denied(path).message);
    }
    match &occupant::rivals(&resolved)[..] {
        [] if cfg!(target_os = "linux") => fine(format!("You may open {name}, and no program of yours holds it.")),
        [] => fine(format!("You may open {name}. `lsof {name}` shows whether a program holds it.")),
        [only] if Some(only) == hub.map(occupant::describe).as_ref() => fine(format!("{name} is open in the hub.")),
        holders => trouble(format!("{name} is open in {}. Close it there first.", holders.join(", "))),
    }
}

#[cfg(windows)]
fn port(path: &Path, _hub: Option<u32>) -> Finding {
    let name = path.display();
    if list::ports().unwrap_or_default().iter().any(|found| Path::new(&found.path) == path) {
        fine(format!("{name} is there. Only opening it would show whether it is free, and that can reset a board."))
    } else {
        trouble(format!("{name} is not among the ports that Windows lists. `uartist --list` shows them."))
    }
}

#[cfg(target_os = "linux")]
fn process_names() -> Vec<String> {
    let processes = procfs::process::all_processes().into_iter().flatten().flatten();
    processes.filter_map(|process| Some(process.stat().ok()?.comm)).collect()
}

#[cfg(not(target_os = "linux"))]
fn process_names() -> Vec<String> {
    Vec::new()
}

/// They run as root, so their hold on a port can't be seen; that they run can.
fn meddlers() -> Vec<Finding> {
    let names = process_names();
    let advice = [
        (
            "ModemManager",
            "It sends AT commands to new ports, and holds them for some seconds. If you have no modem: `sudo systemctl disable --now ModemManager`.",
        ),
        (
            "brltty",
            "It claims CH340 and CP210x adapters, whose ports then vanish. If you use no braille display, uninstall it.",
        ),
    ];
    let running = advice.iter().filter(|(name, _)| names.iter().any(|running| running == name));
    running.map(|(name, advice)| trouble(format!("{name} is running. {advice}"))).collect()
}
