//! The one owner of a link. It keeps the journal, gives turns to writers and writes the log.
//!
//! Its state is its own: others use its methods, and each change wakes whoever waits on the port.

pub mod activity;
pub mod alarms;
pub mod approval;
mod attachment;
mod backtraces;
pub mod byte_reader;
mod cancel;
mod console;
pub mod guests;
mod handle;
pub mod history;
pub mod jobs;
mod last_use;
mod line_times;
mod past_calls;
mod pump;
mod relogin;
mod size;
pub mod status;
pub mod terminal_settings;
pub mod text_lines;
pub mod transcript;
mod turn;
mod write;

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::base::error::{Code, Error, Result};
use crate::base::line_settings::{Outputs, Settings, Signal};
use crate::console::conversation::setup::Setup;
use crate::console::{ObservedJournal, State};
use crate::journal::event::Event;
use crate::journal::{Entry, Journal};
use crate::link::list::{self, Usb};
use crate::link::replug::Identity;
use crate::link::{Address, Control, Writer};
use crate::log::boots::BootLog;
use crate::log::pauses::PauseLog;
use crate::log::{Log, LostLines};
use attachment::Attachments;
pub use attachment::{Inherit, Reading, RunningJob, Vanished};
pub use cancel::{Cancel, cancelled};
pub use console::ConsoleFiles;
pub use handle::Handle;
use last_use::LastUse;
pub use pump::sleep_until;
pub use turn::{Claim, MAKE_WAY, Turn};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Wanted {
    Open,
    Released,
    Closed,
}

pub struct Port {
    /// Tells this opening from an earlier one of the same name. Small enough for JavaScript.
    pub id: u64,
    pub name: String,
    pub address: Address,
    /// The adapter, if it is one on USB.
    pub usb: Option<Usb>,
    opened: Instant,
    shared: Mutex<Shared>,
    /// Ticks on every change that a waiting call or a viewer could care about.
    changed: watch::Sender<()>,
    /// Wakes the pump: room was made, or the link is wanted otherwise.
    steer: Notify,
    has_replies: Notify,
    writer: tokio::sync::Mutex<Option<Writer>>,
    turn: Arc<tokio::sync::Mutex<()>>,
    past_calls: Mutex<past_calls::PastCalls>,
    last_decoding: tokio::sync::Mutex<Option<backtraces::LastDecoding>>,
}

struct Shared {
    wanted: Wanted,
    control: Option<Arc<dyn Control>>,
    /// The OS handle is still held, as it is for a moment after the link has gone down.
    holds_device: bool,
    /// Why the last try to reopen failed.
    reopen_error: Option<Error>,
    /// The device's node now, which after a replug may not be the one it was opened by.
    node: Address,
    /// When the board was last reset, as opening its port may do too.
    started_at: Instant,
    settings: Settings,
    outputs: Outputs,
    is_breaking: bool,
    observed: ObservedJournal,
    /// Counts observers, of which a new one begins after a fault in the last.
    observers: u64,
    /// What to type again after a new login.
    setup: Option<Setup>,
    log: Option<Log>,
    boot_log: BootLog,
    pause_log: PauseLog,
    line_times: line_times::LineTimes,
    backtraces: backtraces::Backtraces,
    alarms: alarms::Alarms,
    relogin: relogin::Relogin,
    last_use: Option<LastUse>,
    attachments: Attachments,
    claims: turn::Claims,
    approvals: approval::Approvals,
    replies: Vec<u8>,
    tx_bytes: u64,
    /// When the last byte written will have left the UART.
    drained_at: Instant,
    is_taken_over: bool,
    /// How many strokes of a person's wait for a line of ours to be entered or erased.
    waiting_keys: usize,
    viewers: usize,
    transfer: Option<status::Transfer>,
    size: size::DeviceSize,
    terminal: terminal_settings::StoredSettings,
    last_writer: String,
    /// The offset from which received bytes should be text; none while binary frames are being exchanged.
    text_from: Option<u64>,
    /// The timeline from before this opening.
    earlier_activity: Vec<activity::Activity>,
}

