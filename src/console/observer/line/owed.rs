//! The answers that are owed beside the job's: those of lines that were entered behind it, and those that are not known.

use std::collections::VecDeque;
use std::time::Instant;

use super::job::Job;
use crate::console::observer::Observer;
use crate::journal::event::Author;

const MOST_AHEAD: usize = 64;

/// Why the answers owed are not known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lost {
    /// The device was out of sight. What was running may have ended, and the device may have restarted.
    OutOfSight,
    /// Something may be running that we have no job for.
    Unaccounted,
    /// Lines were entered while a program ran. It may have read them, or they may run now.
    TypedAhead,
    /// A command of several lines ended early, and the device waits for the rest.
    OpenBlock,
    /// Ctrl+S has stopped the output.
    Paused,
}

/// A line that was entered behind the job.
pub struct Ahead {
    /// None if it is not known.
    pub text: Option<String>,
    pub by: Option<Author>,
    /// An agent gave it to its own command, which is taken to read it.
    pub is_input: bool,
}

#[derive(Default)]
pub struct Owed {
    pub ahead: VecDeque<Ahead>,
    pub lost: Option<Lost>,
}

impl Owed {
    pub fn lose(&mut self, cause: Lost) {
        if self.lost != Some(Lost::Unaccounted) {
            self.lost = Some(if self.ahead.is_empty() { cause } else { Lost::Unaccounted });
        }
    }

    /// Nothing but the job, if there is one, stands before the next line.
    pub fn synchronised(&mut self) {
        self.lost = None;
        self.ahead.clear();
    }

    pub fn add_ahead(&mut self, line: Ahead) {
        if self.ahead.len() < MOST_AHEAD {
            self.ahead.push_back(line);
        }
    }

    /// The first line ahead that a shell may run as a command.
    pub fn command_ahead(&self) -> Option<&Ahead> {
        self.ahead.iter().find(|line| !line.is_input && line.text.as_deref() != Some(""))
    }

    pub fn has_input_ahead(&self) -> bool {
        self.ahead.iter().any(|line| line.is_input)
    }

    /// Takes the oldest line that was entered ahead, as a job.
    pub fn take_ahead(&mut self, now: Instant) -> Option<Box<Job>> {
        let Ahead { text, by, .. } = self.ahead.pop_front()?;
        Some(Job::unasked(&text.unwrap_or_default(), by, now))
    }

    /// Takes the line that an editor shows after its prompt as a job. Those before it were read by a program.
    pub fn take_shown(&mut self, shown: &str, now: Instant) -> Option<Box<Job>> {
        let is_shown = |line: &Ahead| line.text.as_deref().is_none_or(|text| text.trim() == shown.trim());
        self.ahead.drain(..self.ahead.iter().position(is_shown)?);
        self.ahead.front_mut()?.text = Some(shown.trim().to_owned());
        self.take_ahead(now)
    }
}

impl Observer {
    pub(crate) fn loss(&self) -> Option<Lost> {
        let is_typed_ahead = self.line.job().is_none() && !self.owed.ahead.is_empty();
        self.owed.lost.or(is_typed_ahead.then_some(Lost::TypedAhead))
    }

    pub(crate) fn may_be_running(&self) -> bool {
        self.line.job().is_some()
            || self.promptless.given_up > 0
            || self.loss().is_some_and(|lost| lost != Lost::OutOfSight)
    }

    /// The device has restarted, and remembers no line.
    pub(crate) fn forget_lines(&mut self) {
        self.input.forget();
        (self.owed, self.promptless) = Default::default();
    }
}
