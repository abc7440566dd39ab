//! Opens a port once, however many ask for it, and closes it when the last holder has gone.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::OwnedMutexGuard;

use super::guards::guarded_devices;
use super::locate::{device_hint, is_allowed, locate};
use super::web_port::WebPort;
use super::{Caller, Entry, Registry};
use crate::base::error::{Code, Result};
use crate::base::line_settings::{LineOptions, Settings};
use crate::config::Config;
use crate::console::State;
use crate::host::diagnostics;
use crate::link::{Address, list};
use crate::port::Port;
use crate::port::jobs::PortNames;

const MOST_PORTS: usize = 256;
const MOST_CLOSED_TIMELINES: usize = 16;
/// For labgrid's client to find the console of a place that was acquired anew.
const RENEWAL: Duration = Duration::from_secs(20);
/// For the jobs, when the hub stops. `uartist stop` waits a little longer.
const WINDING_UP: Duration = Duration::from_secs(30);

/// A port that a caller asked for, with the device's gate held.
pub struct Target {
    name: String,
    address: Address,
    /// What else to say if there is no such port.
    hint: Option<String>,
    _gate: OwnedMutexGuard<()>,
}

pub struct Closing {
    /// Those for whom the port stays open.
    pub holders: Vec<String>,
    /// What was lost, or could not be given back.
    pub warning: Option<String>,
}

impl Registry {
    async fn gate(&self, address: &Address) -> OwnedMutexGuard<()> {
        let gate = {
            let mut gates = self.gates.lock();
            gates.retain(|_, gate| gate.strong_count() > 0);
            let slot = gates.entry(address.resolved().to_string()).or_default();
            let gate = slot.upgrade().unwrap_or_default();
            *slot = Arc::downgrade(&gate);
            gate
        };
        gate.lock_owned().await
    }

    pub async fn target(&self, config: &Config, caller: &Caller, port: &str) -> Result<Target> {
        let (name, address) =
            match self.entries().iter().find(|entry| entry.port.name == port && config.device(port).is_some()) {
                // A named device that is unplugged just now can still be attached to.
                Some(entry) => (entry.port.name.clone(), entry.port.address.clone()),
                None => locate(config, caller, port).await?,
            };
        let hint = device_hint(config, &self.home.config, port);
        if config.device(port).is_none() && !is_allowed(config, &address) {
            let file = self.home.config.display();
            let hint = hint.map(|hint| format!(" {hint}")).unwrap_or_default();
            return Err(Code::Forbidden.error(format!("{address} is not among the `allowed_ports` of {file}.{hint}")));
        }
        Ok(Target { _gate: self.gate(&address).await, name, address, hint })
    }

    /// Whether there is such a port just now. Only opening one on the network would tell.
    pub async fn is_present(&self, config: &Config, caller: &Caller, port: &str) -> Result<bool> {
        match locate(config, caller, port).await {
            Ok((_, Address::Serial(path))) if cfg!(windows) => {
                Ok(list::ports()?.iter().any(|found| Path::new(&found.path) == path))
            }
            Ok((_, Address::Serial(path))) => Ok(path.exists()),
            Err(error) if error.code == Code::NoSuchPort => Ok(false),
            located => located.map(|_| true),
        }
    }

    pub fn already_open(&self, target: &Target) -> Option<Entry> {
        self.at(&target.address)
    }

    /// Opens the port, or checks that the open one is as asked. Nothing has
    /// been read from a new one until the caller next awaits.
    pub async fn open(
        &self,
        config: &Config,
        caller: &Caller,
        target: &Target,
        options: LineOptions,
    ) -> Result<Arc<Port>> {
        let guarded = guarded_devices(config, &target.address).await?;
        if !caller.is_page() && self.already_open(target).is_none() {
            self.check_opening(&guarded, &target.address, options).await?;
        }
        let port = self.open_or_attach(target, options).await?;
        self.configure_approvals(config, &guarded, &port);
        Ok(port)
    }

