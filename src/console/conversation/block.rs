//! Enters a command's lines, each once the device is ready for it.

use std::ops::Range;
use std::time::Duration;

use super::aside::{ask_exit_code, show_whole_prompt};
use super::command::{AskExitCode, Command, at_line, await_stop, check_driver_limit, has_exit_codes};
use super::interrupt::interrupt;
use super::resync::activate;
use super::typing::{Refusal, try_line};
use super::{Wire, paste, respell};
use crate::base::error::{Code, Result};
use crate::console::profile::OnError;
use crate::console::timing::{ECHO_STALL, SHORT};
use crate::console::{Observer, State};
use crate::journal::event::{Event, Line, Side};
use crate::spelling::statements;

struct Block<'a> {
    command: &'a Command<'a>,
    lines: Vec<&'a str>,
    char_delay: Duration,
    line_delay: Duration,
    on_error: OnError,
    time_left: Duration,
}

pub async fn enter_lines(wire: &mut impl Wire, command: &Command<'_>) -> Result<()> {
    let lines = command.lines();
    if !command.text.trim().is_empty() && activate(wire).await? && wire.observer(Observer::state) != State::Prompt {
        return Err(Code::Mismatch
            .error("The console asked for Enter, which brought no prompt: see `state`. The command was not sent."));
    }
    let mut block = wire.observer(|observer| {
        let profile = observer.profile_for(lines[0]);
        Block {
            command,
            lines,
            char_delay: command.char_delay.unwrap_or(profile.char_delay),
            line_delay: command.line_delay.unwrap_or(profile.line_delay),
            on_error: command.on_error.unwrap_or(profile.on_error),
            time_left: command.timeout,
        }
    });
    if paste::enter_block(wire, &block.lines, block.char_delay, block.line_delay).await? {
        return block.await_answer(wire, "").await;
    }
    let mut next = 0;
    while next < block.lines.len() {
        next = block.enter_statement(wire, next).await?;
    }
    let asks = match command.ask_exit_code {
        AskExitCode::Never => false,
        AskExitCode::IfKnown => wire.observer(has_exit_codes),
        AskExitCode::IfShell => {
            wire.observer(|observer| observer.far_side.is_proven_shell() && has_exit_codes(observer))
        }
        AskExitCode::Always => true,
    };
    if asks && wire.observer(|observer| observer.far_side() != Side::MarkedShell) {
        ask_exit_code(wire).await;
    }
    Ok(())
}

