//! The console's line: what is on it, what it has started, and what that waits for.

pub mod hints;
pub mod input;
pub mod job;
pub mod job_output;
pub mod keys;
pub mod leftover;
pub mod owed;
pub mod readiness;
pub mod sending;
pub mod sent_lines;

use super::Observer;
use super::ruling::Ruling;
use crate::journal::event::State;
use job::Job;

pub enum LineState {
    Unknown,
    /// A prompt waits, or a device that has none is idle.
    Free,
    Running(Box<Job>),
    /// `kind` says for what: a name, a password, an answer, the rest of a statement or a full-screen program's keys.
    Asking {
        job: Option<Box<Job>>,
        kind: State,
        ruling: Option<Ruling>,
    },
}

pub enum Change {
    /// A line was entered, or is found to be at work. Without a job of its own, it carries on the one that is there.
    Enter(Option<Box<Job>>),
    Ask(State, Ruling),
    /// What was asked is no longer seen to be.
    Resume,
    /// The job, if there is one, has ended at a prompt, at a login or in an unknown state.
    End(State),
}

/// What was asked last.
#[derive(Default)]
pub struct Question {
    /// The device may print it again.
    pub text: String,
    /// So that an answer can be kept from any question but its own.
    pub number: u64,
    /// It was for a password, though the cursor's line doesn't show that.
    pub is_secret: bool,
    /// A login's request on which another program's line has landed.
    pub covered: Option<State>,
}

impl Question {
    pub fn end(&mut self) {
        *self = Self { number: self.number + 1, ..Self::default() };
    }
}

impl LineState {
    pub fn state(&self) -> State {
        match self {
            Self::Unknown => State::Unknown,
            Self::Free => State::Prompt,
            Self::Running(_) => State::Running,
            Self::Asking { kind, .. } => *kind,
        }
    }

    pub fn job(&self) -> Option<&Job> {
        match self {
            Self::Running(job) | Self::Asking { job: Some(job), .. } => Some(job),
            _ => None,
        }
    }

    pub fn job_mut(&mut self) -> Option<&mut Job> {
        match self {
            Self::Running(job) | Self::Asking { job: Some(job), .. } => Some(job),
            _ => None,
        }
    }
}

impl Observer {
    /// The only way in which the line's state changes. Returns the job that has ended.
    pub(crate) fn change(&mut self, change: Change) -> Option<Box<Job>> {
        let mut job = match std::mem::replace(&mut self.line, LineState::Unknown) {
            LineState::Running(job) => Some(job),
            LineState::Asking { job, .. } => job,
            LineState::Unknown | LineState::Free => None,
        };
        self.line = match change {
            Change::Enter(new) => {
                self.question.end();
                (self.mark, self.prompted.editor, self.prompted.has_shown_editor) = (None, None, false);
                self.screen.line.changed_at = self.now;
                LineState::Running(new.or(job.take()).unwrap_or_else(|| Job::unasked("", None, self.now)))
            }
            Change::Ask(kind, ruling) => {
                let number = self.question.number + u64::from(self.question.text != ruling.evidence);
                self.question = Question { text: ruling.evidence.clone(), number, ..Question::default() };
                LineState::Asking { job: job.take(), kind, ruling: Some(ruling) }
            }
            Change::Resume => job.take().map_or(LineState::Unknown, LineState::Running),
            Change::End(state) => {
                self.question.end();
                self.mark = None;
                match state {
                    State::Prompt => LineState::Free,
                    State::Login => LineState::Asking { job: None, kind: state, ruling: None },
                    _ => LineState::Unknown,
                }
            }
        };
        job
    }
}
