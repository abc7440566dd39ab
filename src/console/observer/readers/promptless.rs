//! Devices without a prompt, whose answers end in a line such as `OK`, or at a pause.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::{Finding, Verdict};
use crate::console::display::Place;
use crate::console::observer::Observer;
use crate::console::observer::echo::entered::EchoPhase;
use crate::console::observer::line::Change;
use crate::console::observer::line::job::Job;
use crate::console::observer::output::MOST_HELD_LINES;
use crate::console::observer::ruling::{Rule, doubt, rule};
use crate::console::profile::matches;
use crate::console::timing::{FIRST_WORD, LATE_ANSWER, LONG, LONGEST_ANSWER, NEXT_ANSWER, PROMPT_ANSWER, SHORT, STALL};
use crate::console::wording;
use crate::crash::repeats::shape_of;
use crate::journal::event::State;

/// The family of a device that has answered without showing a prompt or its family.
const ANY_FAMILY: &str = "promptless";
/// One that reads up to a line feed, and for lack of it answers after Arduino's timeout, or that prints unasked.
const SKETCH: &str = "arduino";
const MOST_UNANSWERED: usize = 64;
/// On a device that answers slowly, this many doubted answers in a row show that none is late.
const MOST_DOUBTED: u32 = 3;

#[derive(Clone, Copy)]
pub enum Belonging {
    Output,
    Logs,
}

#[derive(Default)]
pub struct Promptless {
    /// Older lines whose answers may yet come, or never.
    pub given_up: usize,
    /// How many answers in a row may have been theirs.
    doubted: u32,
    /// The latest lines that get no answer, and whose echo may yet come.
    unanswered: VecDeque<String>,
    /// How soon an answer has begun at best.
    quickest_answer: Option<Duration>,
    /// When a line last came unasked that would have ended an answer.
    pub stray_answer_at: Option<Instant>,
    /// The last line was a header, so the next one goes where that went.
    after_header: Option<Belonging>,
}

/// What keeps a job's answer from being its own, or whole.
#[derive(Default)]
pub struct LateAnswer {
    /// The last whole answer that was taken for an older line's, and when it ended.
    pub lines: Option<(Vec<String>, Instant)>,
    /// That may be the echo of an earlier line.
    pub may_be_echo: bool,
    /// The device has said that it has the line, and its answer is to follow.
    is_acknowledged: bool,
}

impl Promptless {
    /// No other answer has followed one that was taken for a late one. Returns whether it is surely the job's own.
    pub fn take_back_answer(&mut self, came_promptly: bool) -> bool {
        let is_own = self.doubted >= if came_promptly { 1 } else { MOST_DOUBTED };
        (self.given_up, self.doubted) = if is_own { (0, 0) } else { (self.given_up + 1, self.doubted + 1) };
        is_own
    }

