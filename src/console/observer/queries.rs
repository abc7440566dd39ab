//! What anyone may ask the observer.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use encoding_rs::Encoding;

use super::collector::Preparation;
use super::echo::entered::EchoPhase;
use super::gate::OwnKey;
use super::line::job::Job;
use super::{Alert, Observer};
use crate::base::error::{Error, Result};
use crate::console::display::{Display, Place};
use crate::console::families::Families;
use crate::console::profile::Profile;
use crate::console::timing::{REPORT_SILENCE, SHORT, STILL_BOOTING};
use crate::journal::event::{AlertKind, Author, Side, State};

/// What is known of the line of a command that ended last.
#[derive(Debug, Clone, Copy, Default)]
pub struct LineResult {
    pub exit_code: Option<u32>,
    pub has_failed: bool,
    /// A line that asks for its exit code was begun.
    pub was_asked: bool,
    /// The next `echo $?` would be about this line: it has surely ended, and nothing has run since.
    pub is_last_to_run: bool,
}

impl Observer {
    pub fn state(&self) -> State {
        let may_have_ended = self.line.state() == State::Running && self.loss().is_some();
        if may_have_ended { State::Unknown } else { self.line.state() }
    }

    /// When the state changes if nothing more arrives.
    pub fn next_verdict(&self) -> Option<Instant> {
        self.verdict.as_ref().map(|verdict| verdict.due)
    }

    /// When the line will have had this much silence, log messages aside, counted from `start` at the earliest.
    pub fn silent_at(&self, start: Instant, silence: Duration) -> Instant {
        self.screen.line.changed_at.max(start) + self.quiet(silence)
    }

    // The screen.

    /// The display that people see, also during a transfer.
    pub fn shown(&self) -> &Display {
        self.screen.shown()
    }