impl Port {
    pub async fn open(name: String, address: Address, settings: Settings, outputs: Outputs) -> Result<Arc<Self>> {
        let device = address.clone();
        let identify = move || (Identity::of(&device), if device.is_hardware() { list::usb_at(&device) } else { None });
        let (identity, usb) = tokio::task::spawn_blocking(identify).await.map_err(Error::of_panic)?;
        let link = address.open(settings, outputs).await?;
        let opened = Instant::now();
        let shared = Shared {
            wanted: Wanted::Open,
            control: Some(link.control.clone()),
            holds_device: true,
            reopen_error: None,
            node: address.resolved(),
            started_at: opened,
            settings,
            outputs,
            is_breaking: false,
            observed: ObservedJournal::new(opened),
            observers: 0,
            setup: None,
            log: None,
            boot_log: Default::default(),
            pause_log: Default::default(),
            line_times: Default::default(),
            backtraces: Default::default(),
            alarms: Default::default(),
            relogin: Default::default(),
            last_use: None,
            attachments: Default::default(),
            claims: Default::default(),
            approvals: Default::default(),
            replies: Vec::new(),
            tx_bytes: 0,
            drained_at: opened,
            is_taken_over: false,
            waiting_keys: 0,
            viewers: 0,
            transfer: None,
            size: Default::default(),
            terminal: Default::default(),
            last_writer: String::new(),
            text_from: Some(0),
            earlier_activity: Vec::new(),
        };
        let port = Arc::new(Self {
            id: getrandom::u64().unwrap_or_default() >> 16,
            name,
            address,
            usb,
            opened,
            shared: Mutex::new(shared),
            changed: watch::Sender::new(()),
            steer: Notify::new(),
            has_replies: Notify::new(),
            writer: tokio::sync::Mutex::new(Some(link.writer)),
            turn: Arc::default(),
            past_calls: Mutex::default(),
            last_decoding: Default::default(),
        });
        tokio::spawn(pump::run(port.clone(), link.reader, identity, outputs));
        Ok(port)
    }

    /// The state as of now. It can't be changed this way, so no wake-up can be forgotten.
    fn look<T>(&self, look: impl FnOnce(&Shared) -> T) -> T {
        let (mut shared, now) = (self.shared.lock(), Instant::now());
        if shared.next_change().is_some_and(|due| due <= now) {
            drop(shared);
            self.update(|shared| shared.pass_time(now));
            shared = self.shared.lock();
        }
        shared.observed.advance(now);
        look(&shared)
    }