    async fn open_or_attach(&self, target: &Target, options: LineOptions) -> Result<Arc<Port>> {
        if let Some(Entry { port, lease, .. }) = self.already_open(target) {
            let present = port.settings();
            if options.over(present)? != present {
                let advice =
                    "Leave the settings out to attach, change the rate with the `baud` action, or close it first.";
                let error = Code::SettingsDiffer.error(format!("{} is open at {present}. {advice}", port.name));
                return Err(
                    error.with(serde_json::json!({ "baudrate": present.baudrate, "settings": present.framing() }))
                );
            }
            if options.outputs.levels().any(|(signal, level)| port.level(signal) != level) {
                let advice = "Leave `dtr` and `rts` out to attach, or set them with the `lines` action.";
                return Err(Code::SettingsDiffer.error(format!("{} is open with other levels. {advice}", port.name)));
            }
            if let Some(lease) = lease.filter(|_| port.state() == State::Unplugged) {
                lease.renew().await?;
                port.resume(RENEWAL).await?;
            }
            return Ok(port);
        }
        if self.entries.lock().len() >= MOST_PORTS {
            return Err(Code::TooLarge.error(format!("{MOST_PORTS} ports are open, which is the limit.")));
        }
        self.jobs
            .check_no_flasher(&PortNames { name: target.name.clone(), address: Some(target.address.to_string()) })?;
        let entry = self.open_anew(target, options).await.map_err(|mut error| {
            diagnostics::error(format!("{} could not be opened. {error}", target.name));
            if let Some(hint) = target.hint.as_ref().filter(|_| error.code == Code::NoSuchPort) {
                error.message = format!("{} {hint}", error.message);
            }
            error
        })?;
        self.restore_activity(&entry.port);
        self.entries.lock().push(entry.clone());
        self.changed.send_replace(());
        Ok(entry.port)
    }

    async fn open_anew(&self, target: &Target, options: LineOptions) -> Result<Entry> {
        let (name, mut settings) = (target.name.clone(), options.over(Settings::default())?);
        let Address::Labgrid(place) = &target.address else {
            let port = Port::open(name, target.address.clone(), settings, options.outputs).await?;
            return Ok(Entry { port, web_port: None, lease: None });
        };
        let lease = place.lease().await?;
        settings.baudrate = options.baudrate.or(lease.baudrate).unwrap_or(settings.baudrate);
        match Port::open(name, Address::Labgrid(lease.place.clone()), settings, options.outputs).await {
            Ok(port) => Ok(Entry { port, web_port: None, lease: Some(lease.into()) }),
            Err(mut error) => {
                if let Some(warning) = lease.end().await {
                    error.message = format!("{} {warning}", error.message);
                }
                Err(error)
            }
        }
    }

    pub fn show_on(&self, port: &Arc<Port>, web_port: Arc<WebPort>) {
        if let Some(entry) = self.entries.lock().iter_mut().find(|entry| Arc::ptr_eq(&entry.port, port)) {
            entry.web_port = Some(web_port);
        }
        self.changed.send_replace(());
    }

    /// Closes the port unless someone holds it.
    pub async fn close_if_free(&self, port: &Arc<Port>) -> Closing {
        let _gate = self.gate(&port.address).await;
        let holders = port.holders();
        let entry = self.entries().into_iter().find(|entry| Arc::ptr_eq(&entry.port, port));
        let Some(entry) = entry.filter(|_| holders.is_empty()) else { return Closing { holders, warning: None } };
        let warning = self.close(entry).await;
        self.entries.lock().retain(|entry| !Arc::ptr_eq(&entry.port, port));
        self.changed.send_replace(());
        Closing { holders, warning }
    }

    pub async fn close_all(&self) {
        self.is_closing.store(true, Ordering::Relaxed);
        let _ = tokio::time::timeout(WINDING_UP, self.jobs.wind_up()).await;
        let entries = std::mem::take(&mut *self.entries.lock());
        futures_util::future::join_all(entries.into_iter().map(|entry| self.close(entry))).await;
    }

    async fn close(&self, Entry { port, lease, .. }: Entry) -> Option<String> {
        self.keep_activity(&port);
        let mut warnings = Vec::new();
        if let Some(lost) = port.close().await {
            warnings.push(lost.to_string());
            self.lost_lines.lock().insert(lost.folder, lost.count);
        }
        if let Some(lease) = lease {
            warnings.extend(lease.end().await);
        }
        for warning in &warnings {
            diagnostics::error(warning);
        }
        if warnings.is_empty() { None } else { Some(warnings.join(" ")) }
    }

    fn keep_activity(&self, port: &Port) {
        let mut closed = self.closed_activity.lock();
        if closed.len() == MOST_CLOSED_TIMELINES {
            closed.pop_front();
        }
        closed.push_back((port.name.clone(), port.activity_at_close()));
    }

    fn restore_activity(&self, port: &Port) {
        let mut closed = self.closed_activity.lock();
        if let Some(index) = closed.iter().position(|(name, _)| *name == port.name)
            && let Some((_, activities)) = closed.remove(index)
        {
            port.set_earlier_activity(activities);
        }
    }

    /// How many lines the last log in this folder has lost. Its successor counts them in the file.
    pub fn take_lost_lines(&self, folder: &Path) -> u64 {
        self.lost_lines.lock().remove(folder).unwrap_or_default()
    }
}
