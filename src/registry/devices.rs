//! Which named devices a port is, under whichever name it was opened.

use std::sync::Arc;

use super::Registry;
use crate::config::{Config, Device};
use crate::link::Address;
use crate::port::Port;

/// A name for the port's own files.
pub fn file_name(port: &str) -> String {
    let name = port.strip_prefix("/dev/").unwrap_or(port).replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
    let name = name[name.ceil_char_boundary(name.len().saturating_sub(100))..].trim_matches('_');
    // Windows takes a folder called COM3 for the port itself.
    if cfg!(windows) { format!("port_{name}") } else { name.to_owned() }
}

impl Registry {
    /// The named devices that this port may be. The one by whose name it was opened comes first.
    pub fn devices_of<'a>(&self, config: &'a Config, port: &Arc<Port>) -> Vec<(&'a String, &'a Device)> {
        let is_at = |path: &String| {
            let entry = Address::parse(path, None).ok().and_then(|address| self.at(&address));
            entry.is_some_and(|entry| Arc::ptr_eq(&entry.port, port))
        };
        let is_port = |(name, device): &(&String, &Device)| {
            **name == port.name
                || device.port.as_ref().is_some_and(is_at)
                || port.usb.as_ref().is_some_and(|usb| device.matches(usb))
        };
        let mut devices: Vec<_> = config.devices.iter().filter(is_port).collect();
        devices.sort_by_key(|(name, _)| **name != port.name);
        devices
    }
}
