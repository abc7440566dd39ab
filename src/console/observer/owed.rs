//! The answers owed: lines that were entered, and whose end has not been seen.
//!
//! An answer goes to the oldest line that is owed one.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::job::Job;
use crate::console::spelling::{Dialect, statements};
use crate::journal::event::Author;

const MOST_AHEAD: usize = 64;
/// On a device that answers slowly, this many doubted answers in a row show that none is late.
const MOST_DOUBTED: u32 = 3;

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
struct Ahead {
    /// None if it is not known.
    text: Option<String>,
    by: Option<Author>,
}

#[derive(Default)]
pub(super) struct Owed {
    /// The line that the device is working on.
    pub job: Option<Job>,
    ahead: VecDeque<Ahead>,
    lost: Option<Lost>,
    /// What a line of ours will print once all that is ahead of it has run.
    token: Option<String>,
    /// On a device without a prompt: older lines whose answers may yet come, or never.
    given_up: u32,
    /// How many answers in a row may have been theirs.
    doubted: u32,
    /// The latest lines that get no answer, and whose echo may yet come.
    unanswered: VecDeque<String>,
    /// How soon an answer has begun at best, on a device without a prompt.
    pub quickest_answer: Option<Duration>,
}

impl Owed {
    pub fn lost(&self) -> Option<Lost> {
        if self.lost.is_none() && self.job.is_none() && !self.ahead.is_empty() {
            return Some(Lost::TypedAhead);
        }
        self.lost
    }

    pub fn is_nothing(&self) -> bool {
        self.job.is_none() && self.lost().is_none() && self.given_up == 0
    }

    pub fn may_be_running(&self) -> bool {
        self.job.is_some() || self.given_up > 0 || self.lost().is_some_and(|lost| lost != Lost::OutOfSight)
    }

    pub fn lose(&mut self, cause: Lost) {
        if self.lost != Some(Lost::Unaccounted) {
            self.lost = Some(if self.ahead.is_empty() { cause } else { Lost::Unaccounted });
        }
        self.token = None;
    }

    /// Nothing but the job, if there is one, stands before the next line.
    pub fn synchronised(&mut self) {
        (self.lost, self.token) = (None, None);
        self.ahead.clear();
    }

    pub fn saw_prompt(&mut self) {
        if self.token.is_none() {
            self.lost = None;
        }
    }

    pub fn add_ahead(&mut self, text: Option<String>, by: Option<Author>) {
        if self.ahead.len() < MOST_AHEAD {
            self.ahead.push_back(Ahead { text, by });
        }
    }

    pub fn has_ahead(&self) -> bool {
        !self.ahead.is_empty()
    }

    /// Whether a shell would ask for more after the lines that were entered ahead.
    pub fn has_open_statement_ahead(&self) -> bool {
        let lines: Vec<&str> = self.ahead.iter().filter_map(|line| line.text.as_deref()).collect();
        let mut rest = &lines[..];
        while !rest.is_empty() {
            let Some(length) = statements::length_of_first(rest, Dialect::Posix) else { return true };
            rest = &rest[length..];
        }
        false
    }

    /// Takes the oldest line that was entered ahead, as a job.
    pub fn take_ahead(&mut self, now: Instant) -> Option<Job> {
        let Ahead { text, by } = self.ahead.pop_front()?;
        Some(Job { author: by, ..Job::unasked(&text.unwrap_or_default(), now) })
    }

    /// Which of the lines ahead an editor may be showing after its prompt.
    pub fn position_ahead(&self, shown: &str) -> Option<usize> {
        self.ahead.iter().position(|line| line.text.as_deref().is_none_or(|text| text.trim() == shown.trim()))
    }

    /// Takes that line as a job. Those before it were read by a program.
    pub fn take_shown(&mut self, shown: &str, now: Instant) -> Option<Job> {
        self.ahead.drain(..self.position_ahead(shown)?);
        self.ahead.front_mut()?.text = Some(shown.trim().to_owned());
        self.take_ahead(now)
    }

    /// Ctrl+C empties a terminal's queue.
    pub fn flush(&mut self) {
        self.ahead.clear();
        self.token = None;
    }

    pub fn await_token(&mut self, token: String) {
        (self.token, self.lost) = (Some(token), Some(Lost::Unaccounted));
    }

    pub fn token(&self) -> Option<&str> {
        self.token.as_deref()
    }

    /// Stops waiting for the answers of the job and of the lines behind it.
    pub fn give_up(&mut self) {
        self.given_up += u32::from(self.job.take().is_some()) + self.ahead.len() as u32;
        self.ahead.clear();
    }

    pub fn expect_late_answer(&mut self) {
        self.given_up += 1;
    }

    pub fn has_given_up(&self) -> bool {
        self.given_up > 0
    }

    /// Gives an answer to a line that was given up. False if there is none.
    pub fn take_late_answer(&mut self) -> bool {
        let was_owed = self.given_up > 0;
        self.given_up = self.given_up.saturating_sub(1);
        was_owed
    }

    /// No other answer has followed one that was taken for a late one. Returns whether it is surely the job's own.
    pub fn take_back_answer(&mut self, came_promptly: bool) -> bool {
        let is_own = self.doubted >= if came_promptly { 1 } else { MOST_DOUBTED };
        (self.given_up, self.doubted) = if is_own { (0, 0) } else { (self.given_up + 1, self.doubted + 1) };
        is_own
    }

    /// An answer has come for each line, so the count is right again.
    pub fn all_answered(&mut self) {
        self.doubted = 0;
        self.unanswered.clear();
    }

    pub fn add_unanswered(&mut self, line: &str) {
        if self.unanswered.len() == MOST_AHEAD {
            self.unanswered.pop_front();
        }
        if !line.trim().is_empty() {
            self.unanswered.push_back(line.trim().to_owned());
        }
    }

    /// Returns whether `line` is one of those.
    pub fn take_unanswered(&mut self, line: &str) -> bool {
        let Some(index) = self.unanswered.iter().position(|unanswered| unanswered == line) else { return false };
        self.unanswered.drain(..=index);
        true
    }

    /// The device has restarted, and remembers no line.
    pub fn forget(&mut self) {
        *self = Self { job: self.job.take(), ..Self::default() };
    }
}
