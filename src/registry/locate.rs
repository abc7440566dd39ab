//! From what a caller calls a port to its address, by `config.toml`.

use std::path::Path;

use super::Caller;
use crate::base::error::{Code, Error, Result};
use crate::config::{Config, Device};
use crate::link::Address;
use crate::link::list::{self, Found};

/// The name to go by and the address, for a port or a named device.
pub async fn locate(config: &Config, caller: &Caller, port: &str) -> Result<(String, Address)> {
    let (name, mut address) = match config.device(port) {
        None => {
            let address = Address::parse(port, caller.folder())?;
            (address.to_string(), address)
        }
        Some((name, Device { port: Some(path), .. })) => (name.clone(), Address::parse(path, None)?),
        Some((name, device)) => {
            let present = tokio::task::spawn_blocking(list::ports).await.map_err(Error::of_panic)??;
            (name.clone(), Address::parse(&usb_path(name, device, present)?, None)?)
        }
    };
    if let Address::Labgrid(place) = &mut address {
        place.client = caller.labgrid.clone();
    }
    Ok((name, address))
}

fn usb_path(name: &str, device: &Device, mut ports: Vec<Found>) -> Result<String> {
    ports.retain(|found| found.usb.as_ref().is_some_and(|usb| device.matches(usb)));
    // With a vendor's driver beside its own, macOS has two names for one port.
    if cfg!(target_os = "macos") {
        ports.dedup_by(|one, other| one.usb == other.usb);
    }
    match &ports.into_iter().map(|found| found.path).collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        [] => Err(Code::NoSuchPort.error(format!("No USB adapter matches the device \"{name}\". Is it plugged in?"))),
        several => Err(Code::Config.error(format!(
            "The device \"{name}\" matches {}. Add the serial number to its `usb`, or a `usb_interface`.",
            several.join(" and ")
        ))),
    }
}

/// For a port that could as well have been meant as a device's name.
pub fn device_hint(config: &Config, file: &Path, port: &str) -> Option<String> {
    let port = port.trim();
    if config.device(port).is_some() || port.contains(['/', '\\']) {
        return None;
    }
    let names = config.devices.keys().cloned().collect::<Vec<_>>().join(", ");
    let others = if names.is_empty() { String::new() } else { format!(", only {names}") };
    Some(format!("{} names no device \"{port}\"{others}.", file.display()))
}

pub fn is_allowed(config: &Config, address: &Address) -> bool {
    let Some(allowed) = config.allowed_ports.as_ref().filter(|_| !matches!(address, Address::Demo | Address::Loop))
    else {
        return true;
    };
    allowed.iter().any(|entry| {
        let spelled = Address::parse(entry, None).ok();
        let pattern =
            regex::escape(&spelled.as_ref().map_or_else(|| entry.clone(), Address::to_string)).replace(r"\*", "[^/]*");
        let matches =
            |name: String| regex::Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(&name));
        matches(address.to_string())
            || matches(address.resolved().to_string())
            || spelled.is_some_and(|spelled| spelled.resolved() == address.resolved())
    })
}
