//! The answers owed: lines that were entered, and whose end has not been seen.
//!
//! An answer goes to the oldest line that is owed one.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::job::Job;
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
pub(super) struct Ahead {
    /// None if it is not known.
    pub text: Option<String>,
    pub by: Option<Author>,
    /// An agent gave it to its own command, which is taken to read it.
    pub is_input: bool,
}

#[derive(Default)]
pub(super) struct Owed {
    /// The line that the device is working on.
    pub job: Option<Job>,
    ahead: VecDeque<Ahead>,
    lost: Option<Lost>,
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
    }

    /// Nothing but the job, if there is one, stands before the next line.
    pub fn synchronised(&mut self) {
        self.lost = None;
        self.ahead.clear();
    }

    pub fn saw_prompt(&mut self) {
        self.lost = None;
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
    pub fn take_ahead(&mut self, now: Instant) -> Option<Job> {
        let Ahead { text, by, .. } = self.ahead.pop_front()?;
        Some(Job { author: by, ..Job::unasked(&text.unwrap_or_default(), now) })
    }

    /// Takes the line that an editor shows after its prompt as a job. Those before it were read by a program.
    pub fn take_shown(&mut self, shown: &str, now: Instant) -> Option<Job> {
        let is_shown = |line: &Ahead| line.text.as_deref().is_none_or(|text| text.trim() == shown.trim());
        self.ahead.drain(..self.ahead.iter().position(is_shown)?);
        self.ahead.front_mut()?.text = Some(shown.trim().to_owned());
        self.take_ahead(now)
    }

    /// Ctrl+C empties a terminal's queue, and Ctrl+D ends the input of a program that has read it.
    pub fn flush(&mut self) {
        self.ahead.clear();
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
