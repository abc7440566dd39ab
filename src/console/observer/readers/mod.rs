//! Decides, from the cursor's line and the silence since, what the device is waiting for. Each kind of console has a
//! reader of its own: a marked shell, one with a prompt, and one without.

mod marked;
pub mod marks;
mod pagers;
pub mod prompted;
pub mod promptless;
pub mod prompts;
pub mod upper_lines;
mod waiting;

use std::ops::Range;
use std::time::{Duration, Instant};

use super::Observer;
use super::line::Change;
use super::line::job::{Fate, Job};
use super::ruling::{Rule, rule};
use crate::console::timing::{LONGEST_REPORT, PICTURE, REPORT_SILENCE, SHORT};
use crate::journal::event::State;
use prompted::EditorSign;

/// No prompt or question is longer, so no more of a line is searched.
pub const TAIL_BYTES: usize = 400;

pub struct Verdict {
    pub finding: Finding,
    pub rule: Rule,
    /// It is believed if nothing comes before this.
    pub due: Instant,
}

pub enum Finding {
    MarkedPrompt,
    /// Where it stands in the pending text. What precedes it is output.
    Prompt(Range<usize>),
    Login,
    /// The job waits for input.
    Waiting(State),
    /// An answer that was taken for an older line's is the job's own.
    OnlyAnswer,
    /// The answer of a device without a prompt is over.
    Pause,
    /// The device that was taken to have no prompt has one.
    WrongGuess,
    /// The cursor's line is a log message that no line feed will end.
    OpenMessage,
    /// The editor has refused the command, and shows it again after this prompt.
    KeptLine(String),
    Crash,
    NoPrompt,
}

impl Observer {
    /// The part of the cursor's line that came after the command.
    pub fn pending(&self) -> String {
        let line = self.screen.clean().before_cursor();
        self.line.job().map_or(&*line, |job| job.pending(&line)).to_owned()
    }

    pub(crate) fn after(&self, silence: Duration, finding: Finding, rule: Rule) -> Verdict {
        // Nothing waits for input in the middle of an escape sequence.
        let silence = if self.screen.display.terminal.is_in_sequence() { silence.max(PICTURE) } else { silence };
        Verdict { finding, rule, due: self.screen.line.changed_at + self.quiet(silence) }
    }

    /// What changes next, and when, if nothing more arrives.
    pub(crate) fn judge(&self) -> Option<Verdict> {
        if self.typing.is_some() || self.screen.is_binary {
            return None;
        }
        let mut verdict = self.judge_line().filter(|verdict| self.is_change(&verdict.finding));
        // Zephyr draws its prompt again after each line of a crash report.
        if let Some(Verdict { finding: Finding::Prompt(_), due, .. }) = &mut verdict
            && !self.far_side.is_shell()
            && self.boots.alerts.is_reporting(self.now)
        {
            *due = (*due).max(self.screen.last_received + self.quiet(SHORT));
        }
        let Some(Fate::Crashing(crashed_at)) = self.line.job().map(|job| job.fate) else { return verdict };
        let due = (self.screen.last_received + self.quiet(REPORT_SILENCE)).min(crashed_at + LONGEST_REPORT);
        match verdict {
            Some(verdict) if verdict.due <= due && !matches!(verdict.finding, Finding::Waiting(_)) => Some(verdict),
            _ => Some(Verdict { finding: Finding::Crash, rule: rule::CRASH, due }),
        }
    }

    fn is_change(&self, finding: &Finding) -> bool {
        match finding {
            Finding::Waiting(state) => *state != self.line.state(),
            Finding::Login => self.line.state() != State::Login,
            _ => true,
        }
    }

    pub(crate) fn judge_line(&self) -> Option<Verdict> {
        if let Some(verdict) = self.judge_mark() {
            return Some(verdict);
        }
        let pending = self.pending();
        let start = pending.ceil_char_boundary(pending.len().saturating_sub(TAIL_BYTES));
        let line = &pending[start..];
        if self.shows_prompt_after_all(line) {
            return Some(self.after(SHORT, Finding::WrongGuess, rule::LIKELY_PROMPT));
        }
        if self.is_open_message(&pending) {
            return Some(self.after(SHORT, Finding::OpenMessage, rule::SILENCE));
        }
        let mut verdict = match self.prompt_before_keys(line) {
            Some(span) => self.after(SHORT, Finding::Prompt(span), rule::LIKELY_PROMPT),
            None => match self.line.job() {
                Some(job) => self.judge_job(job, line).or_else(|| self.judge_covered())?,
                None => self.judge_idle(line).or_else(|| self.judge_covered())?,
            },
        };
        if let Finding::Prompt(span) = &mut verdict.finding {
            *span = start + span.start..start + span.end;
            if let Some(at) = self.announced_prompt_start(&pending).filter(|_| span.end == pending.len()) {
                // Where the shell announces nothing itself, the command may have printed that.
                let is_shells_own =
                    self.far_side.prompts.announced && self.prompted.editor == Some(EditorSign::PasteMode);
                if at > 0 || is_shells_own || self.line.job().is_some_and(Job::is_past_newline_sign) {
                    span.start = at;
                }
            }
        }
        Some(verdict)
    }

    fn is_open_message(&self, pending: &str) -> bool {
        if pending.is_empty() || self.far_side.is_shell() || self.hints().reads_a_log || self.input.has_keys() {
            return false;
        }
        self.message_starts(pending).first().is_some_and(|start| start.start == 0)
            && self.far_side.families.of_message(pending).is_some_and(|family| family.message_breaks_line)
    }

    pub(crate) fn conclude(&mut self, verdict: Verdict) {
        let pending = self.pending();
        match verdict.finding {
            Finding::MarkedPrompt => {
                let line = self.screen.clean().before_cursor().into_owned();
                self.end_at_mark(self.without_keys(&line));
            }
            Finding::Prompt(span) => self.end_at_prompt(verdict.rule, &pending[..span.start], &pending[span]),
            Finding::Login => self.end_at_login(&pending),
            Finding::Waiting(state) => self.wait_in(state, verdict.rule, &pending),
            Finding::OnlyAnswer => self.end_at_only_answer(),
            Finding::Pause => self.end_at_pause(&pending),
            Finding::WrongGuess => {
                self.far_side.forget();
                self.change(Change::Resume);
            }
            Finding::OpenMessage => self.take_open_message(),
            Finding::KeptLine(prompt) => self.end_at_kept_line(&prompt),
            Finding::Crash => {
                self.end_in_crash();
                self.lose_track();
            }
            Finding::NoPrompt => self.finish(State::Unknown, None, rule::SILENCE, "", None),
        }
    }
}
