//! A port as a console: its observer, and what that wants logged and answered.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::Instant;

use super::last_use::LastUse;
use super::line_times::only_ends_line;
use super::size::DeviceSize;
use super::terminal_settings::StoredSettings;
use super::{Port, Shared};
use crate::base::error::{Code, Result};
use crate::console::conversation::setup::Setup;
use crate::console::display::Follower;
use crate::console::observer::Effect;
use crate::console::{ObservedJournal, Observer};
use crate::journal::Journal;
use crate::journal::event::{AlertKind, Event, Known, Options, ReceivedEnding, State};
use crate::log::boots::{BACKTRACE, CALLED_BY, CONNECTED, DISCONNECTED};
use crate::log::{FolderClaim, Keep, Log};
use crate::recording::Cursor;

/// Answers to a device that asks and never listens.
const MOST_REPLY_BYTES: usize = 1024;

pub struct ConsoleFiles {
    pub log_folder: FolderClaim,
    pub keep: Keep,
    /// Lines that the last log in that folder could not write.
    pub lost_lines: u64,
    /// Where to note that the console is in use; none for a device that begins anew when it is opened.
    pub last_use: Option<PathBuf>,
    /// Where to note that the device has a size of ours; none for the same devices.
    pub size_marker: Option<PathBuf>,
    pub terminal_settings: PathBuf,
}

impl Port {
    /// Makes this a console too, from now on.
    pub fn start_console(&self, options: Options, files: ConsoleFiles) -> Result<()> {
        let last_use = files.last_use.map(LastUse::at);
        let known = last_use.as_ref().and_then(LastUse::left_unsettled).unwrap_or_default();
        let size = files.size_marker.map(DeviceSize::marked_by).unwrap_or_default();
        let terminal = StoredSettings::load(files.terminal_settings);
        let received = Some(terminal.settings.received).filter(|ending| *ending != ReceivedEnding::Usual);
        let options = Options { received, ..options };
        self.update(|shared| {
            let byte_nanos = shared.settings.byte_time().as_nanos() as u64;
            shared.terminal = terminal;
            shared.observed.observe(Known { options, byte_nanos, size: size.last_set(), ..known }, Instant::now())?;
            shared.log = Some(Log::start(files.log_folder, files.keep, files.lost_lines));
            (shared.last_use, shared.size, shared.started_at) = (last_use, size, Instant::now());
            shared.record(Event::Note(format!("{CONNECTED}{} at {}", self.name, shared.settings)));
            Ok(())
        })
    }

    pub fn is_console(&self) -> bool {
        self.observer(|_| ()).is_some()
    }

    /// None unless the port is a console.
    pub fn observer<T>(&self, ask: impl FnOnce(&Observer) -> T) -> Option<T> {
        self.look(|shared| shared.observed.observer().map(ask))
    }

    pub fn observer_and_journal<T>(&self, ask: impl FnOnce(Option<&Observer>, &Journal) -> T) -> T {
        self.look(|shared| ask(shared.observed.observer(), shared.observed.journal()))
    }

    pub fn keep_for(&self, follower: Follower) {
        self.update(|shared| shared.observed.keep_for(follower));
    }

    /// Changes whenever a viewer's terminal must be drawn anew.
    pub fn repaints(&self) -> (u64, u64) {
        self.look(|shared| (shared.observers, shared.observed.observer().map_or(0, |observer| observer.screen.resizes)))
    }

    /// Writes a line of our own to the log.
    pub fn note(&self, text: impl Into<String>) {
        self.record(Event::Note(text.into()));
    }

    /// What is typed again after a new login.
    pub fn setup(&self) -> Option<Setup> {
        self.look(|shared| shared.setup.clone())
    }

    pub fn set_setup(&self, setup: Setup) {
        self.update(|shared| shared.setup = Some(setup));
    }

    /// The lines of a recording from `cursor` on, which moves past them.
    pub fn recording(&self, cursor: &mut Cursor) -> Vec<String> {
        self.journal(|journal| cursor.take_lines(journal))
    }

    /// The number of lines that the log has been given; none unless the port is an open console.
    pub fn log_version(&self) -> Option<u64> {
        self.look(|shared| Some(shared.log.as_ref()?.version))
    }

    pub fn log_folder(&self) -> Option<PathBuf> {
        self.look(|shared| Some(shared.log.as_ref()?.folder.clone()))
    }

    /// The number of the trouble that the log has, such as a fault that keeps it from being written, and what it is.
    pub fn log_fault(&self) -> Option<(u64, String)> {
        self.look(|shared| shared.log.as_ref()?.fault())
    }

    /// Logs the longest pauses so far of a boot that has not ended.
    pub fn log_boot_pauses(&self) {
        self.update(|shared| shared.log.as_mut().map(|log| shared.pause_log.write_so_far(log)));
    }

    /// The folder, once the lines so far are in it.
    pub async fn flushed_log_folder(&self) -> Result<PathBuf> {
        let folder = self.log_folder().ok_or_else(|| Code::NotConnected.error(format!("{} was closed.", self.name)))?;
        self.flush_log().await;
        Ok(folder)
    }

