//! Each caller's own place in a port's output, and who keeps the port open.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::byte_reader::ByteReader;
use super::guests::{Guests, ShareHold};
use super::{Port, Shared};
use crate::console::Author;
use crate::console::display::Place;
use crate::console::observer::Waiting;
use crate::journal::event::Event;

/// Callers that merely pass by over HTTP are remembered up to this number.
const MOST_VISITORS: usize = 64;

pub(super) struct Attachment {
    /// Stays the same for a successor, who so inherits a waiting question too.
    id: u32,
    /// None once the caller has vanished, until a successor takes its place.
    caller: Option<u64>,
    /// Its caller's process has ended, though the next one may be the same caller.
    is_away: bool,
    /// How many callers it has outlived.
    vanishings: u64,
    name: String,
    /// It connected, and so keeps the port open.
    pub holds_console: bool,
    reading: Reading,
    pub bytes: Option<ByteReader>,
    pub share: Option<ShareHold>,
    /// The jobs that it has started. They keep the port open, and the place too, since they write as it.
    jobs: Vec<RunningJob>,
}

#[derive(Clone, PartialEq)]
pub struct RunningJob {
    pub label: String,
    pub began: Instant,
    /// How long it will take, if that is known.
    pub length: Option<Duration>,
}

/// What a caller has been told of a console.
#[derive(Clone, Default)]
pub struct Reading {
    pub place: Place,
    /// The collector of a command that was left running.
    pub following: Option<u64>,
    /// What the device was waiting for in the caller's last result.
    pub shown: Waiting,
    /// The number of the last alert.
    pub alerts: u64,
    /// Garbled bytes before this offset have been pointed out.
    pub garble_checked: u64,
    /// The number of the last fault of the log that was pointed out.
    pub log_fault: u64,
    /// And of the last loss of the prompt's mark.
    pub mark_loss: u64,
    /// The link's warning that it was last given.
    pub link_warning: Option<String>,
    /// That the device's lines seem to end in a bare CR.
    pub bare_returns: bool,
}

/// Whose place a caller who has none may take, among those that have vanished.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inherit {
    Nobodys,
    Namesakes,
    Anyones,
}

/// A place whose caller has gone without disconnecting.
#[derive(Clone, Copy)]
pub struct Vanished {
    id: u32,
    vanishings: u64,
    pub holds_port: bool,
}

impl Attachment {
    fn holds_port(&self) -> bool {
        self.holds_console || self.bytes.is_some()
    }
}

#[derive(Default)]
pub(super) struct Attachments {
    all: Vec<Attachment>,
    next_id: u32,
    /// The caller who turned `keep_open` on, which then holds the port as a caller would.
    keeper: Option<u64>,
    pub guests: Guests,
}

impl Attachments {
    pub fn of(&self, caller: u64) -> Option<&Attachment> {
        self.all.iter().find(|attachment| attachment.caller == Some(caller))
    }

    pub fn of_mut(&mut self, caller: u64) -> Option<&mut Attachment> {
        self.all.iter_mut().find(|attachment| attachment.caller == Some(caller))
    }

    pub fn author_of(&self, caller: u64) -> Option<Author> {
        Some(Author::Agent(self.of(caller)?.id))
    }

    fn add(&mut self, caller: u64, name: &str, reading: Reading) -> u32 {
        if self.all.len() >= MOST_VISITORS
            && let Some(oldest) = self.all.iter().position(|other| !other.holds_port() && other.jobs.is_empty())
        {
            self.all.remove(oldest);
        }
        self.next_id = self.next_id.wrapping_add(1);
        let (id, caller, name) = (self.next_id, Some(caller), name.to_owned());
        let (holds_console, bytes, share, jobs) = (false, None, None, Vec::new());
        self.all.push(Attachment {
            id,
            caller,
            is_away: false,
            vanishings: 0,
            name,
            holds_console,
            reading,
            bytes,
            share,
            jobs,
        });
        id
    }

    fn inherit(&mut self, caller: u64, name: &str, whose: Inherit) -> Option<u32> {
        let is_free = |other: &&mut Attachment| match whose {
            Inherit::Nobodys => false,
            Inherit::Namesakes => other.caller.is_none() && other.name == name,
            Inherit::Anyones => other.caller.is_none(),
        };
        let orphan = self.all.iter_mut().filter(is_free).max_by_key(|orphan| orphan.name == name)?;
        (orphan.caller, orphan.name, orphan.is_away) = (Some(caller), name.into(), false);
        Some(orphan.id)
    }

    /// Without such a holder the port is the byte tools' again: it may pause, and answers no query.
    pub fn hold_console(&self) -> bool {
        self.keeper.is_some() || self.all.iter().any(|attachment| attachment.holds_console)
    }