    pub fn add_unanswered(&mut self, line: &str) {
        if self.unanswered.len() == MOST_UNANSWERED {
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
}

impl Observer {
    /// With no prompt and no banner to go by, a command such as `AT+CSQ` tells what the caller takes the device for.
    pub(crate) fn guess_from_command(&mut self) {
        let Some(typing) =
            self.typing.as_ref().filter(|typing| typing.anchor.is_empty() && self.far_side.is_unfamiliar())
        else {
            return;
        };
        let [last, before, _] = self.screen.last_lines.each_ref().map(|line| shape_of(line));
        let keeps_printing = typing.has_line_break()
            || self.line_offset() > 0 && last == before && self.now < self.screen.last_received + LONG;
        let sketch = self.families().named(SKETCH).filter(|_| keeps_printing && self.echoes() == Some(false));
        let family = self.families().of_command(typing.text()).or(sketch).cloned();
        if let Some(family) = family {
            self.far_side.take_for(family, false);
        }
    }

    /// A guess that the device never confirmed does not outlast a command of another form.
    pub(crate) fn reconsider_guess(&mut self, command: &str) {
        let guess = self.far_side.families.of_command(command).cloned();
        let is_open = self.far_side.is_unconfirmed() || self.far_side.is_guessed() && self.profile().end.is_none();
        match guess {
            Some(family) if is_open || self.far_side.is_unfamiliar() && self.far_side.echoes() == Some(false) => {
                self.far_side.take_for(family, false);
            }
            None if self.far_side.is_unconfirmed() && self.line.job().is_some() => {
                self.far_side.forget();
                self.change(Change::End(State::Unknown));
            }
            _ => {}
        }
    }

    /// Whether a prompt has disproved the guess that the device has none.
    pub(crate) fn shows_prompt_after_all(&self, line: &str) -> bool {
        let is_prompt = wording::is_prompt_shaped(line) && !matches(&self.far_side.profile().question, line);
        self.far_side.is_guessed() && !self.input.has_keys() && (is_prompt || wording::asks_for_name(line))
    }

    pub(crate) fn notice_header(&mut self, line: &str, belonging: Belonging) {
        if matches(&self.far_side.profile().header, line) {
            self.promptless.after_header = Some(belonging);
        }
    }

    /// The line after a header is free text, such as a text message that reads `OK`. Returns whether this is one.
    pub(crate) fn take_after_header(&mut self, line: &str) -> bool {
        match self.promptless.after_header.take() {
            Some(Belonging::Output) => self.take_promptless_answer(line, false, line),
            Some(Belonging::Logs) => self.collect_log(line),
            None => return false,
        }
        true
    }

    /// A line that gets no answer is over before its echo has come. Returns whether this is, or may be, that echo.
    pub(crate) fn take_earlier_echo(&mut self, line: &str) -> bool {
        if !self.promptless.take_unanswered(line.trim()) {
            return false;
        }
        // Some instruments answer a query with the very command that would set the value.
        match (self.far_side.echoes(), self.line.job_mut()) {
            (_, Some(job)) if job.echo.phase == EchoPhase::Over => return false,
            (Some(false), Some(_)) => return false,
            (None, Some(job)) => {
                (job.answer.lines, job.answer.may_be_echo) = (Some((vec![line.to_owned()], self.now)), true)
            }
            _ => self.far_side.saw_echo(true),
        }
        true
    }

    pub(crate) fn take_promptless_answer(&mut self, output: &str, may_end: bool, line: &str) {
        self.far_side.is_unconfirmed = false;
        if may_end {
            self.notice_header(output, Belonging::Output);
        }
        let (may_be_late, profile) =
            (self.promptless.given_up > 0 && self.profile().end.is_some(), self.far_side.profile());
        let Some(job) = self.line.job_mut() else { return };
        // An earlier result may have had the start of the line.
        let whole = format!("{}{}", job.output.reported, output.trim_end());
        let block = self.screen.block;
        let is_end = may_end && !block.is_open() && (block.has_line() || matches(&profile.end, &whole));
        let is_acknowledgement = may_end && matches(&profile.acknowledgement, &whole);
        // More is coming, so the answer before was indeed an older line's.
        let late_lines = job.answer.lines.take().map(|(lines, _)| lines);
        job.answer.is_acknowledged |= is_acknowledgement && !may_be_late;
        let awaits_pause = job.answer.is_acknowledged;
        if may_be_late {
            if job.output.held.len() < MOST_HELD_LINES {
                job.output.held.push(output.to_owned());
            }
            if is_end {
                job.answer.lines = Some((std::mem::take(&mut job.output.held), self.now));
                self.promptless.given_up -= 1;
            }
        }
        for late in late_lines.iter().flatten() {
            self.collect_log(late);
        }
        if may_be_late {
            return;
        }
        self.collect_output(output, false);
        if is_end && !awaits_pause {
            self.promptless.doubted = 0;
            self.promptless.unanswered.clear();
            let place = Place { offset: self.screen.display.line_offset(), seen: line.to_owned() };
            self.end_answer(rule::END_LINE, output, place);
        }
    }

    pub(crate) fn judge_promptless(&self, job: &Job, line: &str) -> Option<Verdict> {
        if let Some((_, at)) = &job.answer.lines {
            let silence = if *at - job.started <= self.quiet(PROMPT_ANSWER) { NEXT_ANSWER } else { LONG };
            return Some(self.after(silence, Finding::OnlyAnswer, rule::ONLY_ANSWER));
        }
        let (profile, has_begun) = (self.far_side.profile(), job.has_output() || !line.is_empty());
        let silence = match profile.answer_silence {
            _ if job.answer.is_acknowledged => STALL,
            Some(silence) if has_begun => silence,
            Some(_) => FIRST_WORD,
            None if has_begun
                || !job.is_collected
                || self.promptless.given_up > 0
                || !matches(&profile.optional_reply, job.command()) =>
            {
                return None;
            }
            None => self.promptless.quickest_answer.map_or(NEXT_ANSWER, |time| (time * 2 + SHORT).min(NEXT_ANSWER)),
        };
        let mut verdict = self.after(silence, Finding::Pause, rule::PAUSE);
        verdict.due =
            verdict.due.min(job.output.began_at.unwrap_or(self.screen.line.began_at.max(job.started)) + LONGEST_ANSWER);
        Some(verdict)
    }

    pub(crate) fn end_at_pause(&mut self, pending: &str) {
        let is_late =
            |job: &Job| job.output.began_at.is_some_and(|at| (LATE_ANSWER..FIRST_WORD).contains(&(at - job.started)));
        let name = if self.line.job().is_some_and(is_late) { SKETCH } else { ANY_FAMILY };
        if self.far_side.is_unfamiliar()
            && let Some(family) = self.far_side.families.named(name).cloned()
        {
            self.far_side.take_for(family, true);
            self.doubt(doubt::NO_PROMPT);
        }
        let silence = self.far_side.profile().answer_silence.unwrap_or(SHORT);
        if self.now < self.screen.line.changed_at + silence {
            self.doubt(doubt::NEVER_PAUSED);
        }
        if self.line.job().is_some_and(|job| job.answer.is_acknowledged && job.output.lines <= 1) {
            // The line was taken, so a block may go on.
            self.doubt_text(doubt::ONLY_ACKNOWLEDGED);
        }
        self.collect_unfinished(pending);
        self.end_unfinished();
        self.end_answer(rule::PAUSE, "", self.screen.display.place());
    }

    pub(crate) fn end_at_only_answer(&mut self) {
        let Some(job) = self.line.job_mut() else { return };
        let Some((lines, at)) = job.answer.lines.take() else { return };
        let (came_promptly, may_be_echo) =
            (at - job.started <= PROMPT_ANSWER + self.byte_time * 20, job.answer.may_be_echo);
        if may_be_echo {
            self.far_side.saw_echo(false);
            self.doubt(doubt::MAY_BE_ECHO);
        } else if !self.promptless.take_back_answer(came_promptly) {
            self.doubt(doubt::EARLIER_UNENDED);
        }
        for line in &lines {
            self.collect_output(line, false);
        }
        self.end_answer(rule::ONLY_ANSWER, lines.last().map_or("", String::as_str), self.screen.display.place());
    }

    /// Ends the job. A line that was entered behind it is answered next.
    pub(crate) fn end_answer(&mut self, rule: Rule, last_line: &str, place: Place) {
        if let Some(job) = self.line.job() {
            if let Some(at) = job.output.began_at {
                let time = at - job.started;
                self.promptless.quickest_answer =
                    Some(self.promptless.quickest_answer.map_or(time, |quickest| quickest.min(time)));
            }
            if job.is_crashing() {
                self.end_in_crash();
            }
        }
        if rule != rule::RESTART {
            self.boots.alerts.saw_prompt(false);
        }
        self.finish(State::Prompt, None, rule, last_line, Some(place));
        if let Some(next) = self.owed.take_ahead(self.now) {
            self.change(Change::Enter(Some(next)));
        }
    }

    /// Until when an earlier answer may still be coming, whose next line would end a new command.
    pub(crate) fn answering_until(&self) -> Option<Instant> {
        let profile = self.far_side.profile();
        let is_within = profile.has_blocks && (self.screen.block.is_open() || !self.line().is_empty());
        let last = if is_within { self.screen.last_received } else { self.promptless.stray_answer_at? };
        Some(last + self.quiet(STALL))
    }

    /// Whether lines seem to end in a bare CR, so that each is printed over the one before.
    pub fn prints_over_its_lines(&self) -> bool {
        let raw = &self.screen.line.raw;
        // Progress is printed so too, and an editor repaints so.
        if !raw.ends_with('\r') || raw.contains(['\x1b', '%', '\x08']) || self.prompt().is_some() {
            return false;
        }
        let command = self.running_command().unwrap_or_default();
        let lines = raw.split('\r').filter(|line| !line.trim().is_empty() && line.trim() != command).take(2).count();
        lines > usize::from(self.line_offset() > 0 || !self.is_promptless() && command.is_empty())
    }
}
