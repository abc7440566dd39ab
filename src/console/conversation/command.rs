//! Runs one command: enters it line by line, turns pagers, and interrupts it at its timeout.

use std::ops::ControlFlow::{Break, Continue};
use std::time::{Duration, Instant};

use serde_json::json;

use super::Wire;
use super::erase::unerasable;
use super::interrupt::{interrupt, stop_command};
use super::paste;
use super::typing::enter_line;
use crate::console::observer::Leftover;
use crate::console::profile::OnError;
use crate::console::timing::RECOVERY;
use crate::console::{Observer, Report, State, wording};
use crate::error::{Code, Error, Result};
use crate::journal::event::{Event, Line, LineRole, Purpose, Side};

/// With the other fields' budgets, this keeps a result under 8 KB.
pub const OUTPUT_BUDGET: usize = 5200;
/// Linux's terminal driver echoes what comes after this, and drops it.
const DRIVER_LINE: usize = 4095;
const GIVE_IT_LONGER: &str = " For a long command raise `timeout`, or use on_timeout=leave.";
const LET_IT_ASK: &str = " If it was waiting for input, use on_timeout=leave and answer with serial_raw.";

/// When to ask for an exit code that no mark has given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AskExitCode {
    Never,
    /// Only of a device that can be expected to understand.
    IfKnown,
    Always,
}

#[derive(Debug, Clone)]
pub struct Command<'a> {
    pub text: &'a str,
    /// For the device's answers. The time spent typing is not counted.
    pub timeout: Duration,
    pub leave_running: bool,
    pub char_delay: Option<Duration>,
    pub line_delay: Option<Duration>,
    pub on_error: Option<OnError>,
    pub ask_exit_code: AskExitCode,
    pub budget: usize,
}

impl<'a> Command<'a> {
    pub fn new(text: &'a str, timeout: Duration) -> Self {
        Self {
            text,
            timeout,
            leave_running: false,
            char_delay: None,
            line_delay: None,
            on_error: None,
            ask_exit_code: AskExitCode::Never,
            budget: OUTPUT_BUDGET,
        }
    }

    fn lines(&self) -> Vec<&'a str> {
        let text = self.text.strip_suffix('\n').unwrap_or(self.text);
        text.split('\n').flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r')).collect()
    }

    /// Refuses what could not or must not be typed, before anything is.
    pub fn check(&self, observer: &Observer) -> Result<()> {
        if let Some(key) = self.text.chars().find(|c| c.is_control() && !"\t\r\n".contains(*c)) {
            let code = u32::from(key);
            let message = format!("`command` holds the control key \\x{code:02x}; send it with serial_raw.");
            return Err(Error::invalid(message));
        }
        let (lines, profile) = (self.lines(), observer.profile());
        let is_idle = matches!(observer.state(), State::Prompt | State::Unknown);
        if self.text.trim().is_empty() && is_idle && profile.empty_line_repeats {
            return Err(Error::invalid("An empty line would make this bootloader repeat its last command."));
        }
        if observer.is_at_login() && !wording::can_be_name(lines[0]) {
            return Err(Error::invalid(
                "The device waits for a user's name, and this can't be one. Nothing was sent. Log in with \
                 serial_connect's login_user, or send the name.",
            ));
        }
        let takes_long_lines = observer.has_editor() || observer.editor().takes_long_lines;
        if observer.families().chosen().detects
            && !takes_long_lines
            && lines.iter().any(|line| line.len() > DRIVER_LINE)
        {
            return Err(Code::TooLarge.error(format!(
                "Without a line editor, the device would cut a line at {DRIVER_LINE} bytes. Split it, or use serial_transfer."
            )));
        }
        let can_tell = has_exit_codes(observer) || profile.error.is_some() || observer.far_side() == Side::Unknown;
        if self.on_error == Some(OnError::Stop) && lines.len() > 1 && !can_tell && is_idle {
            return Err(Code::Unsupported.error(
                "on_error=stop needs exit codes, or a profile with an `error` pattern, and this device has neither.",
            ));
        }
        if !observer.is_typing() && observer.leftover(self.text) == Leftover::Unerasable {
            return Err(unerasable());
        }
        observer.encode(self.text).map(drop)
    }
}

