//! Devices without a prompt, whose answers end in a line such as `OK`, or at a pause.

use super::Observer;
use super::job::{EchoPhase, Job};
use super::output::MOST_HELD_LINES;
use super::ruling::{Rule, doubt};
use super::verdict::{Finding, Verdict};
use crate::console::display::Place;
use crate::console::profile::matches;
use crate::console::timing::{FIRST_WORD, LONG, LONGEST_ANSWER, NEXT_ANSWER, PROMPT_ANSWER, SHORT, STALL};
use crate::console::wording;
use crate::journal::event::State;

/// The family of a device that has answered without showing a prompt or its family.
const ANY_FAMILY: &str = "promptless";

#[derive(Clone, Copy)]
pub(super) enum Belonging {
    Output,
    Logs,
}

impl Observer {
    /// With no prompt and no banner to go by, a command such as `AT+CSQ` tells what the caller takes the device for.
    pub(super) fn guess_from_command(&mut self) {
        let Some(typing) = self.typing.as_ref().filter(|typing| typing.anchor().is_empty()) else { return };
        if self.far_side.is_unfamiliar()
            && let Some(family) = self.far_side.families().of_command(typing.text()).cloned()
        {
            self.far_side.take_for(family, false);
        }
    }

    /// A guess that the device never confirmed does not outlast a command of another form.
    pub(super) fn reconsider_guess(&mut self, command: &str) {
        let guess = self.far_side.families().of_command(command).cloned();
        let is_open = self.far_side.is_unconfirmed() || self.far_side.is_guessed() && self.profile().name == ANY_FAMILY;
        match guess {
            Some(family) if is_open || self.far_side.is_unfamiliar() && self.far_side.echoes() == Some(false) => {
                self.far_side.take_for(family, false);
            }
            None if self.far_side.is_unconfirmed() && self.owed.job.is_some() => {
                self.far_side.forget();
                self.owed.job = None;
                self.state = State::Unknown;
            }
            _ => {}
        }
    }

    /// Whether a prompt has disproved the guess that the device has none.
    pub(super) fn shows_prompt_after_all(&self, line: &str) -> bool {
        let is_prompt = wording::is_prompt_shaped(line) && !matches(&self.far_side.profile().question, line);
        self.far_side.is_guessed() && !self.input.has_keys() && (is_prompt || wording::asks_for_name(line))
    }

    pub(super) fn notice_header(&mut self, line: &str, belonging: Belonging) {
        if matches(&self.far_side.profile().header, line) {
            self.after_header = Some(belonging);
        }
    }

    /// The line after a header is free text, such as a text message that reads `OK`. Returns whether this is one.
    pub(super) fn take_after_header(&mut self, line: &str) -> bool {
        match self.after_header.take() {
            Some(Belonging::Output) => self.take_promptless_answer(line, false, line),
            Some(Belonging::Logs) => self.collect_log(line),
            None => return false,
        }
        true
    }

    /// A line that gets no answer is over before its echo has come. Returns whether this is, or may be, that echo.
    pub(super) fn take_earlier_echo(&mut self, line: &str) -> bool {
        if !self.owed.take_unanswered(line.trim()) {
            return false;
        }
        // Some instruments answer a query with the very command that would set the value.
        match (self.far_side.echoes(), &mut self.owed.job) {
            (_, Some(job)) if job.echo == EchoPhase::Over => return false,
            (Some(false), Some(_)) => return false,
            (None, Some(job)) => (job.late_answer, job.may_hold_echo) = (Some((vec![line.to_owned()], self.now)), true),
            _ => self.far_side.saw_echo(true),
        }
        true
    }

