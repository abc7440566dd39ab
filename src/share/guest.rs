//! One guest, however it is connected: what it may do, when it holds the port, and what is put back when it leaves.
//!
//! Any error sends it away. Its later bytes would otherwise follow a gap, and a line with a gap is another command.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::Host;
use super::binary::BinaryWatch;
use crate::base::error::{Code, Result};
use crate::base::line_settings::{Outputs, Settings, Signal};
use crate::base::pattern::fixed;
use crate::console::Author;
use crate::console::conversation::Wire;
use crate::journal::event::Event;
use crate::port::approval::{Confirm, Intent, PATIENCE};
use crate::port::guests::Seat;
use crate::port::{Cancel, Handle, MAKE_WAY, Turn, sleep_until};
use crate::signals;

/// A script's next line comes sooner than this, so no agent gets between two.
const PAUSE: Duration = Duration::from_secs(1);
/// A board that a flasher has just reset must read its strapping pins before the lines move again.
const AFTER_RESET: Duration = Duration::from_millis(100);
/// How long a guest that leaves waits for the turn, to put the rate back.
const RESTORING: Duration = Duration::from_secs(50);
const LABEL: &str = "using the shared port";

struct Hold {
    turn: Turn,
    last_used: Instant,
}

pub struct Guest {
    host: Host,
    wire: Handle,
    seat: Seat,
    changes: watch::Receiver<()>,
    hold: Option<Hold>,
    binary: BinaryWatch,
    is_approved: bool,
    has_written: bool,
    /// As they were before it changed them.
    settings_before: Option<Settings>,
    levels_before: Option<Outputs>,
}

impl Guest {
    /// `name` is that of its process, if the system tells.
    pub fn admit(host: &Host, name: Option<String>) -> Self {
        let (port, name) = (&host.port, name.unwrap_or_else(|| "a program".into()));
        port.note(format!("{name} has opened the shared port"));
        let seat = port.seat_guest(&name);
        let mut wire = Handle::new(port.clone(), Author::Person, name, Cancel::default());
        // Nothing tells a person's program from an agent's.
        wire.is_agent = true;
        Self {
            host: host.clone(),
            wire,
            seat,
            changes: port.changes(),
            hold: None,
            binary: BinaryWatch::new(port),
            is_approved: false,
            has_written: false,
            settings_before: None,
            levels_before: None,
        }
    }

    #[cfg(unix)]
    pub fn has_written(&self) -> bool {
        self.has_written
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let is_data = self.binary.is_data(bytes) || self.binary.is_on();
        if bytes.is_empty() || !is_data && is_terminals_reply(bytes) {
            return Ok(());
        }
        if is_data {
            self.begin_protocol().await?;
        } else {
            self.take_port_for_keys().await?;
            self.wire.await_gap_for_keys(bytes).await?;
        }
        self.has_written = true;
        self.wire.write(bytes).await
    }

    /// Any other byte would spoil it, however long the guest is silent.
    pub async fn begin_protocol(&mut self) -> Result<()> {
        self.take_port().await?;
        self.binary.begin(&self.host.port);
        self.hold.iter().for_each(|hold| hold.turn.set_exclusive(true));
        Ok(())
    }

    pub fn settings(&self) -> Settings {
        self.host.port.settings()
    }

    /// Settings that the port can't do are left as they are, which [`Guest::settings`] shows.
    pub async fn configure(&mut self, settings: Settings) -> Result<()> {
        let present = self.settings();
        if settings == present {
            return Ok(());
        }
        self.take_port().await?;
        self.settings_before.get_or_insert(present);
        let configured = self.wire.configure(settings).await;
        self.carry_on_without(configured)
    }

    pub fn level(&self, signal: Signal) -> bool {
        self.wire.level(signal)
    }

    pub async fn set_signal(&mut self, signal: Signal, level: bool) -> Result<()> {
        if self.level(signal) == level {
            return Ok(());
        }
        self.take_port().await?;
        self.levels_before.get_or_insert(signals::levels(&self.wire));
        let set = self.wire.set_signal(signal, level).await;
        self.carry_on_without(set)
    }

    /// A flasher tries the lines of any port, and works without them if the board was put in its bootloader by hand.
    fn carry_on_without(&self, result: Result<()>) -> Result<()> {
        match result {
            Err(error) if error.code == Code::Unsupported => {
                self.host.port.note(format!("not done for {}: {error}", self.wire.name));
                Ok(())
            }
            other => other,
        }
    }

