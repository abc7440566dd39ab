//! Decides whether a line of a boot or a crash report is one, or is only being printed by a command.
//!
//! Firmware prints such a line for no other reason. A shell may print anything, so there it takes
//! a live kernel message, a boot that goes on, or the shell's being gone afterwards.

use std::ops::Range;

use super::job::Job;
use super::owed::Lost;
use super::ruling::{Rule, doubt};
use super::{Effect, Observer};
use crate::console::families::Sign;
use crate::console::timing::SHORTEST_BOOT;
use crate::journal::event::{AlertKind, Side, State};
use crate::term::without_sequences;

/// What a sign was found in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Line,
    /// A line in a message's format, which a command may have printed.
    LikelyMessage,
    Message,
}

impl Observer {
    /// The sign in the line just received. `starts` are the places in it that begin as a message does.
    pub(super) fn sign_in_line(&mut self, starts: &[Range<usize>], line: Option<&str>) -> Option<Sign> {
        let sign = match starts.last() {
            Some(start) => self.sign_in_message(start)?,
            None => {
                let prompt = self.far_side.prompts.current().unwrap_or_default();
                self.sign_in(line?.strip_prefix(prompt).or(line)?.trim_end())?
            }
        };
        if sign.kind == AlertKind::Reboot && !self.may_be_quoting() {
            self.clock = Default::default();
        }
        Some(sign)
    }

    fn sign_in_message(&self, prefix: &Range<usize>) -> Option<Sign> {
        let sign_from = |at: usize| self.sign_in(without_sequences(&self.view.line.raw[at..]).trim());
        match sign_from(prefix.end) {
            // A fault's report may turn fatal in words that mean so only with their tag.
            None if self.alerts.is_reporting(self.now) => sign_from(prefix.start),
            sign => sign,
        }
    }

    /// What the line would be a sign of, on this device.
    pub fn sign_in(&self, line: &str) -> Option<Sign> {
        self.far_side.sign_in(line)
    }

    pub(super) fn may_be_quoting(&self) -> bool {
        let job = self.owed.job.as_ref();
        let command = self.typed().or(job.map(Job::command)).unwrap_or_default();
        let is_in_command = command.split(['\'', '"']).any(|part| self.sign_in(part).is_some());
        is_in_command || self.hints().quotes_text && !self.alerts.is_booting(self.now)
    }

    pub(super) fn weigh(&mut self, sign: Sign, line: &str, source: Source) {
        if sign.kind == AlertKind::Fault {
            return self.weigh_fault(sign, line, source);
        }
        let (is_crash, has_just_crashed) = (sign.kind == AlertKind::Crash, self.alerts.has_just_crashed(self.now));
        let is_own_sign = sign.family.name == self.profile().name;
        self.alerts.suspect(sign, line, source != Source::Line, self.view.shown().line_offset(), self.now);
        let (signs, spread) = self.alerts.suspicion();
        let is_idle = self.owed.job.is_none();
        self.signs_seen += u64::from(!self.may_be_quoting());
        let is_believed = match self.far_side() {
            _ if source == Source::Message && (self.far_side.is_shell() || is_idle) => true,
            _ if !is_crash && self.owed.job.as_ref().is_some_and(|job| job.has_crashed) => true,
            _ if self.may_be_quoting() => false,
            _ if self.alerts.is_booting(self.now) || has_just_crashed || self.hints().restarts => true,
            _ if is_crash && source != Source::Line => true,
            Side::MarkedShell => signs > 1 && spread >= SHORTEST_BOOT,
            Side::Shell => signs > 1 && spread >= SHORTEST_BOOT || is_crash && is_idle,
            // It prints its own banner when asked for its version.
            Side::Bootloader => signs > 1 || is_crash || is_idle,
            // A program may print anything there too.
            Side::Repl if !is_idle && !is_own_sign => signs > 1 && spread >= SHORTEST_BOOT,
            Side::Login | Side::Repl | Side::Cli | Side::Unknown => true,
        };
        if is_believed {
            self.believe_suspects();
        }
    }