/// Whether the device can be expected to know its profile's `exit_code_command`.
pub fn has_exit_codes(observer: &Observer) -> bool {
    let is_unidentified = observer.profile().side == Side::Unknown;
    let may_be_shell = observer.is_at_shell() && observer.prompt().is_some_and(|prompt| prompt.ends_with(' '));
    observer.profile().exit_code_command.is_some() && (may_be_shell || !is_unidentified)
}

/// Errors carry what was printed before them.
pub async fn run(wire: &mut impl Wire, command: &Command<'_>) -> Result<Report> {
    match run_reporting(wire, command).await {
        (report, Some(error)) => Err(error.with(report)),
        (report, None) => Ok(report),
    }
}

/// As [`run`], but hands over the report beside an error instead of inside it.
pub async fn run_reporting(wire: &mut impl Wire, command: &Command<'_>) -> (Report, Option<Error>) {
    wire.record(Event::Command { budget: command.budget });
    let mut failure = enter_lines(wire, command).await.err();
    if let Some(error) = &mut failure {
        let interrupts = !command.leave_running && matches!(error.code, Code::Timeout | Code::Cancelled);
        if interrupts && !wire.observer(Observer::has_stopped) && wire.ignore_cancellation() {
            let may_be_asking = wire.observer(|observer| !observer.pending().trim().is_empty());
            let (recovered, advice) = stop_command(wire).await;
            let mut message = format!("{} {advice}", error.message);
            if recovered && error.code == Code::Timeout {
                message.extend([GIVE_IT_LONGER, if may_be_asking { LET_IT_ASK } else { "" }]);
            }
            *error = error.code.error(message).with(json!({ "recovered": recovered }));
        }
    }
    let report = wire.take_report();
    if report.crashed {
        let unsent = if command.lines().len() > 1 { " No later line was sent." } else { "" };
        failure = Some(Code::Crashed.error(format!("The device crashed during the command: see `alerts`.{unsent}")));
    }
    (report, failure)
}

async fn enter_lines(wire: &mut impl Wire, command: &Command<'_>) -> Result<()> {
    let lines = command.lines();
    let (char_delay, line_delay, on_error) = wire.observer(|observer| {
        let profile = observer.profile();
        let on_error = command.on_error.unwrap_or(profile.on_error);
        (command.char_delay.unwrap_or(profile.char_delay), command.line_delay.unwrap_or(profile.line_delay), on_error)
    });
    let is_block = lines.len() > 1;
    if is_block && paste::enter_block(wire, &lines, char_delay, line_delay).await? {
        return await_line(wire, command, command.timeout, "").await;
    }
    let mut time_left = command.timeout;
    for (index, &text) in lines.iter().enumerate() {
        let (number, unsent) = (index + 1, lines.len() - index - 1);
        // A blank line means nothing at a prompt, except to U-Boot, where it repeats a command.
        if is_block && text.trim().is_empty() && wire.observer(Observer::state) == State::Prompt {
            continue;
        }
        if index > 0 {
            wire.sleep(line_delay).await?;
            if wire.observer(Observer::person_has_line) {
                let message = format!("A person began to type, so line {number} and those after it were not sent.");
                return Err(Code::Incomplete.error(message));
            }
        }
        let line = Line {
            text: text.to_owned(),
            role: LineRole::Command,
            number: is_block.then_some(number),
            has_more: unsent > 0,
        };
        if let Err(error) = enter_line(wire, line, char_delay).await {
            if index == 0 {
                return Err(error);
            }
            close_block(wire).await;
            return Err(Error { message: format!("At line {number}: {}", error.message), ..error });
        }
        let rest =
            if unsent > 0 { format!(" The {unsent} lines after line {number} were not sent.") } else { String::new() };
        let started = wire.now();
        await_line(wire, command, time_left, &rest).await?;
        time_left = time_left.saturating_sub(wire.now() - started);
        if unsent > 0
            && let Some(reason) = reason_to_stop(wire, on_error, text, number).await?
        {
            return Err(Code::Incomplete.error(format!("{reason}{rest}")));
        }
    }
    let asks = match command.ask_exit_code {
        AskExitCode::Never => false,
        AskExitCode::IfKnown => wire.observer(has_exit_codes),
        AskExitCode::Always => true,
    };
    if asks && wire.observer(|observer| observer.far_side() != Side::MarkedShell) {
        ask_exit_code(wire).await;
    }
    Ok(())
}