impl Block<'_> {
    /// At a shell that is as many lines as belong together, and elsewhere one. Returns the index of the next line.
    async fn enter_statement(&mut self, wire: &mut impl Wire, start: usize) -> Result<usize> {
        let Some(dialect) = wire.observer(respell::dialect) else {
            self.enter_line(wire, start).await.map_err(|refusal| refusal.error)?;
            return Ok(start + 1);
        };
        let length = statements::length_of_first(&self.lines[start..], dialect);
        let range = start..length.map_or(self.lines.len(), |length| start + length);
        let may_respell = length.is_some() || respell::keeps_open_lines(dialect);
        let is_unhurried = !(self.char_delay + self.line_delay).is_zero();
        let is_needed = may_respell
            && wire.observer(|observer| respell::is_needed(observer, &self.lines[range.clone()], is_unhurried));
        if is_needed && self.enter_respelled(wire, range.clone()).await? {
            return Ok(range.end);
        }
        // Once a line has run, the statement can't be begun again.
        let may_help = wire.observer(|observer| respell::may_help(observer, &self.lines[range.clone()]));
        let mut may_begin_again = may_respell && may_help && !is_needed;
        for index in range.clone() {
            may_begin_again &= index == start || wire.observer(Observer::state) == State::Continuation;
            match self.enter_line(wire, index).await {
                Err(Refusal { is_unfit: true, .. })
                    if may_begin_again && self.enter_respelled(wire, range.clone()).await? =>
                {
                    break;
                }
                entered => entered.map_err(|refusal| refusal.error)?,
            }
        }
        Ok(range.end)
    }

    async fn enter_line(&mut self, wire: &mut impl Wire, index: usize) -> Result<(), Refusal> {
        let (text, state) = (self.lines[index], wire.observer(Observer::state));
        // A blank line means nothing at a prompt, except to U-Boot, where it repeats a command.
        if self.lines.len() > 1 && text.trim().is_empty() && state == State::Prompt {
            return Ok(());
        }
        self.await_turn(wire, index).await?;
        let line = self.line(wire.observer(|observer| respell::line(observer, text)), index);
        let entered = match wire.observer(|observer| check_driver_limit(observer, text)) {
            Ok(()) => try_line(wire, line, self.char_delay).await,
            Err(error) => Err(Refusal { error, is_unfit: true }),
        };
        match entered {
            Ok(()) => Ok(self.finish_line(wire, index).await?),
            Err(refusal) if index == 0 => Err(refusal),
            Err(refusal) => {
                // The statement may yet be respelled, which a caller must be able to cancel.
                if !refusal.is_unfit {
                    wire.ignore_cancellation();
                }
                close_block(wire).await;
                Err(Refusal { error: at_line(index + 1, refusal.error), ..refusal })
            }
        }
    }

    /// Returns false, with nothing of the statement run, if the device turns out to be no such shell.
    async fn enter_respelled(&mut self, wire: &mut impl Wire, range: Range<usize>) -> Result<bool> {
        self.await_turn(wire, range.start).await?;
        let text = self.lines[range.clone()].join("\n");
        let line = Line { stands_for: Some(text), ..self.line(String::new(), range.end - 1) };
        match respell::enter(wire, line, self.char_delay).await {
            Ok(true) => self.finish_line(wire, range.end - 1).await.map(|()| true),
            Err(error) if range.start > 0 => Err(at_line(range.start + 1, error)),
            other => other,
        }
    }

    fn line(&self, text: String, index: usize) -> Line {
        let number = if self.lines.len() > 1 { Some(index + 1) } else { None };
        let Command { is_ours, chunk, .. } = *self.command;
        Line { text, number, has_more: index + 1 < self.lines.len(), is_ours, chunk, ..Line::default() }
    }

    async fn await_turn(&self, wire: &mut impl Wire, index: usize) -> Result<()> {
        if index == 0 {
            return Ok(());
        }
        wire.sleep(self.line_delay).await?;
        if wire.observer(Observer::person_has_line) {
            let message = format!("A person began to type, so line {} and those after it were not sent.", index + 1);
            return Err(Code::Incomplete.error(message));
        }
        Ok(())
    }

    /// Waits for the answer of a line that was entered. Fails if the next must not be sent.
    async fn finish_line(&mut self, wire: &mut impl Wire, index: usize) -> Result<()> {
        let (number, unsent) = (index + 1, self.lines.len() - index - 1);
        if unsent == 0 {
            return self.await_answer(wire, "").await;
        }
        let rest = match unsent {
            1 => format!(" The 1 line after line {number} was not sent."),
            _ => format!(" The {unsent} lines after line {number} were not sent."),
        };
        self.await_answer(wire, &rest).await?;
        match reason_to_stop(wire, self.on_error, self.lines[index], number).await {
            Some(reason) => Err(Code::Incomplete.error(format!("{reason}{rest}"))),
            None => Ok(()),
        }
    }

    /// `rest` tells of the lines that a timeout leaves unsent.
    async fn await_answer(&mut self, wire: &mut impl Wire, rest: &str) -> Result<()> {
        let started = wire.now();
        if !await_stop(wire, started + self.time_left, |_| false).await? && !self.command.leave_running {
            let seconds = self.command.timeout.as_secs_f64();
            return Err(Code::Timeout.error(format!("No prompt came within {seconds} s.{rest}")));
        }
        self.time_left = self.time_left.saturating_sub(wire.now() - started);
        if wire.observer(Observer::may_run_answer) {
            wire.await_silence(SHORT, ECHO_STALL).await?;
            wire.record(Event::Synchronised);
        }
        show_whole_prompt(wire).await;
        Ok(())
    }
}

/// Why the lines after this one must not be sent.
async fn reason_to_stop(wire: &mut impl Wire, on_error: OnError, text: &str, number: usize) -> Option<String> {
    let (state, is_disturbed) =
        wire.observer(|observer| (observer.state(), observer.person_typed() || observer.has_crashed()));
    if is_disturbed || !matches!(state, State::Prompt | State::Continuation) {
        return Some("The device is not ready for another line: see `state`.".into());
    }
    if on_error == OnError::Continue || state == State::Continuation || text.trim_start().starts_with('#') {
        return None;
    }
    if wire.observer(has_exit_codes) {
        ask_exit_code(wire).await;
    }
    let (result, has_pattern) = wire.observer(|observer| (observer.line_result(), observer.profile().error.is_some()));
    if result.has_failed {
        return Some(format!("Line {number} failed."));
    }
    if result.exit_code.is_some() || has_pattern && result.is_last_to_run {
        return None;
    }
    Some(format!("Whether line {number} failed could not be told."))
}

/// Gets the device out of a half-entered block, so that the next command is not added to it.
async fn close_block(wire: &mut impl Wire) {
    if wire.observer(|observer| observer.state() == State::Continuation && !observer.person_has_line()) {
        let _ = interrupt(wire, Observer::has_stopped).await;
    }
}
