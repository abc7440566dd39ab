//! A port's journal, and the observer that reads it once the port is a console.

use std::collections::HashMap;
use std::time::Instant;

use super::display::Follower;
use super::observer::{Effect, Observer, Report};
use super::secret::{Secrets, Unechoed, Withheld, starred};
use crate::base::error::Result;
use crate::journal::Journal;
use crate::journal::event::{Author, Event, Known, Purpose, Sender, State};

/// A recording begins at a checkpoint, so they must be close together compared with the journal's size.
const CHECKPOINT_ENTRIES: u64 = 200;
const CHECKPOINT_BYTES: u64 = 8 * 1024;

pub struct ObservedJournal {
    journal: Journal,
    observer: Option<Observer>,
    secrets: Secrets,
    unechoed: Unechoed,
    /// The journal's cursor, and the count of received bytes, at the last checkpoint.
    checkpoint: (u64, u64),
    /// For each author, the number of its writes and of the secret ones among them.
    writes: HashMap<Author, (u64, u64)>,
}

impl ObservedJournal {
    pub fn new(now: Instant) -> Self {
        Self {
            journal: Journal::new(now),
            observer: None,
            secrets: Secrets::default(),
            unechoed: Unechoed::default(),
            checkpoint: (0, 0),
            writes: HashMap::new(),
        }
    }

    /// Starts an observer, in place of any that there was.
    pub fn observe(&mut self, known: Known, now: Instant) -> Result<()> {
        self.observer = Some(Observer::new(&known, now)?);
        self.add_checkpoint(known, now);
        Ok(())
    }