    async fn take_port(&mut self) -> Result<()> {
        self.obtain_approval().await?;
        self.take_turn(MAKE_WAY).await
    }

    /// Keys go to an agent's running command, as a person's do.
    async fn take_port_for_keys(&mut self) -> Result<()> {
        self.obtain_approval().await?;
        if self.take_turn(Duration::ZERO).await.is_err() && self.host.port.is_exclusive() {
            self.take_turn(MAKE_WAY).await?;
        }
        Ok(())
    }

    async fn take_turn(&mut self, patience: Duration) -> Result<()> {
        if let Some(hold) = &mut self.hold {
            hold.last_used = Instant::now();
            return Ok(());
        }
        self.hold = Some(Hold { turn: self.wire.take_turn(LABEL, patience).await?, last_used: Instant::now() });
        self.seat.hold_port(true);
        Ok(())
    }

    async fn obtain_approval(&mut self) -> Result<()> {
        self.wire.check_may_write()?;
        self.wire.check_not_taken_over()?;
        let port = &self.host.port;
        if self.is_approved || port.confirm() == Confirm::None || port.are_guests_approved() {
            return Ok(());
        }
        let intent = Intent::new("write to the shared port", "(anything, until it leaves)", true);
        self.wire.ask_person(intent, PATIENCE, || true).await?;
        self.is_approved = true;
        Ok(())
    }

    /// Does what falls due between the guest's requests, and returns only with a reason to send it away. It may be dropped at any time.
    pub async fn tend(&mut self) -> Result<Infallible> {
        loop {
            self.wire.cancel.check().map_err(|_| Code::Cancelled.error("A person pressed Stop."))?;
            let port = &self.host.port;
            let (mut text_due, mut release_due) = (None, None);
            if let Some(hold) = &self.hold {
                text_due = self.binary.follow(port);
                hold.turn.set_exclusive(self.binary.is_on());
                release_due = Some(hold.last_used + PAUSE).filter(|_| !self.binary.is_on());
            }
            if release_due.is_some_and(|due| due <= Instant::now()) {
                self.hold = None;
                self.seat.hold_port(false);
                continue;
            }
            if port.is_closed() || self.host.ended.is_cancelled() && self.hold.is_none() {
                return Err(Code::NotConnected.error("The port is no longer shared."));
            }
            let due = text_due.into_iter().chain(release_due).min();
            tokio::select! {
                _ = self.changes.changed() => {}
                () = sleep_until(due) => {}
                () = self.host.ended.cancelled(), if self.hold.is_none() => {}
                () = self.wire.cancel.token.cancelled() => {}
            }
        }
    }

    /// `ending` is an error if it was sent away.
    pub async fn leave(mut self, ending: Result<()>) {
        let port = self.host.port.clone();
        self.wire.ignore_cancellation();
        if self.hold.is_none() && self.settings_before.is_some() {
            // Whoever has the turn by now must not have the rate changed under it.
            let _ = self.take_turn(RESTORING).await;
        }
        if let Some(settings) = self.settings_before.filter(|settings| *settings != port.settings()) {
            let _ = self.wire.configure(settings).await;
        }
        self.binary.end(&port);
        if let Some(levels) = self.levels_before {
            tokio::time::sleep(AFTER_RESET).await;
            if self.level(Signal::Break) {
                let _ = self.wire.set_signal(Signal::Break, false).await;
            }
            signals::restore(&mut self.wire, levels).await;
        }
        if self.has_written || self.levels_before.is_some() {
            port.record(Event::GuestLeft { may_have_reset: self.levels_before.is_some() });
        }
        port.note(match ending {
            Ok(()) => format!("{} has closed the shared port", self.wire.name),
            Err(reason) => format!("{} was sent away from the shared port. {reason}", self.wire.name),
        });
        let registry = self.host.registry.clone();
        drop(self);
        registry.close_if_free(&port).await;
    }
}

/// Our own emulator has answered the query already, and a second answer would land on the device's line.
fn is_terminals_reply(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| fixed!(r"^(?:\x1b\[(?:[0-9]+;[0-9]+R|[?>][0-9;]*c|0n))+$").is_match(text))
}