    pub fn holders(&self) -> Vec<String> {
        let label =
            |holder: &Attachment| format!("{}{}", holder.name, if holder.caller.is_none() { " (gone)" } else { "" });
        let mut holders: Vec<String> =
            self.all.iter().filter(|attachment| attachment.holds_port()).map(label).collect();
        holders.extend(self.all.iter().flat_map(|attachment| &attachment.jobs).map(|job| job.label.clone()));
        holders.extend(self.guests.holders());
        if self.keeper.is_some() {
            holders.push("keep_open".into());
        }
        holders
    }

    pub fn share_holds(&self) -> impl Iterator<Item = &ShareHold> {
        self.all.iter().filter_map(|attachment| attachment.share.as_ref())
    }

    pub fn byte_readers(&self) -> impl Iterator<Item = &ByteReader> {
        self.all.iter().filter_map(|attachment| attachment.bytes.as_ref())
    }

    pub fn byte_readers_mut(&mut self) -> impl Iterator<Item = &mut ByteReader> {
        self.all.iter_mut().filter_map(|attachment| attachment.bytes.as_mut())
    }

    /// For a console that starts anew.
    pub fn rewind(&mut self) {
        for attachment in &mut self.all {
            attachment.reading = Reading::default();
        }
    }

    /// Whoever sends keys of its own can't be counting on what it was shown before them.
    pub fn forget_shown(&mut self, author: Author) {
        if let Some(own) = self.all.iter_mut().find(|attachment| Author::Agent(attachment.id) == author) {
            own.reading.shown = Waiting::default();
        }
    }

    /// What came before `offset` says nothing about the present baud rate.
    pub fn forget_warnings(&mut self, offset: u64) {
        for attachment in &mut self.all {
            attachment.reading.garble_checked = offset;
        }
    }
}

impl Shared {
    fn detach(&mut self, is_leaving: impl Fn(&Attachment) -> bool) {
        for own in self.attachments.all.iter_mut().filter(|own| is_leaving(own) && !own.jobs.is_empty()) {
            (own.caller, own.holds_console, own.bytes, own.share) = (None, false, None, None);
        }
        while let Some(index) = self.attachments.all.iter().position(|own| is_leaving(own) && own.jobs.is_empty()) {
            let gone = self.attachments.all.remove(index);
            self.record(Event::Left(Author::Agent(gone.id)));
        }
    }
}

/// Keeps the port open for a job, until it is dropped.
pub struct JobHold {
    port: Arc<Port>,
    /// The place of the job's owner.
    place: Option<u32>,
    job: RunningJob,
}

impl Drop for JobHold {
    fn drop(&mut self) {
        self.port.update(|shared| {
            let is_owner = |own: &Attachment| Some(own.id) == self.place;
            if let Some(own) = shared.attachments.all.iter_mut().find(|own| is_owner(own))
                && let Some(index) = own.jobs.iter().position(|job| *job == self.job)
            {
                own.jobs.remove(index);
            }
            shared.detach(|own| is_owner(own) && own.caller.is_none() && !own.holds_port());
        });
    }
}

impl Port {
    /// For a caller that has joined.
    pub fn hold_for_job(self: &Arc<Self>, caller: u64, job: RunningJob) -> JobHold {
        let place = self.update(|shared| {
            let own = shared.attachments.of_mut(caller)?;
            own.jobs.push(job.clone());
            Some(own.id)
        });
        JobHold { port: self.clone(), place, job }
    }

    pub fn running_jobs(&self) -> Vec<RunningJob> {
        self.look(|shared| shared.attachments.all.iter().flat_map(|own| &own.jobs).cloned().collect())
    }

    pub fn author_of(&self, caller: u64) -> Option<Author> {
        self.look(|shared| shared.attachments.author_of(caller))
    }

    /// Those that have a place here now.
    pub fn callers(&self) -> Vec<u64> {
        self.look(|shared| shared.attachments.all.iter().filter_map(|own| own.caller).collect())
    }

    /// Gives the caller a place, if it has none, from which it reads on. Returns whom it writes as.
    pub fn join(&self, caller: u64, name: &str, inherit: Inherit) -> Author {
        if let Some(id) = self.look(|shared| Some(shared.attachments.of(caller).filter(|own| !own.is_away)?.id)) {
            return Author::Agent(id);
        }
        Author::Agent(self.update(|shared| {
            if let Some(own) = shared.attachments.of_mut(caller) {
                own.is_away = false;
                return own.id;
            }
            if let Some(id) = shared.attachments.inherit(caller, name, inherit) {
                return id;
            }
            let mut reading = Reading::default();
            if let Some(observer) = shared.observed.observer() {
                (reading.place.offset, reading.alerts) = (observer.shown().line_offset(), observer.alerts_raised());
            }
            shared.attachments.add(caller, name, reading)
        }))
    }