    fn add_checkpoint(&mut self, known: Known, now: Instant) {
        self.checkpoint = (self.journal.add_event(Event::Known(known.into()), now), self.journal.received().end());
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// As of the last event or [`ObservedJournal::advance`].
    pub fn observer(&self) -> Option<&Observer> {
        self.observer.as_ref()
    }

    pub fn advance(&mut self, now: Instant) {
        if let Some(observer) = &mut self.observer {
            observer.advance(now);
        }
    }

    /// Takes one read. `unread` is what the slowest byte reader had not taken before it.
    pub fn receive(&mut self, bytes: &[u8], unread: Option<u64>, now: Instant) {
        if self.secrets.is_idle() {
            return self.add_received(bytes, unread, now);
        }
        let passed = self.secrets.filter(bytes, now);
        self.add_masked(&passed, unread, now);
    }

    /// When bytes that may begin a secret's echo are to be let through by [`ObservedJournal::release_held`].
    pub fn held_until(&self) -> Option<Instant> {
        self.secrets.held_until()
    }

    pub fn release_held(&mut self, now: Instant) {
        let passed = self.secrets.release(now);
        self.add_masked(&passed, None, now);
    }

    fn stop_masking(&mut self, now: Instant) {
        self.release_held(now);
        self.secrets = Secrets::default();
    }

    fn add_masked(&mut self, bytes: &[u8], unread: Option<u64>, now: Instant) {
        if self.secrets.take_whole_echo() {
            self.record(Event::SecretEchoed, now);
        }
        if !bytes.is_empty() {
            self.add_received(bytes, unread, now);
        }
    }

    fn add_received(&mut self, bytes: &[u8], unread: Option<u64>, now: Instant) {
        self.journal.add_received(bytes, unread.map_or(0, |unread| unread + bytes.len() as u64), now);
        if let Some(observer) = &mut self.observer {
            observer.received(bytes, now);
        }
        self.settle_answer(false);
    }

    fn settle_answer(&mut self, is_over: bool) {
        let Some(observer) = self.observer.as_ref().filter(|_| !self.unechoed.is_empty()) else { return };
        for Withheld { offset, keys, by } in self.unechoed.settle(observer.shown(), is_over) {
            self.journal.disclose_sent(offset, &keys);
            self.writes.entry(by).and_modify(|(_, secrets)| *secrets = secrets.saturating_sub(1));
        }
    }

    /// Takes bytes that are about to be written, of which `unsent` are left with these. Neither the
    /// journal nor the observer ever holds a password. Returns their offset among the sent bytes.
    pub fn send(&mut self, bytes: &[u8], sender: Sender, unsent: u64, continues: bool, now: Instant) -> u64 {
        self.advance(now);
        let is_typed = sender.by != Author::Terminal && !matches!(sender.purpose, Purpose::Edit | Purpose::Page);
        let (mut masked, mut is_answer) = (None, false);
        if let Some(observer) = self.observer.as_ref().filter(|observer| is_typed && !observer.screen.is_binary) {
            let state = observer.state();
            is_answer = observer.may_be_secret() && !observer.is_at_password();
            if observer.is_at_password() {
                masked = Some(starred(bytes));
                // An editor may merely be showing the word, and a dialog hides its own field.
                if state != State::Fullscreen {
                    self.secrets.sent(bytes);
                }
            } else if !self.secrets.is_idle() && !matches!(state, State::Running | State::Unknown) {
                // The device has got past the password, and the echo of these keys must stay whole.
                self.stop_masking(now);
            }
        }
        let (writes, secrets) = self.writes.entry(sender.by).or_default();
        *writes += 1;
        let has_text = !bytes.iter().all(u8::is_ascii_control);
        *secrets += u64::from((masked.is_some() || is_answer) && has_text);
        let bytes = masked.as_deref().unwrap_or(bytes);
        if let Some(observer) = &mut self.observer {
            observer.sent(bytes, sender, now);
        }
        let Some(observer) = self.observer.as_ref().filter(|_| is_answer && has_text) else {
            return self.journal.add_sent(bytes, sender, unsent, continues, now);
        };
        let offset = self.journal.add_sent(&starred(bytes), sender, unsent, continues, now);
        self.unechoed.add(Withheld { offset, keys: bytes.into(), by: sender.by }, observer.shown());
        offset
    }

    pub fn writes_by(&self, author: Author) -> (u64, u64) {
        self.writes.get(&author).copied().unwrap_or_default()
    }

    pub fn drained(&mut self, offset: u64, length: usize, unsent: u64, now: Instant) {
        self.journal.add_drained(offset, length, unsent, now);
    }

    pub fn taken(&mut self, offset: u64, length: usize, now: Instant) {
        self.journal.add_taken(offset, length, now);
    }

    pub fn keep_for(&mut self, follower: Follower) {
        if let Some(observer) = &mut self.observer {
            observer.keep_for(follower);
        }
    }

    pub fn keep_received(&mut self, bytes: usize) {
        self.journal.keep_received(bytes);
    }

    /// Returns the entry's number.
    pub fn record(&mut self, event: Event, now: Instant) -> u64 {
        if let Event::Left(author) = event {
            self.writes.remove(&author);
        }
        // Binary data must pass whole, whatever it holds.
        if event == Event::BinaryBegan && !self.secrets.is_idle() {
            self.stop_masking(now);
        }
        if matches!(event, Event::Command { .. }) {
            self.add_checkpoint_if_due(now);
        }
        if let Some(observer) = &mut self.observer {
            observer.happened(&event, now);
        }
        self.journal.add_event(event, now)
    }

    fn add_checkpoint_if_due(&mut self, now: Instant) {
        let (cursor, received) = self.checkpoint;
        if self.journal.cursor() - cursor > CHECKPOINT_ENTRIES
            || self.journal.received().end() - received > CHECKPOINT_BYTES
        {
            self.add_checkpoint_if_settled(now);
        }
    }

    /// Lets a recording begin here, if the device is at a quiet prompt.
    pub fn add_checkpoint_if_settled(&mut self, now: Instant) {
        self.advance(now);
        if let Some(observer) = &self.observer
            && observer.state() == State::Prompt
            && observer.is_settled()
        {
            self.add_checkpoint(observer.known(), now);
        }
    }

    /// Hands over what the observer has collected for a command since the last report.
    pub fn take_report(&mut self, now: Instant) -> Report {
        let Some(observer) = &mut self.observer else { return Report::default() };
        let report = observer.take_report(now);
        self.settle_answer(true);
        self.journal.add_event(Event::Result(report.outcome().into()), now);
        report
    }

    /// What the observer wants done. Its alerts go into the journal here.
    pub fn take_effects(&mut self, now: Instant) -> Vec<Effect> {
        let effects = self.observer.as_mut().map(Observer::take_effects).unwrap_or_default();
        for effect in &effects {
            if let Effect::Alert(kind, line) = effect {
                self.journal.add_event(Event::Alert { kind: *kind, line: line.clone() }, now);
            }
        }
        effects
    }
}
