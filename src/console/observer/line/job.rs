//! A line that was entered and has not come back to a prompt yet.

use std::time::Instant;

use super::hints::Hints;
use super::job_output::JobOutput;
use crate::console::observer::echo::entered::{EchoPhase, EnteredEcho};
use crate::console::observer::readers::promptless::LateAnswer;
use crate::console::observer::readers::upper_lines::PromptStart;
use crate::journal::event::{Author, Line, LineRole, State};

pub struct Job {
    pub line: Line,
    pub author: Option<Author>,
    pub hints: Hints,
    /// What was waiting for it.
    pub entered_into: State,
    pub started: Instant,
    /// When its caller last stopped waiting for it.
    pub left_at: Option<Instant>,
    /// Its lines go to the collector.
    pub is_collected: bool,
    /// Something has put its answer in doubt, whether or not a result has said so yet.
    pub is_doubted: bool,
    pub has_asked: bool,
    pub is_interrupted: bool,
    pub fate: Fate,
    pub echo: EnteredEcho,
    pub output: JobOutput,
    pub prompt: PromptSigns,
    pub answer: LateAnswer,
}

/// What has become of the device meanwhile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Alive,
    /// Its crash report began at this time.
    Crashing(Instant),
    /// The crash has been reported, so a boot is what should follow.
    Crashed,
    Restarted,
}

/// Signs that the output is over.
#[derive(Default)]
pub struct PromptSigns {
    pub start: Option<PromptStart>,
    /// The cursor's line has a mark that proves nothing, so it is likely to be from a capture.
    pub shows_old_mark: bool,
}

impl Job {
    /// `hints` are those of the command that this line answers or continues.
    pub fn new(line: Line, author: Option<Author>, hints: Hints, entered_into: State, now: Instant) -> Box<Self> {
        let mut hints = hints.and(line.stands_for.as_deref().unwrap_or(&line.text));
        // A transfer's `cat` and `head` print no stored text, so a banner under them is a real one.
        if line.is_ours {
            (hints.reads_a_log, hints.quotes_text, hints.prints_file) = (false, false, false);
        }
        Box::new(Self {
            hints,
            line,
            author,
            entered_into,
            started: now,
            left_at: None,
            is_collected: false,
            is_doubted: false,
            has_asked: false,
            is_interrupted: false,
            fate: Fate::Alive,
            echo: EnteredEcho::default(),
            output: JobOutput::default(),
            prompt: PromptSigns::default(),
            answer: LateAnswer::default(),
        })
    }

    /// One whose Enter was not seen at a prompt: a boot, or a line that was typed ahead.
    pub fn unasked(text: &str, author: Option<Author>, now: Instant) -> Box<Self> {
        Self::new(Line { text: text.to_owned(), ..Line::default() }, author, Hints::default(), State::Unknown, now)
    }

    pub fn command(&self) -> &str {
        &self.line.text
    }

    pub fn is_past_newline_sign(&self) -> bool {
        self.prompt.start.as_ref().is_some_and(|start| start.is_newline_sign && start.may_reach(self.output.lines))
    }

    /// Whether it is a line of our own, whose answer is kept in `held`.
    pub fn is_aside(&self) -> bool {
        matches!(self.line.role, LineRole::ExitCode | LineRole::Preparation | LineRole::Blank)
    }

    /// Whether we know that it reads no key, and that nothing in its output looks like a prompt.
    pub fn is_predictable(&self) -> bool {
        self.is_aside() || self.runs_nothing() || self.line.is_ours || self.line.role == LineRole::Wake
    }

    /// With nothing to run, a shell repeats the exit code of the command before.
    pub fn runs_nothing(&self) -> bool {
        let text = self.line.stands_for.as_deref().unwrap_or(&self.line.text).trim_start();
        self.entered_into == State::Prompt && (text.is_empty() || text.starts_with('#') && !text.contains('\n'))
    }

    pub fn is_name(&self) -> bool {
        self.entered_into == State::Login && !self.command().trim().is_empty()
    }

    pub fn has_output(&self) -> bool {
        self.output.began_at.is_some()
    }

    pub fn is_crashing(&self) -> bool {
        matches!(self.fate, Fate::Crashing(_))
    }

    pub fn line_ended(&mut self, rows: usize) {
        self.output.drawing.line_ended(rows);
        self.echo.enter_offset = 0;
        if self.echo.phase == EchoPhase::Seen && self.echo.is_repainting {
            return;
        }
        self.echo.shown.clear();
        self.output.reported.clear();
        (self.output.pager.shown, self.prompt.shows_old_mark) = (None, false);
        if self.echo.phase == EchoPhase::Seen {
            self.echo.phase = EchoPhase::Over;
        }
    }
}
