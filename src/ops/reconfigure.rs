//! Applies a change of `config.toml` to the consoles that are open, so that it needs no reconnect.

use std::sync::Arc;

use super::{Call, TURN_PATIENCE};
use crate::base::error::Result;
use crate::config::{Config, ConsoleOptions, Device};
use crate::console::Author;
use crate::console::conversation::Wire;
use crate::journal::event::{Event, Options};
use crate::port::{Handle, Port};

pub async fn follow_config(call: &Call) {
    let Some((old, new)) = call.registry.config_change() else { return };
    for port in call.registry.entries().into_iter().map(|entry| entry.port).filter(|port| port.is_console()) {
        if let Err(error) = apply(call, &port, &old, &new).await {
            port.note(format!("a change of config.toml was not applied: {error}"));
        }
    }
}

/// Only what has changed, so that a caller's own arguments stay otherwise.
async fn apply(call: &Call, port: &Arc<Port>, old: &Config, new: &Config) -> Result<()> {
    let unnamed = Device::default();
    let device_in = |config| call.registry.devices_of(config, port).first().map_or(&unnamed, |found| found.1);
    let (before, device) = (device_in(old), device_in(new));
    let (was, is) = (before.console.checked(&old.profiles)?, device.console.checked(&new.profiles)?);
    if was != is {
        let present = port.observer(|observer| observer.options.clone()).unwrap_or_default();
        let profile = if was.device == is.device { present.device } else { is.device };
        let encoding = (was.encoding != is.encoding).then(|| is.encoding.unwrap_or("utf-8".into()));
        let options = ConsoleOptions {
            device: profile.or(Some("auto".into())),
            encoding,
            prompt_regex: is.prompt_regex.filter(|source| Some(source) != was.prompt_regex.as_ref()),
            mark: (was.mark != is.mark).then(|| is.mark.unwrap_or(true)),
            ..ConsoleOptions::default()
        };
        let options: Options = options.checked(&new.profiles)?;
        port.record(Event::Configured(options.into()));
    }
    let folder = call.caller.folder();
    if let Some(elf) = device.elf_from(folder).filter(|elf| Some(elf) != before.elf_from(folder).as_ref()) {
        port.set_elf(elf).await;
    }
    if let Some(baudrate) = device.line.baudrate.filter(|&rate| Some(rate) != before.line.baudrate) {
        let mut wire = Handle::new(port.clone(), Author::Person, "config.toml".into(), call.cancel.clone());
        let _turn = wire.take_turn("a new rate", TURN_PATIENCE).await?;
        wire.set_baudrate(baudrate).await?;
        port.note(format!("baud rate {baudrate} by config.toml"));
    }
    Ok(())
}
