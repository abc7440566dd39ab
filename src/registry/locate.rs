//! From what a caller calls a port to its address, by `config.toml`.

use super::Caller;
use crate::config::{Config, Device};
use crate::error::{Code, Result};
use crate::link::{Address, list};

/// The name to go by and the address, for a port or a named device.
pub fn locate(config: &Config, caller: &Caller, port: &str) -> Result<(String, Address)> {
    let Some((name, device)) = config.device(port) else {
        let address = Address::parse(port, caller.folder.as_deref())?;
        return Ok((address.to_string(), address));
    };
    let path = device.port.clone().map_or_else(|| usb_path(name, device), Ok)?;
    Ok((name.clone(), Address::parse(&path, None)?))
}

fn usb_path(name: &str, device: &Device) -> Result<String> {
    let ports = list::ports()?.into_iter().filter(|found| found.usb.as_ref().is_some_and(|usb| device.matches(usb)));
    match &ports.map(|found| found.path).collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        [] => Err(Code::NoSuchPort.error(format!("No USB adapter matches the device \"{name}\". Is it plugged in?"))),
        several => Err(Code::Config.error(format!(
            "The device \"{name}\" matches {}. Add the serial number to its `usb`, or a `usb_interface`.",
            several.join(" and ")
        ))),
    }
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