/// `rest` tells of the lines that a timeout leaves unsent.
async fn await_line(wire: &mut impl Wire, command: &Command<'_>, time: Duration, rest: &str) -> Result<()> {
    if await_stop(wire, wire.now() + time, |_| false).await? || command.leave_running {
        return Ok(());
    }
    Err(Code::Timeout.error(format!("No prompt came within {} s.{rest}", command.timeout.as_secs_f64())))
}

/// Why the lines after this one must not be sent.
async fn reason_to_stop(wire: &mut impl Wire, on_error: OnError, text: &str, number: usize) -> Result<Option<String>> {
    let (state, is_disturbed) =
        wire.observer(|observer| (observer.state(), observer.person_typed() || observer.has_crashed()));
    if is_disturbed || !matches!(state, State::Prompt | State::Continuation) {
        return Ok(Some("The device is not ready for another line: see `state`.".into()));
    }
    if on_error == OnError::Continue || state == State::Continuation || text.trim_start().starts_with('#') {
        return Ok(None);
    }
    if wire.observer(has_exit_codes) {
        ask_exit_code(wire).await;
    }
    let (result, has_pattern) = wire.observer(|observer| (observer.line_result(), observer.profile().error.is_some()));
    if result.has_failed {
        return Ok(Some(format!("Line {number} failed.")));
    }
    if result.exit_code.is_some() || has_pattern && result.is_last_to_run {
        return Ok(None);
    }
    Ok(Some(format!("Whether line {number} failed could not be told.")))
}

/// Asks for the exit code of the line that has just ended, unless it is known or may be another's by now.
async fn ask_exit_code(wire: &mut impl Wire) {
    let (question, result) =
        wire.observer(|observer| (observer.profile().exit_code_command.clone(), observer.line_result()));
    let Some(text) = question else { return };
    if result.exit_code.is_some() || !result.is_last_to_run {
        return;
    }
    let char_delay = wire.observer(|observer| observer.profile().char_delay);
    // The command itself has ended well, so a failure here only leaves its code unknown.
    if enter_line(wire, Line { text, role: LineRole::ExitCode, ..Line::default() }, char_delay).await.is_ok()
        && matches!(await_stop(wire, wire.now() + RECOVERY, |_| false).await, Ok(false))
    {
        stop_command(wire).await;
    }
}

/// Gets the device out of a half-entered block, so that the next command is not added to it.
async fn close_block(wire: &mut impl Wire) {
    if wire.observer(|observer| observer.state() == State::Continuation && !observer.person_has_line()) {
        wire.ignore_cancellation();
        let _ = interrupt(wire, Observer::has_stopped).await;
    }
}

/// Turns pagers until the collected command stops or `is_enough`; false at the deadline.
pub async fn await_stop(
    wire: &mut impl Wire,
    deadline: Instant,
    mut is_enough: impl FnMut(&Observer) -> bool,
) -> Result<bool> {
    loop {
        let probe = |observer: &Observer| {
            if is_enough(observer) || observer.has_stopped() {
                return Break(None);
            }
            match observer.pager_key() {
                Some((key, due)) if due <= observer.now() => Break(Some(key)),
                waiting => Continue(waiting.map(|(_, due)| due)),
            }
        };
        match wire.until(deadline, probe).await? {
            Some(Some(key)) => wire.send(&[key], Purpose::Page).await?,
            stopped => return Ok(stopped.is_some()),
        }
        if wire.now() >= deadline {
            return Ok(false);
        }
    }
}