    fn update<T>(&self, change: impl FnOnce(&mut Shared) -> T) -> T {
        let mut shared = self.shared.lock();
        let result = change(&mut shared);
        shared.apply_effects();
        if !shared.replies.is_empty() {
            self.has_replies.notify_one();
        }
        drop(shared);
        self.changed.send_replace(());
        result
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Whether `test` came to hold in time.
    pub async fn holds_within(&self, time: Duration, mut test: impl FnMut(&Self) -> bool) -> bool {
        let mut changes = self.changes();
        let waiting = async {
            while !test(self) {
                let _ = changes.changed().await;
            }
        };
        tokio::time::timeout(time, waiting).await.is_ok()
    }

    pub fn journal<T>(&self, look: impl FnOnce(&Journal) -> T) -> T {
        self.look(|shared| look(shared.observed.journal()))
    }

    /// Adds an event to the journal, and returns its number.
    pub fn record(&self, event: Event) -> u64 {
        self.update(|shared| shared.record(event))
    }

    /// When an entry was made, by the clock as it is set now.
    pub fn time_of(&self, entry: &Entry) -> SystemTime {
        SystemTime::now() - self.opened.elapsed().saturating_sub(entry.time())
    }

    /// The link, or why there is none.
    pub fn control(&self) -> Result<Arc<dyn Control>> {
        self.look(|shared| shared.control(&self.name))
    }

    /// The device's node now, which after a replug may not be the one it was opened by.
    pub fn node(&self) -> Address {
        self.look(|shared| shared.node.clone())
    }

    pub fn started_at(&self) -> Instant {
        self.look(|shared| shared.started_at)
    }

    pub fn settings(&self) -> Settings {
        self.look(|shared| shared.settings)
    }

    pub fn level(&self, signal: Signal) -> bool {
        // Every OS asserts both on opening.
        self.look(|shared| match signal {
            Signal::Dtr => shared.outputs.dtr != Some(false),
            Signal::Rts => shared.outputs.rts != Some(false),
            Signal::Break => shared.is_breaking,
        })
    }

    /// How the link differs from what its user would expect.
    pub fn link_warning(&self) -> Option<String> {
        self.look(Shared::link_warning)
    }

    pub fn is_closed(&self) -> bool {
        self.look(|shared| shared.wanted == Wanted::Closed)
    }

    pub fn state(&self) -> State {
        self.look(Shared::state)
    }

    async fn let_go(&self, wanted: Wanted) -> Result<()> {
        self.drain().await;
        self.update(|shared| {
            if wanted == Wanted::Closed {
                shared.end_use();
            }
            shared.wanted = wanted;
        });
        self.steer.notify_one();
        if self.holds_within(CLOSE_TIMEOUT, |port| port.look(|shared| !shared.holds_device)).await {
            return Ok(());
        }
        Err(Code::Timeout.error(format!("The driver has not let go of {} yet. Replug the adapter.", self.name)))
    }

    /// Frees the device for another program, and keeps all else.
    pub async fn release(&self) -> Result<()> {
        self.set_flashed_at(None);
        self.let_go(Wanted::Released).await
    }

    pub async fn resume(&self, patience: Duration) -> Result<()> {
        self.update(|shared| {
            if shared.wanted == Wanted::Released {
                shared.wanted = Wanted::Open;
            }
        });
        self.steer.notify_one();
        self.holds_within(patience, |port| port.control().is_ok()).await;
        self.look(|shared| match (shared.control(&self.name), &shared.reopen_error) {
            (Ok(_), _) => Ok(()),
            (Err(_), Some(cause)) if cause.code != Code::Busy => {
                Err(cause.code.error(format!("{cause} It will be reopened as soon as it can be.")))
            }
            (Err(away), _) => Err(away),
        })
    }

    /// Returns what the log has lost, if it could not be written to the end.
    pub async fn close(&self) -> Option<LostLines> {
        let _ = self.let_go(Wanted::Closed).await;
        self.log_boot_pauses();
        let (log, last_use) = self.update(|shared| {
            shared.record(Event::Closed);
            (shared.log.take(), shared.last_use.take())
        });
        if let Some(last_use) = last_use {
            last_use.flush().await;
        }
        log?.close().await
    }
}

impl Shared {
    fn control(&self, name: &str) -> Result<Arc<dyn Control>> {
        match (self.wanted, &self.control) {
            (Wanted::Closed, _) => Err(Code::NotConnected.error(format!("{name} was closed."))),
            (Wanted::Released, _) => Err(Code::Released
                .error(format!("{name} is released to another program. serial_control resume takes it back."))),
            (Wanted::Open, None) if let Some(held) = self.holder_error() => Err(Code::Busy.error(format!(
                "{} It is reopened as soon as that lets go.",
                held.message.trim_end_matches(" Close it there first.")
            ))),
            (Wanted::Open, None) => Err(Code::Unplugged.error(match &self.reopen_error {
                Some(cause) if cause.code != Code::NoSuchPort => {
                    format!("{name} is unplugged, and can't be reopened. {cause}")
                }
                _ => format!("{name} is unplugged. It reopens by itself when the device returns."),
            })),
            (Wanted::Open, Some(control)) => Ok(control.clone()),
        }
    }

    /// Why it can't be reopened, if that is another program.
    fn holder_error(&self) -> Option<&Error> {
        self.reopen_error.as_ref().filter(|error| error.code == Code::Busy && matches!(self.node, Address::Serial(_)))
    }

    fn link_warning(&self) -> Option<String> {
        self.control.as_ref()?.warning()
    }

    fn state(&self) -> State {
        match (self.wanted, &self.control, self.observed.observer()) {
            (Wanted::Released, ..) => State::Released,
            (_, None, _) if self.holder_error().is_some() => State::Released,
            (_, None, _) => State::Unplugged,
            (.., None) => State::Unknown,
            (.., Some(_)) if self.transfer.is_some() => State::Running,
            (.., Some(observer)) => observer.state(),
        }
    }

    fn received_end(&self) -> u64 {
        self.observed.journal().received().end()
    }
}