    /// Nothing follows a fault that would prove it, so at a shell it must be a message or come unasked.
    fn weigh_fault(&mut self, sign: Sign, line: &str, source: Source) {
        let may_be_output = self.far_side.is_shell() && source == Source::Line && self.owed.job.is_some();
        if may_be_output || source != Source::Message && self.may_be_quoting() {
            return;
        }
        if let Some(alert) = self.alerts.raise_fault(sign, line, self.view.shown().line_offset(), self.now) {
            self.view.effects.push(Effect::Alert(alert.kind, alert.line.clone()));
        }
    }

    /// A banner is one of a boot if a countdown follows.
    pub(super) fn notice_countdown(&mut self) {
        if self.alerts.suspected_at(AlertKind::Reboot).is_some() && self.shows_countdown() && !self.may_be_quoting() {
            self.believe_suspects();
        }
    }

    pub(super) fn shows_countdown(&self) -> bool {
        let (pending, families) = (self.pending(), self.far_side.families());
        // A boot may begin while a line is being typed, and its banner then comes before the countdown.
        let may_be_echo = self
            .typed()
            .is_some_and(|typed| self.alerts.suspected_at(AlertKind::Reboot).is_none() || families.is_countdown(typed));
        pending.len() <= 160 && !may_be_echo && !self.input.has_keys_at_prompt() && families.is_countdown(&pending)
    }

    /// Whether a prompt has shown that what printed the suspected lines is no longer there.
    pub(super) fn shows_restart(&self, before: Side) -> bool {
        let (after, hints) = (self.far_side(), self.hints());
        let has_changed = match before {
            Side::MarkedShell => !hints.changes_program,
            _ => (before == Side::Bootloader) != (after == Side::Bootloader),
        };
        has_changed && self.alerts.suspicion().0 > usize::from(hints.quotes_text)
    }

    /// Not even Ctrl+C brought the prompt back, so a crash report among the output was a real one.
    pub(super) fn believe_crash(&mut self) {
        if self.alerts.suspected_at(AlertKind::Crash).is_some() {
            self.believe_suspects();
            self.end_in_crash();
            self.lose_track();
        }
    }

    pub(super) fn believe_suspects(&mut self) {
        for suspect in self.alerts.take_suspects() {
            let mut is_new = false;
            if let Some(alert) = self.alerts.raise(&suspect) {
                self.view.effects.push(Effect::Alert(alert.kind, alert.line.clone()));
                is_new = true;
            }
            match (suspect.sign.kind, &mut self.owed.job) {
                (AlertKind::Reboot, _) => self.restart(&suspect.sign, is_new),
                (AlertKind::Crash, Some(job)) => _ = job.crashed_at.get_or_insert(self.now),
                (AlertKind::Crash, None) if self.far_side.is_shell() => self.owed.lose(Lost::OutOfSight),
                (AlertKind::Crash, None) | (AlertKind::Fault, _) => {}
            }
        }
    }

    fn restart(&mut self, sign: &Sign, is_first_banner: bool) {
        self.may_have_restarted = true;
        if self.owed.job.as_ref().is_some_and(|job| job.crashed_at.is_some()) {
            self.end_in_crash();
        }
        if let Some(collector) = self.collecting() {
            (collector.has_restarted, collector.log_doubt) = (true, None);
        }
        if is_first_banner {
            // An orderly reboot begins with the kernel's farewell, not with a bootloader's greeting.
            if self.far_side.is_shell() && sign.family.side != Side::Shell && !self.hints().restarts {
                self.doubt(doubt::RESTARTED);
            }
            self.input.forget();
            self.owed.forget();
        }
        if self.is_promptless() && (sign.family.is_promptless() || !self.far_side.is_guessed()) {
            self.doubt(doubt::RESTARTED);
            // The line may have been on its way still, and arrive after the boot.
            if self.owed.job.as_ref().is_some_and(|job| !job.has_output) {
                self.owed.expect_late_answer();
            }
            return self.end_answer(Rule::Restart, "", self.view.display.place());
        }
        self.far_side.saw_boot(&sign.family);
        self.has_lost_transfer = self.view.is_hidden();
        (self.state, self.awaits_secret, self.editor, self.mark) = (State::Running, false, None, None);
        self.has_shown_editor = false;
        let job = self.owed.job.get_or_insert_with(|| Job::unasked("", self.now));
        (job.hints.changes_program, job.prompt_start, job.is_in_editor) = (true, None, false);
        (job.has_restarted, job.hints.prints_file, self.covered) = (true, false, None);
    }
}
