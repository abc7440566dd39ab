//! The operations that only look: ports, status and screen.

use schemars::JsonSchema;
use serde::Serialize;

use crate::base::error::Result;
use crate::console::State;
use crate::console::conversation::Wire;
use crate::link::{Address, labgrid, list};
use crate::ops::session::{News, Session};
use crate::ops::{AnyPort, Call, NoArguments, blocking};
use crate::port::status::Status;

#[derive(Serialize, JsonSchema)]
pub struct Version {
    name: &'static str,
    version: &'static str,
}

pub async fn version(_: Call, _: NoArguments) -> Result<Version> {
    Ok(Version { name: env!("CARGO_PKG_NAME"), version: env!("CARGO_PKG_VERSION") })
}

#[derive(Serialize, JsonSchema)]
pub struct Diagnostics {
    errors: Vec<String>,
}

pub async fn diagnostics(_: Call, _: NoArguments) -> Result<Diagnostics> {
    Ok(Diagnostics { errors: crate::host::diagnostics::lines() })
}

#[derive(Default, Serialize, JsonSchema)]
struct Listed {
    port: String,
    description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    vid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    serial_number: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    open_by: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Ports {
    ports: Vec<Listed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

fn listed_place(place: labgrid::Description) -> Listed {
    let description = if place.comment.is_empty() { "labgrid place".into() } else { place.comment };
    let open_by = Vec::from_iter(place.holder);
    Listed { port: format!("labgrid://{}", place.name), description, open_by, ..Listed::default() }
}

pub async fn list(call: Call, _: NoArguments) -> Result<Ports> {
    let (config, open) = (call.registry.config()?, call.registry.entries());
    let mut ports = blocking(|| {
        let describe = |found: list::Found| Listed {
            #[cfg(unix)]
            open_by: crate::host::occupant::holders(found.path.as_ref()),
            vid: found.usb.as_ref().map(|usb| format!("{:04x}", usb.vid)),
            pid: found.usb.as_ref().map(|usb| format!("{:04x}", usb.pid)),
            serial_number: found.usb.and_then(|usb| usb.serial_number),
            port: found.path,
            description: found.description,
            #[cfg(not(unix))]
            open_by: Vec::new(),
        };
        Ok(list::ports()?.into_iter().map(describe).collect::<Vec<_>>())
    })
    .await?;
    for (name, device) in &config.devices {
        let description =
            format!("Named device on {}", device.port.as_ref().or(device.usb.as_ref()).map_or("", String::as_str));
        ports.push(Listed { port: name.clone(), description, ..Listed::default() });
    }
    let mut warning = None;
    if call.caller.labgrid.has_coordinator() {
        match labgrid::places(&call.caller.labgrid).await {
            Ok(places) => ports.extend(places.into_iter().map(listed_place)),
            Err(error) => warning = Some(format!("labgrid's places are missing from this list. {error}")),
        }
    }
    for entry in open {
        let (node, holders) = (entry.port.node().to_string(), entry.port.holders());
        if !ports.iter().any(|listed| listed.port == entry.port.name) {
            let description = if entry.port.address == Address::Demo { "Simulated board" } else { "Open in uartist" };
            ports.push(Listed { port: entry.port.name.clone(), description: description.into(), ..Listed::default() });
        }
        for listed in ports.iter_mut().filter(|listed| listed.port == entry.port.name || listed.port == node) {
            listed.open_by.extend(holders.iter().cloned());
        }
    }
    Ok(Ports { ports, warning })
}

#[derive(Serialize, JsonSchema)]
pub struct PlainPort {
    port: String,
    description: String,
    /// As pyserial spells it.
    hwid: String,
}

pub async fn list_plainly(_: Call, _: NoArguments) -> Result<Vec<PlainPort>> {
    let describe = |found: list::Found| {
        let hwid = found.usb.map_or("n/a".into(), |usb| {
            let field = |name, value: Option<String>| value.map(|value| format!(" {name}={value}")).unwrap_or_default();
            format!(
                "USB VID:PID={:04X}:{:04X}{}{}",
                usb.vid,
                usb.pid,
                field("SER", usb.serial_number),
                field("LOCATION", usb.location)
            )
        });
        PlainPort { port: found.path, description: found.description, hwid }
    };
    Ok(blocking(list::ports).await?.into_iter().map(describe).collect())
}

#[derive(Serialize, JsonSchema)]
pub struct Overview {
    connected: bool,
    #[serde(flatten)]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    web_url: Option<String>,
    /// The open ports, when no one of them is meant.
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    open_ports: Vec<String>,
}

pub async fn status(call: Call, request: AnyPort) -> Result<Overview> {
    call.find_subject(request.port.as_deref());
    let Ok(entry) = call.registry.find(&call.caller, request.port.as_deref()) else {
        let connected = request.port.is_none() && !call.registry.candidates(&call.caller).is_empty();
        let open_ports = call.registry.entries().iter().map(|entry| entry.port.name.clone()).collect();
        return Ok(Overview { connected, status: None, web_url: None, open_ports });
    };
    if !call.caller.role.is_command_line() {
        entry.port.show_state(call.caller.id);
    }
    Ok(Overview {
        connected: true,
        status: Some(entry.port.status()),
        web_url: entry.web_port.map(|served| served.base_url()),
        open_ports: Vec::new(),
    })
}

#[derive(Serialize, JsonSchema)]
pub struct Screen {
    screen: String,
    cursor: Cursor,
    state: State,
}

/// From 1, as a terminal counts.
#[derive(Serialize, JsonSchema)]
struct Cursor {
    row: usize,
    col: usize,
}

pub async fn screen(call: Call, request: AnyPort) -> Result<Screen> {
    let session = Session::console(&call, request.port.as_deref())?;
    let (rows, (col, row)) =
        session.handle.observer(|observer| (observer.shown().terminal.rows(), observer.shown().terminal.cursor()));
    Ok(Screen {
        screen: rows.join("\n").trim_end().into(),
        cursor: Cursor { row: row + 1, col: col + 1 },
        state: session.state(),
    })
}

/// For a caller whose last tool has no `alerts` in its result.
pub async fn new_alerts(call: Call, request: AnyPort) -> Result<News> {
    let mut session = Session::console(&call, request.port.as_deref())?;
    session.await_reports().await;
    Ok(News { alerts: session.take_alerts(), ..News::default() })
}