    pub fn has_joined(&self, caller: u64) -> bool {
        self.look(|shared| shared.attachments.of(caller).is_some())
    }

    pub fn is_held_by(&self, caller: u64) -> bool {
        self.look(|shared| shared.attachments.of(caller).is_some_and(Attachment::holds_port))
    }

    /// The names of those who keep the port open.
    pub fn holders(&self) -> Vec<String> {
        self.look(|shared| shared.attachments.holders())
    }

    pub fn hold_console(&self, caller: u64) {
        self.update(|shared| {
            if let Some(own) = shared.attachments.of_mut(caller) {
                own.holds_console = true;
            }
        });
        self.steer.notify_one();
    }

    pub fn keeps_open(&self) -> bool {
        self.look(|shared| shared.attachments.keeper.is_some())
    }

    pub fn keep_open(&self, caller: u64) {
        self.update(|shared| _ = shared.attachments.keeper.get_or_insert(caller));
    }

    pub fn is_kept_open_by(&self, caller: u64) -> bool {
        self.look(|shared| shared.attachments.keeper == Some(caller))
    }

    /// Ends `keep_open`, unless a caller other than this one is still there, and may be counting on it.
    pub fn end_keeping_open(&self, caller: u64) {
        self.update(|shared| {
            let is_present = |other: &Attachment| other.holds_console && other.caller.is_some_and(|id| id != caller);
            if shared.attachments.keeper.is_some() && !shared.attachments.all.iter().any(is_present) {
                shared.attachments.keeper = None;
                shared.detach(|other| other.caller.is_none());
            }
        });
    }

    /// Ends the caller's byte reading. Returns whether it still has a console that it had beside that.
    pub fn stop_reading_bytes(&self, caller: u64) -> bool {
        let keeps_console = self.update(|shared| {
            shared.attachments.of_mut(caller).is_some_and(|own| own.bytes.take().is_some() && own.holds_console)
        });
        self.steer.notify_one();
        keeps_console
    }

    /// Gives up the caller's place, and with `for_vanished` those of the callers that have vanished.
    pub fn leave(&self, caller: u64, for_vanished: bool) {
        let has_vanished = |own: &Attachment| own.caller.is_none() || own.is_away;
        self.update(|shared| shared.detach(|own| own.caller == Some(caller) || has_vanished(own) && for_vanished));
        self.steer.notify_one();
    }

    /// The caller's process has ended. With `returns`, its next one is the same caller.
    pub fn vanish(&self, caller: u64, returns: bool) -> Option<Vanished> {
        let vanished = self.update(|shared| {
            let own = shared.attachments.of_mut(caller)?;
            (own.vanishings, own.is_away) = (own.vanishings + 1, true);
            if !returns {
                (own.caller, own.bytes) = (None, None);
            }
            Some(Vanished { id: own.id, vanishings: own.vanishings, holds_port: own.holds_port() })
        });
        self.steer.notify_one();
        vanished
    }

    /// Gives up such a place, unless someone has taken it since.
    pub fn forget(&self, vanished: Vanished, returns: bool) {
        let is_same = |own: &Attachment| own.id == vanished.id && own.vanishings == vanished.vanishings;
        self.update(|shared| shared.detach(|own| is_same(own) && (own.caller.is_none() || returns)));
        self.steer.notify_one();
    }

    /// None once the caller has disconnected.
    pub fn reading(&self, caller: u64) -> Option<Reading> {
        self.look(|shared| Some(shared.attachments.of(caller)?.reading.clone()))
    }

    /// Notes that the caller is being told what the device waits for.
    pub fn show_state(&self, caller: u64) {
        let is_news = |shared: &Shared| {
            let waiting = shared.observed.observer()?.waiting_for(shared.attachments.author_of(caller)?);
            if shared.attachments.of(caller)?.reading.shown == waiting { None } else { Some(waiting) }
        };
        if let Some(waiting) = self.look(is_news) {
            self.change_reading(caller, |reading| reading.shown = waiting);
        }
    }

    /// The link's warning, unless the caller has had it.
    pub fn new_link_warning(&self, caller: u64) -> Option<String> {
        let warning = self.link_warning()?;
        if self.reading(caller)?.link_warning.as_ref() == Some(&warning) {
            return None;
        }
        self.change_reading(caller, |reading| reading.link_warning = Some(warning.clone()));
        Some(warning)
    }

    pub fn change_reading(&self, caller: u64, change: impl FnOnce(&mut Reading)) {
        self.update(|shared| {
            if let Some(own) = shared.attachments.of_mut(caller) {
                change(&mut own.reading);
            }
        });
    }
}
