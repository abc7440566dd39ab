//! One writer at a time, and who is waiting for what.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::OwnedMutexGuard;

use super::{Cancel, Handle, Port, Shared, cancelled};
use crate::base::error::{Code, Result};
use crate::console::conversation::Wire;
use crate::console::conversation::resync::await_free_line;
use crate::console::timing::SHORT;
use crate::console::wording::is_short_answer;
use crate::console::{Author, Observer};
use crate::journal::event::Event;

/// An agent's line is entered, or erased, well within this.
pub const MAKE_WAY: Duration = Duration::from_secs(3);
/// Ctrl+C, Ctrl+S, Ctrl+Z and Ctrl+\.
const STOPPING_KEYS: &[u8] = b"\x03\x13\x1a\x1c";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A person's keys still go through.
    Command,
    /// Any other byte would spoil it: a script or a transfer.
    Exclusive,
    /// Holds nobody up.
    Wait,
}

struct Entry {
    id: u64,
    kind: Kind,
    author: Author,
    label: String,
    cancel: Cancel,
}

#[derive(Default)]
pub(super) struct Claims {
    entries: Vec<Entry>,
    next_id: u64,
}

impl Claims {
    fn turn(&self) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.kind != Kind::Wait)
    }

    pub fn holder(&self) -> Option<(Author, &str)> {
        self.turn().map(|holder| (holder.author, holder.label.as_str()))
    }

    pub fn is_exclusive(&self) -> bool {
        self.turn().is_some_and(|holder| holder.kind == Kind::Exclusive)
    }

    pub fn waits(&self) -> Vec<String> {
        self.entries.iter().filter(|entry| entry.kind == Kind::Wait).map(|entry| entry.label.clone()).collect()
    }
}

impl Port {
    /// Who has the turn, and for what.
    pub fn turn_holder(&self) -> Option<(Author, String)> {
        self.look(|shared| shared.claims.holder().map(|(author, label)| (author, label.to_owned())))
    }

    /// `text` as others may see it, if it is about to be typed.
    pub fn unless_secret<'a>(&self, text: &'a str) -> &'a str {
        match self.observer(|observer| (observer.is_at_password(), observer.may_be_secret())) {
            Some((true, _)) => "(secret)",
            Some((_, true)) if !is_short_answer(text) => "(answer)",
            _ => text,
        }
    }

    pub fn is_exclusive(&self) -> bool {
        self.look(|shared| shared.claims.is_exclusive())
    }

    /// A person's Stop. Returns whether there was anything to cancel.
    pub fn cancel_calls(&self) -> bool {
        self.look(|shared| {
            for entry in &shared.claims.entries {
                entry.cancel.stop_for_person();
            }
            !shared.claims.entries.is_empty()
        })
    }
}

impl Shared {
    /// Undoes what a conversation that ended early left switched on.
    fn end_conversation(&mut self) {
        let Some(observer) = self.observed.observer() else { return };
        let undoing = [
            (observer.is_typing(), Event::Dropped { may_have_run: false }),
            (observer.screen.is_binary, Event::BinaryEnded { text: String::new(), is_exact: false }),
            (observer.screen.is_hidden(), Event::Revealed { note: None }),
        ];
        for (is_on, event) in undoing {
            if is_on {
                self.record(event);
            }
        }
    }
}

/// Shows in the port's status until dropped.
pub struct Claim {
    port: Arc<Port>,
    id: u64,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.port.update(|shared| {
            let held_turn = shared.claims.turn().is_some_and(|holder| holder.id == self.id);
            shared.claims.entries.retain(|entry| entry.id != self.id);
            if held_turn {
                shared.end_conversation();
            }
        });
    }
}

pub struct Turn {
    claim: Claim,
    _guard: OwnedMutexGuard<()>,
}

impl Turn {
    pub fn set_exclusive(&self, is_exclusive: bool) {
        if self.claim.port.is_exclusive() == is_exclusive {
            return;
        }
        self.claim.port.update(|shared| {
            let own = shared.claims.entries.iter_mut().filter(|entry| entry.id == self.claim.id);
            own.for_each(|entry| entry.kind = if is_exclusive { Kind::Exclusive } else { Kind::Command });
        });
    }
}

