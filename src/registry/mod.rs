//! The hub's open ports: finding one by any of its names, opening it once, and closing it when the
//! last holder has gone.

mod linger;
mod locate;
mod role;
pub mod web_port;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, watch};

use crate::config::Config;
use crate::console::State;
use crate::error::{Code, Error, Result};
use crate::home::Home;
use crate::line::{LineOptions, Settings};
use crate::link::Address;
use crate::port::Port;
use locate::{is_allowed, locate};
pub use role::{Caller, Role};
use web_port::{Access, Listen, WebPort};

const MOST_PORTS: usize = 256;
const MOST_NAMED_CALLERS: usize = 1024;
const LONGEST_NAME: usize = 60;

#[derive(Clone)]
pub struct Entry {
    pub port: Arc<Port>,
    /// None while only the byte tools have it; then every page shows it.
    pub web_port: Option<Arc<WebPort>>,
}

pub struct Registry {
    pub home: Home,
    pub token: String,
    /// Ticks when a port or a web port comes or goes.
    pub changed: watch::Sender<()>,
    listen: Listen,
    web_ports: Mutex<Vec<Weak<WebPort>>>,
    /// Web ports that a standalone run keeps up with no port, by caller.
    held_web_ports: Mutex<Vec<(u64, Arc<WebPort>)>>,
    entries: Mutex<Vec<Entry>>,
    /// One opening or closing at a time for each device.
    gates: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
    named_callers: Mutex<HashMap<String, u64>>,
    next_caller: AtomicU64,
    /// How many commands of the command line are connected.
    pub commands: AtomicUsize,
    /// As of the last time that the file could be read.
    config_requires_token: AtomicBool,
}

/// A port that a caller asked for, with the device's gate held.
pub struct Target {
    name: String,
    address: Address,
    _gate: OwnedMutexGuard<()>,
}