    pub(super) fn take_promptless_answer(&mut self, output: &str, may_end: bool, line: &str) {
        self.far_side.saw_answer();
        if may_end {
            self.notice_header(output, Belonging::Output);
        }
        let (may_be_late, profile) =
            (self.owed.has_given_up() && self.profile().end.is_some(), self.far_side.profile());
        let Some(job) = &mut self.owed.job else { return };
        // An earlier result may have had the start of the line.
        let whole = format!("{}{}", job.reported, output.trim_end());
        let is_end = may_end && matches(&profile.end, &whole);
        let is_acknowledgement = may_end && matches(&profile.acknowledgement, &whole);
        // More is coming, so the answer before was indeed an older line's.
        let late_lines = job.late_answer.take().map(|(lines, _)| lines);
        job.is_acknowledged |= is_acknowledgement && !may_be_late;
        let awaits_pause = job.is_acknowledged;
        if may_be_late {
            if job.held.len() < MOST_HELD_LINES {
                job.held.push(output.to_owned());
            }
            if is_end {
                job.late_answer = Some((std::mem::take(&mut job.held), self.now));
                self.owed.take_late_answer();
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
            self.owed.all_answered();
            let place = Place { offset: self.view.display.line_offset(), seen: line.to_owned() };
            self.end_answer(Rule::EndLine, output, place);
        }
    }

    pub(super) fn judge_promptless(&self, job: &Job, line: &str) -> Option<Verdict> {
        if let Some((_, at)) = &job.late_answer {
            let silence = if *at - job.started <= self.quiet(PROMPT_ANSWER) { NEXT_ANSWER } else { LONG };
            return Some(self.after(silence, Finding::OnlyAnswer, Rule::OnlyAnswer));
        }
        let (profile, has_begun) = (self.far_side.profile(), job.has_output || !line.is_empty());
        let silence = match profile.answer_silence {
            _ if job.is_acknowledged => STALL,
            Some(silence) if has_begun => silence,
            Some(_) => FIRST_WORD,
            None if has_begun
                || !job.is_collected
                || self.owed.has_given_up()
                || !matches(&profile.optional_reply, job.command()) =>
            {
                return None;
            }
            None => self.owed.quickest_answer.map_or(NEXT_ANSWER, |time| (time * 2 + SHORT).min(NEXT_ANSWER)),
        };
        let mut verdict = self.after(silence, Finding::Pause, Rule::Pause);
        verdict.due =
            verdict.due.min(job.answered_at.unwrap_or(self.view.line.began_at.max(job.started)) + LONGEST_ANSWER);
        Some(verdict)
    }

    pub(super) fn end_at_pause(&mut self, pending: &str) {
        if self.far_side.is_unfamiliar()
            && let Some(family) = self.far_side.families().named(ANY_FAMILY).cloned()
        {
            self.far_side.take_for(family, true);
            self.doubt(doubt::NO_PROMPT);
        }
        let silence = self.far_side.profile().answer_silence.unwrap_or(SHORT);
        if self.now < self.view.line.changed_at + silence {
            self.doubt(doubt::NEVER_PAUSED);
        }
        if self.owed.job.as_ref().is_some_and(|job| job.is_acknowledged && job.lines <= 1) {
            // The line was taken, so a block may go on.
            self.doubt_logs(doubt::ONLY_ACKNOWLEDGED);
        }
        self.collect_unfinished(pending);
        self.end_unfinished();
        self.end_answer(Rule::Pause, "", self.view.display.place());
    }

    pub(super) fn end_at_only_answer(&mut self) {
        let Some(job) = &mut self.owed.job else { return };
        let Some((lines, at)) = job.late_answer.take() else { return };
        let (came_promptly, may_be_echo) = (at - job.started <= PROMPT_ANSWER + self.byte_time * 20, job.may_hold_echo);
        if may_be_echo {
            self.far_side.saw_echo(false);
            self.doubt(doubt::MAY_BE_ECHO);
        } else if !self.owed.take_back_answer(came_promptly) {
            self.doubt(doubt::EARLIER_UNENDED);
        }
        for line in &lines {
            self.collect_output(line, false);
        }
        self.end_answer(Rule::OnlyAnswer, lines.last().map_or("", String::as_str), self.view.display.place());
    }

    /// Ends the job. A line that was entered behind it is answered next.
    pub(super) fn end_answer(&mut self, rule: Rule, last_line: &str, place: Place) {
        if let Some(job) = &self.owed.job {
            if let Some(at) = job.answered_at {
                let time = at - job.started;
                self.owed.quickest_answer = Some(self.owed.quickest_answer.map_or(time, |quickest| quickest.min(time)));
            }
            if job.crashed_at.is_some() {
                self.end_in_crash();
            }
        }
        self.alerts.saw_prompt(false);
        self.finish(State::Prompt, None, rule, last_line, Some(place));
        self.owed.job = self.owed.take_ahead(self.now);
        if self.owed.job.is_some() {
            self.state = State::Running;
        }
    }

    /// Whether lines seem to end in a bare CR, so that each is printed over the one before.
    pub fn prints_over_its_lines(&self) -> bool {
        let raw = &self.view.line.raw;
        // Progress is printed so too, and an editor repaints so.
        if !raw.ends_with('\r') || raw.contains(['\x1b', '%', '\x08']) || self.prompt().is_some() {
            return false;
        }
        let command = self.running_command().unwrap_or_default();
        let lines = raw.split('\r').filter(|line| !line.trim().is_empty() && line.trim() != command).take(2).count();
        lines > usize::from(self.has_had_line_feed || !self.is_promptless() && command.is_empty())
    }
}