    /// The cursor's line up to the cursor, without log messages.
    pub fn line(&self) -> Cow<'_, str> {
        self.screen.clean().before_cursor()
    }

    /// Grows with each line that the device finishes, also out of people's sight.
    pub fn line_offset(&self) -> u64 {
        self.screen.display.line_offset()
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.screen.decoding.encoding()
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u8>> {
        let (bytes, _, is_unmappable) = self.encoding().encode(text);
        if is_unmappable {
            let name = self.encoding().name();
            return Err(Error::invalid(format!("The text has a character that {name} lacks. Nothing was sent.")));
        }
        if self.profile().ascii_only && !text.is_ascii() {
            let name = &self.profile().name;
            return Err(Error::invalid(format!("A {name} device acts on bytes above 0x7F: send only ASCII.")));
        }
        Ok(bytes.into_owned())
    }

    // The far side.

    pub fn far_side(&self) -> Side {
        self.far_side.side
    }

    /// The profile that applies now.
    pub fn profile(&self) -> &Profile {
        self.far_side.profile()
    }

    /// The name of the profile that the caller chose, or under `auto` of the family that was found.
    pub fn device(&self) -> &str {
        let chosen = self.families().chosen();
        if chosen.name == "auto" { &self.profile().name } else { &chosen.name }
    }

    /// The profile that would apply once `command` has been typed.
    pub fn profile_for(&self, command: &str) -> &Profile {
        match self.families().of_command(command) {
            Some(family) if self.far_side.is_unfamiliar() => family,
            _ => self.profile(),
        }
    }

    /// Whether a line of the command may destroy something, by the profile's list.
    pub fn is_risky(&self, command: &str) -> bool {
        let mut command = Cow::from(command);
        if let Some(start) = self.running_command().filter(|_| self.line.state() == State::Continuation) {
            command = format!("{start}\n{command}").into();
        }
        // With no prompt waiting, any program may be the one that reads it.
        let may_be_any = self.profile().side == Side::Unknown || self.line.state() != State::Prompt;
        // The caller may have named the wrong profile.
        let shown = self.families().of_prompt(self.prompt().unwrap_or(&self.line()));
        self.profile().is_risky(&command)
            || shown.is_some_and(|family| family.is_risky(&command))
            || may_be_any && self.families().is_risky_anywhere(&command)
    }

    pub fn is_fullscreen(&self) -> bool {
        self.line.state() == State::Fullscreen
    }

    pub fn wants_bracketed_paste(&self) -> bool {
        self.screen.display.terminal.wants_bracketed_paste()
    }

    pub fn families(&self) -> &Arc<Families> {
        &self.far_side.families
    }

    pub fn prompt(&self) -> Option<&str> {
        self.far_side.prompts.current()
    }

    pub fn is_prompt(&self, line: &str) -> bool {
        self.far_side.prompts.is_known(line)
    }

    pub fn is_shell(&self) -> bool {
        self.far_side.is_shell()
    }

    /// Whether a prompt waits that could be a Unix shell's.
    pub fn is_at_shell(&self) -> bool {
        self.line.state() == State::Prompt && self.far_side.may_be_shell()
    }

    /// Whether a line editor has shown itself at the latest prompt.
    pub fn has_editor(&self) -> bool {
        self.far_side.prompts.announced
    }

    /// None until the device has been typed at.
    pub fn echoes(&self) -> Option<bool> {
        self.far_side.echoes()
    }

    /// By its profile, until the device has shown otherwise. A shell's echo comes and goes.
    pub fn lacks_echo(&self) -> bool {
        !self.far_side.is_shell() && !self.echoes().unwrap_or(self.profile().echo)
    }

    /// Firmware that has shown neither a prompt nor an echo would take the key for the start of its next command.
    pub fn takes_interrupt(&self) -> bool {
        !self.profile().interrupt.is_empty() && (!self.far_side.is_unfamiliar() || self.echoes() == Some(true))
    }

    /// From the banner before the last to the last, within `budget` bytes.
    pub fn last_whole_boot(&self, budget: usize) -> Option<String> {
        let mut boots = self.alerts().rev().filter(|alert| alert.kind == AlertKind::Reboot);
        let (end, start) = (boots.next()?.from, boots.next()?.from);
        let text = self.shown().lines_since(start);
        let later = self.shown().line_offset().saturating_sub(end) as usize;
        let boot = &text[..text.floor_char_boundary(text.len().saturating_sub(later))];
        Some(Display::excerpt(boot, start, budget).text)
    }

    /// Whether this or an earlier shell on the port has had a mark.
    pub fn has_shown_mark(&self) -> bool {
        !self.far_side.marks.shells.is_empty()
    }

    pub fn wants_mark(&self) -> bool {
        self.options.mark != Some(false)
    }

    /// Whether a login may be what reads the keys by now, though it has not been seen to.
    pub fn may_have_come_to_login(&self) -> bool {
        let hints = self.hints();
        let has_booted_linux = self.far_side() == Side::Unknown && self.far_side.announced_side() == Some(Side::Shell);
        self.far_side.may_be_login() || has_booted_linux || self.is_shell() && (hints.logs_out || hints.restarts)
    }

    pub fn is_booting(&self) -> bool {
        self.boots.alerts.is_booting(self.now) && !self.is_promptless()
    }

    /// Whether the device has crashed, and shown no boot or prompt since.
    pub fn is_down(&self) -> bool {
        let last = self.alerts().rfind(|alert| alert.kind != AlertKind::Fault);
        last.is_some_and(|alert| alert.kind == AlertKind::Crash && alert.at > self.prompted_at)
            && matches!(self.line.state(), State::Running | State::Unknown)
    }

    /// Until when a reboot is expected to begin. Its command has returned, and the prompt is about to go.
    pub fn expects_reboot_until(&self) -> Option<Instant> {
        let until = self.boots.restart_ordered_at? + STILL_BOOTING;
        if until > self.now && self.line.state() == State::Prompt { Some(until) } else { None }
    }

    /// Whether Ctrl+C might stop a boot rather than a command.
    pub fn may_be_restarting(&self) -> bool {
        self.is_booting() || self.shows_countdown() || self.hints().restarts
    }

    /// The recent alerts, the oldest first.
    pub fn alerts(&self) -> impl DoubleEndedIterator<Item = &Alert> {
        self.boots.alerts.recent.iter()
    }

    pub fn alerts_raised(&self) -> u64 {
        self.boots.alerts.raised
    }

    /// When the report of this alert will have ended if nothing more comes; none once it has.
    pub fn report_ends_at(&self, number: u64) -> Option<Instant> {
        let due = self.boots.alerts.report_until(number)?.min(self.screen.last_received + self.quiet(REPORT_SILENCE));
        if due > self.now { Some(due) } else { None }
    }

    /// Where the output of the board's present run begins: at that place, or at a later boot's first line.
    pub fn run_began_at(&self) -> Place {
        match self.alerts().rfind(|alert| alert.kind == AlertKind::Reboot) {
            Some(boot) if boot.from > self.boots.restarted_at.offset => {
                Place { offset: boot.from, seen: String::new() }
            }
            _ => self.boots.restarted_at.clone(),
        }
    }

    // Conversations.

    pub fn is_typing(&self) -> bool {
        self.typing.is_some()
    }

    /// Whether keys that were to clear the line were echoed as Enter.
    pub fn may_have_run_leftover(&self) -> bool {
        self.pressed.may_have_run_leftover
    }

    /// Whether a question's answer may yet turn out to have gone to the shell.
    pub fn may_run_answer(&self) -> bool {
        self.line.state() == State::Prompt && self.owed.has_input_ahead() && self.owed.command_ahead().is_none()
    }

    /// Whether a shell has not shown yet that it has the line whose Enter was just sent.
    pub fn is_taking_line(&self) -> bool {
        let is_fresh =
            |job: &Job| (job.echo.phase == EchoPhase::Seen || job.echo.is_in_editor) && self.now < job.started + SHORT;
        self.far_side.is_shell() && self.line.job().is_some_and(is_fresh)
    }

    pub fn command_being_echoed(&self) -> Option<&str> {
        self.typed().or(self.line.job().filter(|job| job.echo.phase == EchoPhase::Seen).map(|job| job.command()))
    }

    /// The line that the device is working on, or that it asks something about.
    pub fn running_command(&self) -> Option<&str> {
        self.line.job().map(|job| job.command())
    }

    /// Whether that line is a name that was given to a login.
    pub fn has_name(&self) -> bool {
        self.line.job().is_some_and(Job::is_name)
    }

    /// Who entered that line.
    pub fn running_author(&self) -> Option<Author> {
        self.line.job()?.author
    }

    /// Whether the collected command has ended, or waits for someone.
    pub fn has_stopped(&self) -> bool {
        self.line.state() != State::Running || self.line.job().is_none_or(|job| !job.is_collected)
    }

    pub fn has_output(&self) -> bool {
        self.line.job().is_some_and(Job::has_output)
    }

    pub fn has_crashed(&self) -> bool {
        self.collector.as_ref().is_some_and(|collector| collector.has_crashed)
    }

    pub fn person_typed(&self) -> bool {
        self.collector.as_ref().is_some_and(|collector| collector.person_typed)
    }

    pub fn line_result(&self) -> LineResult {
        let Some(collector) = &self.collector else { return LineResult::default() };
        let was_asked = collector.has_asked_exit_code;
        let Some(ending) = &collector.ending else { return LineResult { was_asked, ..LineResult::default() } };
        let is_undisturbed = collector.doubt.is_none() && !collector.person_typed && !collector.has_restarted;
        LineResult {
            exit_code: ending.exit_code,
            was_asked,
            has_failed: collector.line_number.is_some()
                && collector.failed_lines.last() == collector.line_number.as_ref(),
            is_last_to_run: self.allows(OwnKey::Line) && is_undisturbed && !collector.has_crashed,
        }
    }

    /// The answer to the last line that prepared another.
    pub fn preparation(&self) -> Option<Preparation> {
        self.collector.as_ref()?.preparation.clone()
    }

    /// Whether collector `id` still exists; a later command replaces it.
    pub fn is_collector(&self, id: u64) -> bool {
        self.collector.as_ref().is_some_and(|collector| collector.id == id)
    }

    pub fn exit_code_of(&self, id: u64) -> Option<u32> {
        self.collector.as_ref()?.exit_codes.iter().rfind(|ending| ending.0 == id)?.1
    }
}