impl Registry {
    pub fn new(home: Home, listen: Listen) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            token: home.token()?,
            home,
            changed: watch::Sender::new(()),
            listen,
            web_ports: Mutex::default(),
            held_web_ports: Mutex::default(),
            entries: Mutex::default(),
            gates: Mutex::default(),
            named_callers: Mutex::default(),
            next_caller: AtomicU64::new(1),
            commands: AtomicUsize::default(),
            config_requires_token: AtomicBool::default(),
        }))
    }

    pub fn config(&self) -> Result<Config> {
        let config = Config::load(&self.home.config)?;
        self.config_requires_token.store(config.require_token, Ordering::Relaxed);
        Ok(config)
    }

    /// Any web port reaches every device, so one that asks for the token makes all do so.
    pub fn needs_token(&self, access: Access) -> bool {
        access.is_beyond_loopback()
            || self.config_requires_token.load(Ordering::Relaxed)
            || self.web_ports().iter().any(|served| served.access.require_token)
    }

    pub fn linger(&self) -> Duration {
        self.config().unwrap_or_default().linger()
    }

    /// Callers with no lasting connection are known by their name; the others are new each time.
    pub fn caller(&self, role: Role, name: &str, web_port: Option<u16>) -> Caller {
        let name: String = name.chars().filter(|c| !c.is_control()).take(LONGEST_NAME).collect();
        let fresh = self.next_caller.fetch_add(1, Ordering::Relaxed);
        let mut id = fresh;
        if web_port.is_some() || role.is_command_line() {
            let mut named = self.named_callers.lock();
            if named.len() >= MOST_NAMED_CALLERS {
                let ports = self.entries();
                named.retain(|_, &mut id| ports.iter().any(|entry| entry.port.has_joined(id)));
            }
            id = *named.entry(format!("{role:?} {web_port:?} {name}")).or_insert(fresh);
        }
        Caller { id, name, role, folder: None, web_port }
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.entries.lock().clone()
    }

    /// The ports that a page on `web_port` shows.
    pub fn shown_on(&self, web_port: u16) -> Vec<Entry> {
        let mut entries = self.entries();
        entries.retain(|entry| entry.web_port.as_ref().is_none_or(|served| served.port == web_port));
        entries
    }

    pub fn is_idle(&self) -> bool {
        self.entries.lock().is_empty() && self.web_ports().is_empty()
    }

    fn at(&self, address: &Address) -> Option<Entry> {
        let (entries, node) = (self.entries(), address.resolved());
        let is_there = |entry: &&Entry| entry.port.node() == node && entry.port.state() != State::Unplugged;
        // After a replug an old name may belong to another device, so the node counts first.
        entries.iter().find(is_there).or_else(|| entries.iter().find(|entry| entry.port.address == *address)).cloned()
    }

    /// An open port, by the name that it was opened with or any other.
    pub fn named(&self, caller: &Caller, name: &str) -> Result<Entry> {
        if let Some(entry) = self.entries.lock().iter().find(|entry| entry.port.name == name) {
            return Ok(entry.clone());
        }
        let config = self.config().unwrap_or_default();
        let by_device = config
            .device(name)
            .and_then(|(known, _)| self.entries().into_iter().find(|entry| entry.port.name == *known));
        let found = by_device.or_else(|| self.at(&locate(&config, caller, name).ok()?.1));
        found.ok_or_else(|| {
            Code::NotConnected.error(format!("{name} is not open. Call serial_connect, or open for the byte tools."))
        })
    }

    /// The ports that a caller who names none could mean.
    pub fn candidates(&self, caller: &Caller) -> Vec<Entry> {
        let mut entries = caller.web_port.map_or_else(|| self.entries(), |web_port| self.shown_on(web_port));
        let mut own = self.entries();
        own.retain(|entry| entry.port.is_held_by(caller.id));
        if !own.is_empty() && !caller.role.is_command_line() || caller.role.means_only_own_ports() {
            entries = own;
        }
        if entries.iter().any(|entry| entry.web_port.is_some()) {
            entries.retain(|entry| entry.web_port.is_some());
        }
        entries
    }

    pub fn find(&self, caller: &Caller, name: Option<&str>) -> Result<Entry> {
        if let Some(name) = name.filter(|name| !name.trim().is_empty()) {
            return self.named(caller, name);
        }
        let names =
            |entries: &[Entry]| entries.iter().map(|entry| entry.port.name.as_str()).collect::<Vec<_>>().join(", ");
        match &self.candidates(caller)[..] {
            [only] => Ok(only.clone()),
            [] => {
                let open = names(&self.entries());
                let hint =
                    if open.is_empty() { open } else { format!(" Already open, and free to attach to: {open}.") };
                Err(Code::NotConnected.error(format!("No port is connected. Call serial_connect first.{hint}")))
            }
            several => Err(Error::invalid(format!("Several ports are open; give `port`: {}.", names(several)))),
        }
    }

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
                None => locate(config, caller, port)?,
            };
        if config.device(port).is_none() && !is_allowed(config, &address) {
            let file = self.home.config.display();
            return Err(Code::Forbidden.error(format!("{address} is not among the `allowed_ports` of {file}.")));
        }
        Ok(Target { _gate: self.gate(&address).await, name, address })
    }

    pub fn already_open(&self, target: &Target) -> Option<Entry> {
        self.at(&target.address)
    }

    /// Opens the port, or checks that the open one is as asked. Nothing has
    /// been read from a new one until the caller next awaits.
    pub async fn open(&self, target: &Target, options: LineOptions) -> Result<Arc<Port>> {
        if let Some(Entry { port, .. }) = self.already_open(target) {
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
            return Ok(port);
        }
        if self.entries.lock().len() >= MOST_PORTS {
            return Err(Code::TooLarge.error(format!("{MOST_PORTS} ports are open, which is the limit.")));
        }
        let port = Port::open(
            target.name.clone(),
            target.address.clone(),
            options.over(Settings::default())?,
            options.outputs,
        )
        .await?;
        self.entries.lock().push(Entry { port: port.clone(), web_port: None });
        self.changed.send_replace(());
        Ok(port)
    }

    pub fn show_on(&self, port: &Arc<Port>, web_port: Arc<WebPort>) {
        if let Some(entry) = self.entries.lock().iter_mut().find(|entry| Arc::ptr_eq(&entry.port, port)) {
            entry.web_port = Some(web_port);
        }
        self.changed.send_replace(());
    }

    /// Closes the port unless someone holds it. Returns those who do.
    pub async fn close_if_free(&self, port: &Arc<Port>) -> Vec<String> {
        let _gate = self.gate(&port.address).await;
        let holders = port.holders();
        if holders.is_empty() {
            port.close().await;
            self.entries.lock().retain(|entry| !Arc::ptr_eq(&entry.port, port));
            self.changed.send_replace(());
        }
        holders
    }

    pub async fn close_all(&self) {
        let entries = std::mem::take(&mut *self.entries.lock());
        futures_util::future::join_all(entries.iter().map(|entry| entry.port.close())).await;
    }
}
