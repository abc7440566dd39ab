//! What a port's events change.

use std::time::Duration;

use super::echo::entered::EchoPhase;
use super::gate::OwnKey;
use super::line::Change;
use super::line::job::Fate;
use super::line::owed::Lost;
use super::ruling::{doubt, rule};
use super::{Observer, USUAL_SIZE};
use crate::console::display::Place;
use crate::journal::event::{Event, KeyReader, State};

impl Observer {
    pub(crate) fn take_event(&mut self, event: &Event) {
        match event {
            // Options are checked before they become an event.
            Event::Configured(options) => _ = self.configure(options),
            Event::Resized { cols, rows } | Event::Stretched { cols, rows } => self.screen.resize(*cols, *rows),
            Event::RowsRemoved(count) => {
                self.screen.remove_own_lines(*count, self.collector.as_ref().map(|collector| collector.began_at));
            }
            Event::Rate { byte_nanos, .. } => self.take_rate(Duration::from_nanos(*byte_nanos)),
            Event::Unplugged | Event::Released | Event::Closed => self.lose_sight(),
            Event::Restarted => self.take_restart(true),
            Event::RestartedAt { offset, seen } => {
                self.boots.restarted_at = Place { offset: *offset, seen: seen.clone() };
                self.boots.alerts.place_restart(*offset);
            }
            Event::Returned { was_released: true, .. } => self.take_restart(false),
            Event::SendFailed => self.input.doubt(),
            Event::SecretExpected => self.question.is_secret = true,
            Event::SecretEchoed => self.doubt(doubt::SECRET_ECHOED),
            Event::Lent => {
                self.lose_sight();
                self.take_restart(false);
            }
            Event::GuestLeft { .. } => self.disown_guest(),
            Event::Left(author) => self.disown(*author),
            Event::Command { budget } => self.open_collector(*budget),
            Event::Line(line) => self.begin_typing(line),
            Event::Cleared => self.clear_line(),
            Event::Typed(echo) => self.end_typing(*echo),
            Event::Dropped { may_have_run } => self.drop_line(*may_have_run),
            Event::Sensed(reader) => self.take_sensed(*reader),
            Event::Synchronised => self.take_synchronised(),
            Event::Unresponsive => self.believe_crash(),
            Event::LoggedIn { user } => self.far_side.login.succeeded(user),
            Event::SettingUp => self.far_side.setup.begin(self.far_side.is_shell()),
            Event::SetUp => self.far_side.setup.end(),
            Event::SetUpFailed => self.far_side.setup.fail(self.far_side.is_proven_shell()),
            Event::Marking { count, editor } => self.far_side.marks.awaited = Some((*count, *editor)),
            Event::Hidden => self.screen.hide(),
            Event::Revealed { note } => self.reveal(note.as_deref()),
            Event::Drawn(text) => self.screen.show(text),
            Event::BinaryBegan => self.screen.is_binary = true,
            Event::BinaryEnded { text, is_exact } => self.end_binary(text, *is_exact),
            Event::CallEnded { .. } => self.pressed.may_have_run_leftover = false,
            Event::Known(_)
            | Event::Returned { .. }
            | Event::Signal { .. }
            | Event::Result(_)
            | Event::CallBegan { .. }
            | Event::Alert { .. }
            | Event::Decoded { .. }
            | Event::Note(_) => {}
        }
    }

    /// Unless the device has understood us, what it has shown so far may be the garbage of a wrong rate.
    fn take_rate(&mut self, byte_time: Duration) {
        let is_understood = self.far_side.echoes() == Some(true) || self.far_side.is_marked() || self.is_promptless();
        if std::mem::replace(&mut self.byte_time, byte_time) != byte_time && !is_understood {
            self.far_side.forget();
            self.far_side.prompts.forget();
            self.end_cursors_line();
            self.forget_lines();
            self.change(Change::End(State::Unknown));
        }
    }

    fn take_restart(&mut self, is_reset: bool) {
        if let Some(job) = self.line.job_mut().filter(|job| is_reset && !job.is_crashing()) {
            job.fate = Fate::Restarted;
        }
        (self.boots.restarted_at, self.boots.may_have_restarted) = (self.screen.shown().place(), true);
        self.boots.alerts.saw_restart();
        self.sent_lines.end_line();
    }

    fn take_synchronised(&mut self) {
        self.owed.synchronised();
        self.pressed.last_key = None;
        // Another device may be on the port by now, which must get no more keys of a shell's.
        if self.pressed.may_hold_test_keys && self.prompt().is_none() {
            self.far_side.forget();
            self.input.empty();
        }
    }

    fn take_sensed(&mut self, reader: KeyReader) {
        self.pressed.may_hold_test_keys = reader == KeyReader::Silent;
        self.notice_stray_enter();
        if reader == KeyReader::Driver {
            self.far_side.is_unix = true;
        }
        if reader == KeyReader::Driver && !self.allows(OwnKey::Enter) {
            self.assume_unseen_command();
        }
        if reader == KeyReader::Editor {
            self.far_side.prompts.announced |= self.far_side.is_shell();
            // Whatever was running has ended unseen, and the next exit code will not be its own.
            if self.line.job().is_some() {
                self.finish(State::Unknown, None, rule::EDITOR_WAITS, "", None);
            }
        }
    }

    fn reveal(&mut self, note: Option<&str>) {
        self.screen.reveal(note);
        self.boots.has_lost_transfer = false;
    }

    fn end_binary(&mut self, text: &str, is_exact: bool) {
        self.screen.is_binary = false;
        if !is_exact {
            self.input.doubt();
        }
        if !text.is_empty() {
            self.receive_text(text);
        }
    }

    /// The link has gone. What is known is kept, as far as it can't change unseen.
    pub(crate) fn lose_sight(&mut self) {
        self.collect_pending();
        self.doubt(doubt::OUT_OF_SIGHT);
        (self.typing, self.mark, self.screen.is_binary) = (None, None, false);
        self.reveal(None);
        self.input.doubt();
        if self.is_booting() {
            self.far_side.lose_sight_of_boot();
        }
        self.far_side.lose_sight();
        self.lose_track();
        self.end_cursors_line();
    }

    /// What is left on the line is no evidence of the device's state any more.
    fn end_cursors_line(&mut self) {
        if !self.screen.display.terminal.cursor_line().is_empty() {
            self.screen.draw("\r\n");
        }
        self.screen.display.terminal.end_sequence();
        self.screen.line.next_line(self.now);
        if let Some(job) = self.line.job_mut() {
            job.line_ended(USUAL_SIZE.1);
        }
    }

    /// What the device was waiting for is no longer known.
    pub(crate) fn lose_track(&mut self) {
        self.question.end();
        if self.is_promptless() {
            self.change(if self.line.job().is_some() { Change::Resume } else { Change::End(State::Prompt) });
            return;
        }
        self.owed.lose(Lost::OutOfSight);
        if let Some(job) = self.line.job_mut() {
            job.hints.changes_program = true;
        }
        if self.line.job().is_none() || !matches!(self.line.state(), State::Continuation | State::Fullscreen) {
            self.change(Change::Resume);
        }
    }

    /// Something is at work that nobody was seen to start, and any prompt may follow it.
    pub(crate) fn assume_unseen_command(&mut self) {
        self.change(Change::Enter(None));
        if let Some(job) = self.line.job_mut() {
            (job.hints.changes_program, job.echo.phase, job.echo.is_in_editor) = (true, EchoPhase::Over, false);
        }
    }
}