impl Handle {
    fn claim(&self, kind: Kind, what: &str) -> Claim {
        let what = if kind == Kind::Wait { what } else { self.port.unless_secret(what) };
        let label = super::activity::abridged(&format!("{}: {what}", self.name));
        let id = self.port.update(|shared| {
            let Claims { entries, next_id } = &mut shared.claims;
            *next_id += 1;
            entries.push(Entry { id: *next_id, kind, author: self.author, label, cancel: self.cancel.clone() });
            *next_id
        });
        Claim { port: self.port.clone(), id }
    }

    pub fn announce_wait(&self, pattern: &str) -> Claim {
        self.claim(Kind::Wait, pattern)
    }

    pub async fn take_turn(&self, what: &str, patience: Duration) -> Result<Turn> {
        self.queue(Kind::Command, what, patience).await
    }

    pub async fn take_exclusive_turn(&self, what: &str, patience: Duration) -> Result<Turn> {
        self.queue(Kind::Exclusive, what, patience).await
    }

    async fn queue(&self, kind: Kind, what: &str, patience: Duration) -> Result<Turn> {
        self.check_not_taken_over()?;
        let guard = tokio::select! {
            biased;
            () = self.cancel.token.cancelled() => return Err(cancelled()),
            guard = tokio::time::timeout(patience, self.port.turn.clone().lock_owned()) => guard,
        };
        let Ok(guard) = guard else {
            let holder = self.port.turn_holder().map_or("another call".into(), |(_, label)| label);
            return Err(Code::Busy.error(format!("{} is busy ({holder}). Nothing was sent.", self.port.name)));
        };
        self.check_not_taken_over()?;
        Ok(Turn { claim: self.claim(kind, what), _guard: guard })
    }

    /// The turn, at a moment when the console's line is free too.
    pub async fn take_free_line(&mut self, what: &str, patience: Duration) -> Result<Turn> {
        let deadline = Instant::now() + patience;
        let left = || deadline.saturating_duration_since(Instant::now());
        loop {
            let turn = self.take_turn(what, left()).await?;
            self.port.control()?;
            match await_free_line(self, Duration::ZERO).await {
                // Whoever is in the way may need the turn to get out of it.
                Err(error) if error.code == Code::Busy => drop(turn),
                free => return free.map(|()| turn),
            }
            await_free_line(self, left()).await?;
        }
    }

    /// Asks an agent's typing to make way. True once a person's keys would not land in the middle of it.
    pub async fn await_end_of_typing(&mut self, patience: Duration) -> Result<bool> {
        if !self.observer(Observer::is_typing) {
            return Ok(true);
        }
        self.hold_keys_while(Observer::is_typing, patience).await
    }

    /// A person needs no turn, and waits only for a line that is being typed this instant.
    pub async fn await_gap_for_keys(&mut self, keys: &[u8]) -> Result<()> {
        if !self.await_end_of_typing(MAKE_WAY).await? {
            return Err(Code::Busy.error("An agent's line is still being typed. Try again."));
        }
        // Readline that gets a signal on the heels of Enter runs the line without its first character.
        if keys.iter().any(|key| STOPPING_KEYS.contains(key)) && self.observer(Observer::is_taking_line) {
            self.hold_keys_while(Observer::is_taking_line, SHORT).await?;
        }
        Ok(())
    }

    /// Agents see meanwhile that a person's keys are waiting. Returns whether the hindrance ended in time.
    async fn hold_keys_while(&mut self, is_in_the_way: fn(&Observer) -> bool, patience: Duration) -> Result<bool> {
        self.port.update(|shared| shared.waiting_keys += 1);
        let has_ended = self.holds_within(patience, |observer| !is_in_the_way(observer)).await;
        self.port.update(|shared| shared.waiting_keys -= 1);
        has_ended
    }

    /// Waits until no person has a half-typed line.
    pub async fn await_person(&mut self, patience: Duration) -> Result<()> {
        if self.author == Author::Person || !self.port.is_console() {
            return Ok(());
        }
        let probe = |observer: &Observer| {
            if observer.person_is_typing() { Continue(observer.next_key_change()) } else { Break(()) }
        };
        if self.until(Instant::now() + patience, probe).await?.is_some() {
            return Ok(());
        }
        Err(Code::Busy.error("A person has a half-typed line in the terminal. Nothing was sent."))
    }
}
