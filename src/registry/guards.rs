//! Which of `read_only`, `confirm` and a person's earlier choice apply to a port, under whichever name it is opened.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Registry, file_name};
use crate::base::error::{Code, Error, Result};
use crate::base::line_settings::{FlowControl, LineOptions, Settings};
use crate::config::{Config, Device};
use crate::host::home;
use crate::link::Address;
use crate::link::list::{self, Usb};
use crate::port::Port;
use crate::port::approval::Confirm;
use crate::signals::BOOTLOADER_RATE;

type Named<'a> = (&'a String, &'a Device);

async fn usb_at(address: &Address) -> Result<Option<Usb>> {
    let address = address.clone();
    let find = move || if address.is_hardware() { list::usb_at(&address) } else { None };
    tokio::task::spawn_blocking(find).await.map_err(Error::of_panic)
}

/// The devices with a guard that may be at this address. A `usb` counts for each of several adapters that it matches.
pub async fn guarded_devices<'a>(config: &'a Config, address: &Address) -> Result<Vec<Named<'a>>> {
    let mut found = Vec::new();
    for (name, device) in
        config.devices.iter().filter(|(_, device)| device.read_only || device.confirm != Confirm::None)
    {
        let is_there = match device.port.as_deref().map(|path| Address::parse(path, None)) {
            Some(Ok(own)) => own.may_lead_to(address).await,
            Some(Err(_)) => false,
            None => usb_at(address).await?.is_some_and(|usb| device.matches(&usb)),
        };
        if is_there {
            found.push((name, device));
        }
    }
    Ok(found)
}

/// Whether opening a port so acts on the device where the `usual` way does not: 1200 baud restarts an Arduino, a level
/// holds an ESP32 in reset, and XON/XOFF sends bytes.
fn acts(options: LineOptions, usual: LineOptions, confirm: Confirm) -> Result<bool> {
    let (asked, settings) = (options.or(usual), usual.over(Settings::default())?);
    let wanted = asked.over(Settings::default())?;
    let touches = wanted.baudrate == BOOTLOADER_RATE && settings.baudrate != BOOTLOADER_RATE;
    let sends = wanted.flow_control == FlowControl::XonXoff && settings.flow_control != FlowControl::XonXoff;
    Ok(match confirm {
        Confirm::None => false,
        Confirm::Risky => touches,
        Confirm::All => touches || sends || asked.outputs != usual.outputs,
    })
}

impl Registry {
    /// Refuses line settings that would get past a guard, since no person can be asked before the port is open.
    pub(super) async fn check_opening(
        &self,
        guarded: &[Named<'_>],
        address: &Address,
        options: LineOptions,
    ) -> Result<()> {
        for (name, device) in guarded.iter().filter(|(_, device)| device.read_only) {
            let (asked, configured) = (options.or(device.line), device.line);
            if asked.over(Settings::default())? != configured.over(Settings::default())?
                || asked.outputs != configured.outputs
            {
                return Err(Code::Forbidden.error(format!(
                    "{name} is `read_only` in config.toml, so it opens only with the line settings that it has there. \
                     Leave them out. The port was not opened."
                )));
            }
        }
        let usual = guarded.first().map_or(LineOptions::default(), |(_, device)| device.line);
        if !acts(options, usual, Confirm::All)? {
            return Ok(());
        }
        let remembered = self.remembered_confirm(&[address], usb_at(address).await?.as_ref());
        if acts(options, usual, guarded.iter().map(|(_, device)| device.confirm).fold(remembered, Confirm::max))? {
            return Err(Code::NeedsApproval.error(
                "Opening the port at 1200 baud, with XON/XOFF or with other levels acts on the board, and a person must \
                 allow that here. Connect without them, and use serial_control's baud or lines, which asks. The port \
                 was not opened.",
            ));
        }
        Ok(())
    }

    /// One for each thing by which the device is known again, since a replug may change its node.
    fn confirm_files(&self, addresses: &[&Address], usb: Option<&Usb>) -> Vec<PathBuf> {
        let mut names = Vec::from_iter(usb.map(|Usb { vid, pid, serial_number, location, interface }| {
            let unit = serial_number.as_ref().or(location.as_ref()).map_or("", String::as_str);
            format!("usb-{vid:04x}-{pid:04x}-{unit}-{}", interface.unwrap_or_default())
        }));
        for address in addresses {
            names.extend([address.to_string(), address.resolved().to_string()].into_iter().chain(address.server()));
        }
        names.iter().map(|name| self.home.state.join("ports").join(file_name(name) + ".confirm")).collect()
    }

    fn remembered_confirm(&self, addresses: &[&Address], usb: Option<&Usb>) -> Confirm {
        let read = |file: PathBuf| serde_json::from_slice(&std::fs::read(file).ok()?).ok();
        self.confirm_files(addresses, usb).into_iter().filter_map(read).max().unwrap_or_default()
    }

    /// Keeps a person's choice, which an agent could otherwise undo by closing the port.
    pub fn remember_confirm(&self, port: &Port, confirm: Confirm) -> Result<()> {
        // If this fails, so does the write, with the cause.
        let _ = home::create_private_folder(&self.home.state.join("ports"));
        let files = self.confirm_files(&[&port.address, &port.node()], port.usb.as_ref());
        files.iter().try_for_each(|file| home::write_private(file, serde_json::json!(confirm).to_string().as_bytes()))
    }

    pub fn confirm_of_closed(&self, device: &Device) -> Confirm {
        let address = device.port.as_deref().and_then(|path| Address::parse(path, None).ok());
        device.confirm.max(self.remembered_confirm(&Vec::from_iter(address.as_ref()), None))
    }

    /// The strictest of all that speak of the port applies.
    pub(super) fn configure_approvals(&self, config: &Config, guarded: &[Named<'_>], port: &Arc<Port>) {
        let devices = [guarded, &self.devices_of(config, port)].concat();
        let remembered = self.remembered_confirm(&[&port.address, &port.node()], port.usb.as_ref());
        let confirm = devices.iter().map(|(_, device)| device.confirm).fold(remembered, Confirm::max);
        port.configure_approvals(confirm, devices.iter().any(|(_, device)| device.read_only));
    }
}
