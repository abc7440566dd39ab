//! What `config.toml` and a person's earlier choice say about a port, under whichever name it was opened.

use std::path::PathBuf;
use std::sync::Arc;

use super::Registry;
use crate::base::error::Result;
use crate::config::{Config, Device};
use crate::host::home;
use crate::link::Address;
use crate::port::Port;
use crate::port::approval::Confirm;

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

    fn confirm_file(&self, port: &Port) -> PathBuf {
        self.home.state.join("ports").join(file_name(&port.address.resolved().to_string()) + ".confirm")
    }

    /// Keeps a person's choice, which an agent could otherwise undo by closing the port.
    pub fn remember_confirm(&self, port: &Port, confirm: Confirm) -> Result<()> {
        // If this fails, so does the write, with the cause.
        let _ = home::create_private_folder(&self.home.state.join("ports"));
        home::write_private(&self.confirm_file(port), serde_json::json!(confirm).to_string().as_bytes())
    }

    pub fn confirm_of_closed(&self, device: &Device) -> Confirm {
        device.confirm
    }

    /// The strictest of all that speak of the port applies.
    pub(super) fn configure_approvals(&self, config: &Config, port: &Arc<Port>) {
        let devices = self.devices_of(config, port);
        let remembered = std::fs::read(self.confirm_file(port)).unwrap_or_default();
        let remembered: Confirm = serde_json::from_slice(&remembered).unwrap_or_default();
        let confirm = devices.iter().map(|(_, device)| device.confirm).fold(remembered, Confirm::max);
        port.configure_approvals(confirm, devices.iter().any(|(_, device)| device.read_only));
    }
}
