//! Decides whether a line of a boot or a crash report is one, or is only being printed by a command.
//!
//! Firmware prints such a line for no other reason. A shell may print anything, so there it takes
//! a live kernel message, a boot that goes on, or the shell's being gone afterwards.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::collector::Ending;
use super::line::job::{Fate, Job};
use super::line::owed::Lost;
use super::ruling::{Ruling, doubt, rule};
use super::screen::kernel_clock::KernelClock;
use super::{Effect, Observer};
use crate::console::display::Place;
use crate::console::families::Sign;
use crate::console::profile::{Profile, matches};
use crate::console::timing::SHORTEST_BOOT;
use crate::crash::alerts::{Alerts, Banner, Sighting, announces_sleep, last_lines};
use crate::crash::report::open_traceback;
use crate::journal::event::{AlertKind, Side, State};
use crate::term::without_sequences;

/// Enough for the registers and the stack that a report may print before its sign.
const LOOK_BACK: u64 = 4096;

#[derive(Default)]
pub struct Boots {
    pub alerts: Alerts<Arc<Profile>>,
    pub clock: KernelClock,
    /// Counts the lines that spoke of a crash or a boot and were no echo, believed or not.
    pub signs_seen: u64,
    /// Counts the board's login prompts that came though nobody had logged out.
    pub unasked_logins: u64,
    /// Where the board was last reset, flashed or taken back from another program.
    pub restarted_at: Place,
    /// The board has booted or been restarted since the last prompt or login.
    pub may_have_restarted: bool,
    /// When a shell prompted again after a command that reboots, if that is the last thing it did.
    pub restart_ordered_at: Option<Instant>,
    /// The board has restarted under a transfer.
    pub has_lost_transfer: bool,
}

/// What a sign was found in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Line,
    /// A line in a message's format, which a command may have printed.
    LikelyMessage,
    Message,
}

impl Observer {
    /// The sign in the line just received. `starts` are the places in it that begin as a message does.
    pub(crate) fn sign_in_line(&mut self, starts: &[Range<usize>], line: Option<&str>) -> Option<Sign> {
        let sign = match starts.last() {
            Some(start) => self.sign_in_message(start)?,
            None => {
                let prompt = self.prompt().unwrap_or_default();
                let line = line?.strip_prefix(prompt).or(line)?.trim_end();
                self.sign_in(line).or_else(|| self.sign_in_traceback(line))?
            }
        };
        if sign.kind == AlertKind::Reboot && !self.may_be_quoting() {
            self.boots.clock = Default::default();
        }
        Some(sign)
    }

    /// A traceback's last line names the failure, and its first ones tell whose it is.
    fn sign_in_traceback(&self, line: &str) -> Option<Sign> {
        if !self.screen.last_lines[0].starts_with("  File \"") || line.starts_with(' ') {
            return None;
        }
        self.sign_in(&format!("{}{line}", open_traceback(&self.lines_before())?))
    }

    fn lines_before(&self) -> String {
        let shown = self.screen.shown();
        shown.lines_since(shown.line_offset().saturating_sub(LOOK_BACK).max(self.boots.restarted_at.offset))
    }

