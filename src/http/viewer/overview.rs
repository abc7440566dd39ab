//! Tells a page what it can connect to, and the status of its ports whenever that changes.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_all;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::protocol::{NamedDevice, PortView, ToPage};
use crate::base::line_settings::{Settings, StopBits};
use crate::config::Device;
use crate::console::profile;
use crate::ops::page::takeover::has_command_to_stop;
use crate::port::Port;
use crate::registry::Registry;

const AT_MOST_EVERY: Duration = Duration::from_millis(120);
/// Silence settles a state without any event, so after the last one we look again at these intervals.
const SECOND_LOOKS: [Duration; 2] = [Duration::from_millis(700), Duration::from_secs(3)];

pub fn hello(registry: &Registry, read_only: bool) -> ToPage {
    let config = registry.config().unwrap_or_default();
    // Whoever may only watch has no business with the accounts.
    let devices = if read_only { Vec::new() } else { config.devices.iter().map(named_device).collect() };
    let profiles = profile::names(&config.profiles);
    ToPage::Hello { version: env!("CARGO_PKG_VERSION"), read_only, devices, profiles }
}

fn named_device((name, device): (&String, &Device)) -> NamedDevice {
    let Settings { baudrate, bytesize, parity, stop_bits, flow_control } =
        device.line.over(Settings::default()).unwrap_or_default();
    NamedDevice {
        name: name.clone(),
        baudrate,
        bytesize,
        parity,
        stopbits: match stop_bits {
            StopBits::One => 1.0,
            StopBits::OneAndAHalf => 1.5,
            StopBits::Two => 2.0,
        },
        flow_control,
        login_user: device.console.login_user.clone(),
        device: device.console.device.clone(),
        encoding: device.console.encoding.clone(),
    }
}

fn view_of(port: &Port) -> PortView {
    PortView {
        status: port.status(),
        id: port.id,
        log_version: port.log_version().unwrap_or(0),
        least_rows: port.least_rows(),
        size_may_differ: port.size_may_differ(),
        has_command: port.observer(has_command_to_stop) == Some(true),
    }
}

/// Runs until the page has gone. Each of `followers` is sent after a list that is newer than itself.
pub async fn report(
    registry: Arc<Registry>,
    web_port: u16,
    outbox: mpsc::Sender<ToPage>,
    mut followers: mpsc::Receiver<ToPage>,
) {
    let mut follower = None;
    let (mut told, mut second_looks) = (Value::Null, SECOND_LOOKS.iter());
    loop {
        let (mut changes, mut ports) = (vec![registry.changed.subscribe()], Vec::new());
        for entry in registry.shown_on(web_port) {
            changes.push(entry.port.changes());
            // One that is closing would show as unplugged.
            if !entry.port.is_closed() {
                ports.push(view_of(&entry.port));
            }
        }
        let present = json!(ports);
        if present != told && outbox.send(ToPage::Ports { ports }).await.is_err() {
            return;
        }
        told = present;
        if let Some(follower) = follower.take() {
            let _ = outbox.send(follower).await;
        }
        tokio::time::sleep(AT_MOST_EVERY).await;
        let second_look = second_looks.next();
        tokio::select! {
            () = outbox.closed() => return,
            Some(message) = followers.recv() => follower = Some(message),
            _ = select_all(changes.iter_mut().map(|changes| Box::pin(changes.changed()))) => second_looks = SECOND_LOOKS.iter(),
            () = tokio::time::sleep(second_look.copied().unwrap_or_default()), if second_look.is_some() => {}
        }
    }
}
