//! The hub's open ports and its callers. It finds a port by any of its names.

mod devices;
mod guards;
mod linger;
mod locate;
mod log_folders;
mod opening;
mod role;
pub mod web_port;

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::base::error::{Code, Error, Result};
use crate::config::{Config, Device};
use crate::console::State;
use crate::host::diagnostics;
use crate::host::home::{self, Home};
use crate::link::{Address, labgrid};
use crate::port::Port;
use crate::port::activity::Activity;
use crate::port::jobs::Jobs;
pub use devices::file_name;
pub use linger::UNATTENDED;
pub use locate::device_hint;
pub use opening::Closing;
pub use role::{Caller, Role};
use web_port::{Access, Listen, WebPort};

const MOST_NAMED_CALLERS: usize = 1024;
const LONGEST_NAME: usize = 60;

/// When a file was last changed, and its length.
type Stamp = (SystemTime, u64);

#[derive(Clone)]
pub struct Entry {
    pub port: Arc<Port>,
    /// None while only the byte tools have it; then every page shows it.
    pub web_port: Option<Arc<WebPort>>,
    lease: Option<Arc<labgrid::Lease>>,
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
    /// By the folder of a log that was closed while it could not be written.
    lost_lines: Mutex<HashMap<PathBuf, u64>>,
    /// The timelines of the ports that were closed last, by name.
    closed_activity: Mutex<VecDeque<(String, Vec<Activity>)>>,
    named_callers: Mutex<HashMap<String, u64>>,
    pub jobs: Jobs,
    /// The hub is stopping, so no job may begin.
    is_closing: AtomicBool,
    next_caller: AtomicU64,
    /// How many commands of the command line are connected.
    pub commands: AtomicUsize,
    /// As of the last time that the file could be read.
    config_requires_token: AtomicBool,
    /// The file as the open ports follow it.
    followed_config: Mutex<(Option<Stamp>, Arc<Config>)>,
}

impl Registry {
    pub fn new(home: Home, listen: Listen) -> Arc<Self> {
        Arc::new(Self {
            token: token_in(&home),
            jobs: Jobs::load(home.state.join("jobs.json")),
            home,
            changed: watch::Sender::new(()),
            listen,
            web_ports: Mutex::default(),
            held_web_ports: Mutex::default(),
            entries: Mutex::default(),
            gates: Mutex::default(),
            lost_lines: Mutex::default(),
            closed_activity: Mutex::default(),
            named_callers: Mutex::default(),
            is_closing: AtomicBool::default(),
            next_caller: AtomicU64::new(1),
            commands: AtomicUsize::default(),
            config_requires_token: AtomicBool::default(),
            followed_config: Mutex::default(),
        })
    }

    pub fn config(&self) -> Result<Config> {
        let config = Config::load(&self.home.config)?;
        self.config_requires_token.store(config.require_token, Ordering::Relaxed);
        Ok(config)
    }

    /// The configuration before and after, once for each change of the file that leaves it sound.
    pub fn config_change(&self) -> Option<(Arc<Config>, Arc<Config>)> {
        let stamp = self.home.config.metadata().ok().and_then(|file| Some((file.modified().ok()?, file.len())));
        let (followed_stamp, followed) = &mut *self.followed_config.lock();
        if std::mem::replace(followed_stamp, stamp) == stamp {
            return None;
        }
        let new = Arc::new(self.config().ok()?);
        Some((std::mem::replace(followed, new.clone()), new))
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
        Caller { id, name, role, workplace: None, labgrid: labgrid::Client::of_this_process(), web_port }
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
        self.entries.lock().is_empty() && self.web_ports().is_empty() && !self.jobs.is_any_running()
    }

    pub fn is_closing(&self) -> bool {
        self.is_closing.load(Ordering::Relaxed)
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
        let found = match config.device(name) {
            None => Address::parse(name, caller.folder()).ok().and_then(|address| self.at(&address)),
            Some((known, device)) => self.of_device(known, device),
        };
        found.ok_or_else(|| {
            Code::NotConnected.error(format!("{name} is not open. Call serial_connect, or open for the byte tools."))
        })
    }

    /// It may have been opened by its path.
    fn of_device(&self, name: &str, device: &Device) -> Option<Entry> {
        let mut entries = self.entries();
        if let Some(entry) = entries.iter().find(|entry| entry.port.name == name) {
            return Some(entry.clone());
        }
        if let Some(path) = &device.port {
            return self.at(&Address::parse(path, None).ok()?);
        }
        entries.retain(|entry| entry.port.usb.as_ref().is_some_and(|usb| device.matches(usb)));
        if entries.len() == 1 { entries.pop() } else { None }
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
}

/// The token for HTTP, made on first use. Only the hub calls this, so there is no race.
fn token_in(home: &Home) -> String {
    let path = home.state.join("token");
    if let Some(token) = std::fs::read_to_string(&path).ok().filter(|token| !token.trim().is_empty()) {
        return token.trim().to_owned();
    }
    let token = home::random_key();
    if let Err(error) = home::write_private(&path, token.as_bytes()) {
        diagnostics::error(format!("{error} The page's token lasts only as long as this hub."));
    }
    token
}