    /// Returns when the lines so far have been written, or have failed to be.
    pub async fn flush_log(&self) {
        if let Some(flushed) = self.look(|shared| shared.log.as_ref().map(Log::flush)) {
            flushed.await;
        }
    }
}

/// The line that the log gets for an event.
fn log_text(event: &Event) -> Option<String> {
    match event {
        Event::Note(text) => Some(text.clone()),
        Event::Decoded { backtrace, .. } if !backtrace.is_empty() => {
            Some(format!("{BACKTRACE}{}", backtrace.join(CALLED_BY)))
        }
        Event::Unplugged => Some("unplugged".into()),
        Event::Released => Some("released".into()),
        Event::Closed => Some(DISCONNECTED.into()),
        Event::Returned { node, was_released } => Some(super::activity::return_text(node, *was_released)),
        _ => None,
    }
}

impl Shared {
    pub(super) fn record(&mut self, event: Event) -> u64 {
        let (text, is_listed) = (log_text(&event), super::activity::begins_entry(&event));
        match event {
            Event::Resized { cols, rows } => self.size.set((cols, rows)),
            Event::Returned { .. } | Event::Restarted | Event::GuestLeft { may_have_reset: true } => {
                self.started_at = Instant::now()
            }
            _ => {}
        }
        let number = self.guarded(|observed| observed.record(event, Instant::now()));
        self.apply_effects();
        if let Some(log) = &mut self.log {
            if is_listed {
                log.mark(number);
            }
            if let Some(text) = text {
                log.event(&text);
            }
        }
        number
    }

    pub(super) fn take_in(&mut self, bytes: &[u8]) {
        let end = self.received_end();
        let unread = self.attachments.byte_readers().map(|reader| end - reader.cursor).max();
        let now = Instant::now();
        if let Some(display) = self.observed.observer().map(Observer::shown) {
            self.line_times.add(bytes, display.line_offset(), display.transcript.start(), now);
            self.pause_log.add_read(now, self.settings.byte_time(), only_ends_line(bytes));
        }
        self.guarded(|observed| observed.receive(bytes, unread, now));
    }

    /// When the console changes if nothing more arrives.
    pub(super) fn next_change(&self) -> Option<Instant> {
        let verdict = self.observed.observer().and_then(Observer::next_verdict);
        verdict.into_iter().chain(self.observed.held_until()).min()
    }

    pub(super) fn pass_time(&mut self, now: Instant) {
        self.guarded(|observed| {
            if observed.held_until().is_some_and(|due| due <= now) {
                observed.release_held(now);
            }
            observed.advance(now);
        });
    }

    /// No input may take the port down, whatever fault of ours it finds.
    pub(super) fn guarded<T: Default>(&mut self, change: impl FnOnce(&mut ObservedJournal) -> T) -> T {
        if let Ok(result) = catch_unwind(AssertUnwindSafe(|| change(&mut self.observed))) {
            return result;
        }
        let options = self.observed.observer().map(|observer| observer.options.clone()).unwrap_or_default();
        let byte_nanos = self.settings.byte_time().as_nanos() as u64;
        let known = Known { options, byte_nanos, was_left_unsettled: true, ..Known::default() };
        if self.observed.observe(known, Instant::now()).is_ok() {
            self.observers += 1;
            self.attachments.rewind();
            self.backtraces.rewind();
            self.alarms.rewind();
            self.relogin.rewind();
            self.boot_log = Default::default();
            (self.pause_log, self.line_times) = Default::default();
            self.record(Event::Note("the terminal was reset after an internal error".into()));
        }
        T::default()
    }

    pub(super) fn apply_effects(&mut self) {
        let now = jiff::Timestamp::now();
        for effect in self.observed.take_effects(Instant::now()) {
            match (effect, &mut self.log) {
                (Effect::Log(line), Some(log)) => {
                    log.line(&line, now);
                    self.pause_log.add_line(&line, log);
                }
                (Effect::Reply(reply), _) => {
                    let is_wanted =
                        !self.claims.is_exclusive() && self.attachments.hold_console() && !self.approvals.is_read_only;
                    if is_wanted && self.replies.len() < MOST_REPLY_BYTES {
                        self.replies.extend(reply.bytes());
                    }
                }
                (Effect::Alert(kind, _), Some(log)) => {
                    log.mark(self.observed.journal().cursor() - 1);
                    if kind == AlertKind::Reboot {
                        self.size.forget();
                    }
                }
                (Effect::Log(_) | Effect::Alert(..), None) => {}
            }
        }
        if self.observed.observer().is_some_and(|observer| observer.state() == State::Login) {
            self.size.forget();
        }
        if let (Some(log), Some(observer)) = (&mut self.log, self.observed.observer()) {
            self.pause_log.follow(observer, log);
            self.boot_log.follow(observer, log);
        }
        if let Some(observer) = self.observed.observer() {
            self.alarms.follow(observer, self.observed.journal(), &self.backtraces);
            if let Some(last_use) = &mut self.last_use {
                last_use.follow(observer);
            }
        }
    }

    /// The port is about to be closed.
    pub(super) fn end_use(&mut self) {
        if let (Some(last_use), Some(observer)) = (&mut self.last_use, self.observed.observer()) {
            last_use.end(observer.is_left_in_order());
        }
    }
}