    fn sighting<'a>(
        &self,
        Sign { kind, family }: &Sign,
        line: &'a str,
        before: &'a str,
        source: Source,
    ) -> Sighting<'a> {
        let last = last_lines(before);
        let banner = match () {
            () if *kind != AlertKind::Reboot => Banner::Plain,
            () if matches(&family.farewell, line) => Banner::Farewell,
            () if matches(&family.handover, last.lines().next_back().unwrap_or_default()) => Banner::NextStage,
            () if family.wake.as_ref().map_or(announces_sleep(last), |wake| wake.is_match(line)) => Banner::Waking,
            () => Banner::Plain,
        };
        let (from, is_message) = (self.screen.shown().line_offset(), source != Source::Line);
        Sighting { kind: *kind, line, before, banner, from, is_message }
    }

    fn sign_in_message(&self, prefix: &Range<usize>) -> Option<Sign> {
        let sign_from = |at: usize| self.sign_in(without_sequences(&self.screen.line.raw[at..]).trim());
        match sign_from(prefix.end) {
            // A fault's report may turn fatal in words that mean so only with their tag.
            None if self.boots.alerts.is_reporting(self.now) => sign_from(prefix.start),
            sign => sign,
        }
    }

    /// What the line would be a sign of, on this device.
    pub fn sign_in(&self, line: &str) -> Option<Sign> {
        // Under Unix, the words in which firmware fails are only those of one program.
        let is_programs = |Sign { kind, family }: &Sign| {
            let is_runtimes =
                family.name == "bare-metal" || family.side == Side::Repl && family.name != self.profile().name;
            *kind == AlertKind::Crash && is_runtimes && (self.far_side.is_unix || self.far_side.is_proven_shell())
        };
        self.far_side.sign_in(line).filter(|sign| !is_programs(sign))
    }

    fn may_be_quoting(&self) -> bool {
        let job = self.line.job();
        let command = self.typed().or(job.map(Job::command)).unwrap_or_default();
        let is_in_command = command.split(['\'', '"']).any(|part| self.sign_in(part).is_some());
        is_in_command || self.hints().quotes_text && !self.is_booting()
    }

    pub(crate) fn weigh(&mut self, sign: Sign, line: &str, source: Source) {
        let before = self.lines_before();
        let sighting = self.sighting(&sign, line, &before, source);
        if sign.kind == AlertKind::Fault {
            return self.weigh_fault(sighting, sign.family, source);
        }
        if self.hints().restarts && !self.is_booting() || self.expects_reboot_until().is_some() {
            self.boots.alerts.expect_boot();
        }
        let (is_crash, has_just_crashed) =
            (sign.kind == AlertKind::Crash, self.boots.alerts.has_just_crashed(self.now));
        let is_own_sign = sign.family.name == self.profile().name;
        self.boots.alerts.suspect(sighting, sign.family, self.now);
        let (signs, spread) = self.boots.alerts.suspicion();
        let is_idle = self.line.job().is_none();
        self.boots.signs_seen += u64::from(!self.may_be_quoting());
        let is_believed = match self.far_side() {
            _ if source == Source::Message && (self.far_side.is_shell() || is_idle) => true,
            _ if !is_crash && self.line.job().is_some_and(|job| job.fate == Fate::Crashed) => true,
            _ if self.may_be_quoting() => false,
            _ if self.is_booting() || has_just_crashed || self.hints().restarts => true,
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
    fn weigh_fault(&mut self, sighting: Sighting, family: Arc<Profile>, source: Source) {
        let may_be_output = self.far_side.is_shell() && source == Source::Line && self.line.job().is_some();
        if may_be_output || source != Source::Message && self.may_be_quoting() {
            return;
        }
        if let Some(alert) = self.boots.alerts.raise_fault(sighting, family, self.now) {
            self.screen.effects.push(Effect::Alert(alert.kind, alert.line.clone()));
        }
    }

    /// A banner is one of a boot if a countdown follows.
    pub(crate) fn notice_countdown(&mut self) {
        if self.boots.alerts.suspected_at(AlertKind::Reboot).is_some()
            && self.shows_countdown()
            && !self.may_be_quoting()
        {
            self.believe_suspects();
        }
    }

    pub(crate) fn shows_countdown(&self) -> bool {
        let (pending, families) = (self.pending(), self.families());
        // A boot may begin while a line is being typed, and its banner then comes before the countdown.
        let may_be_echo = self.typed().is_some_and(|typed| {
            self.boots.alerts.suspected_at(AlertKind::Reboot).is_none() || families.is_countdown(typed)
        });
        pending.len() <= 160 && !may_be_echo && !self.input.has_keys_at_prompt() && families.is_countdown(&pending)
    }

    /// Whether a prompt has shown that what printed the suspected lines is no longer there.
    pub(crate) fn shows_restart(&self, before: Side) -> bool {
        let (after, hints) = (self.far_side(), self.hints());
        let has_changed = match before {
            Side::MarkedShell => !hints.changes_program,
            _ => (before == Side::Bootloader) != (after == Side::Bootloader),
        };
        has_changed && self.boots.alerts.suspicion().0 > usize::from(hints.quotes_text)
    }

    /// Not even Ctrl+C brought the prompt back, so a crash report among the output was a real one.
    pub(crate) fn believe_crash(&mut self) {
        if self.boots.alerts.suspected_at(AlertKind::Crash).is_some() {
            self.believe_suspects();
            self.end_in_crash();
            self.lose_track();
        }
    }

    pub(crate) fn believe_suspects(&mut self) {
        for suspect in std::mem::take(&mut self.boots.alerts.suspects) {
            let mut is_new = false;
            if let Some(alert) = self.boots.alerts.raise(&suspect) {
                self.screen.effects.push(Effect::Alert(alert.kind, alert.line.clone()));
                is_new = true;
            }
            match (suspect.alert.kind, self.line.job_mut()) {
                (AlertKind::Reboot, _) => self.restart(&suspect.family, &suspect.alert.line, is_new),
                (AlertKind::Crash, Some(job)) if !job.is_crashing() => job.fate = Fate::Crashing(self.now),
                (AlertKind::Crash, None) if self.far_side.is_shell() => self.owed.lose(Lost::OutOfSight),
                _ => {}
            }
        }
    }

    fn restart(&mut self, family: &Arc<Profile>, banner: &str, is_first_banner: bool) {
        self.boots.may_have_restarted = true;
        if self.line.job().is_some_and(|job| job.is_crashing()) {
            self.end_in_crash();
        }
        if let Some(collector) = self.collecting() {
            (collector.has_restarted, collector.text_doubt) = (true, None);
        }
        if is_first_banner {
            // An orderly reboot begins with the kernel's farewell, not with a bootloader's greeting.
            if self.far_side.is_shell() && family.side != Side::Shell && !self.hints().restarts {
                self.doubt(doubt::RESTARTED);
            }
            self.forget_lines();
        }
        if self.is_promptless() && (family.is_promptless() || !self.far_side.is_guessed()) {
            self.doubt(doubt::RESTARTED);
            // The line may have been on its way still, and arrive after the boot.
            if self.line.job().is_some_and(|job| !job.has_output()) {
                self.promptless.given_up += 1;
            }
            let place = Place { offset: self.screen.display.line_offset(), seen: banner.to_owned() };
            return self.end_answer(rule::RESTART, "", place);
        }
        self.far_side.saw_boot(family);
        self.boots.has_lost_transfer = self.screen.is_hidden();
        self.assume_unseen_command();
        if let Some(job) = self.line.job_mut() {
            (job.fate, job.prompt.start, job.hints.prints_file) = (Fate::Restarted, None, false);
        }
    }

    /// The caller gets its result. The job stays, since the device has not come back from it.
    pub(crate) fn end_in_crash(&mut self) {
        let ruling = self
            .boots
            .alerts
            .recent
            .iter()
            .last()
            .map(|alert| Ruling { rule: rule::CRASH, evidence: alert.line.clone() });
        let (state, place) =
            (if self.is_booting() { State::Running } else { State::Unknown }, self.screen.display.place());
        self.boots.alerts.report_until = None;
        if let Some(collector) = self.collecting() {
            (collector.has_crashed, collector.text_doubt) = (true, None);
            collector.ending = Some(Ending { state, exit_code: None, prompt: None, place, ruling });
        }
        if let Some(job) = self.line.job_mut() {
            (job.is_collected, job.fate) = (false, Fate::Crashed);
        }
    }
}
