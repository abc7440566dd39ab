//! Runs one command: enters it line by line, turns pagers, and interrupts it at its timeout.

use std::ops::ControlFlow::{Break, Continue};
use std::time::{Duration, Instant};

use serde_json::json;

use super::Wire;
use super::block::enter_lines;
use super::erase::unerasable;
use super::interrupt::stop_command;
use crate::base::error::{Code, Error, Result};
use crate::console::observer::Leftover;
use crate::console::profile::{OnError, matches};
use crate::console::{Observer, Report, State, wording};
use crate::journal::event::{Event, Purpose, Side};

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
    /// Only of what has proven to be a Unix shell by the command's end.
    IfShell,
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
    /// These two are for each [`Line`](crate::journal::event::Line).
    pub is_ours: bool,
    pub chunk: Option<usize>,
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
            is_ours: false,
            chunk: None,
        }
    }

    pub fn ours(text: &'a str, timeout: Duration) -> Self {
        Self { is_ours: true, ..Self::new(text, timeout) }
    }

    pub(super) fn lines(&self) -> Vec<&'a str> {
        let text = self.text.strip_suffix('\n').unwrap_or(self.text);
        text.split('\n').flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r')).collect()
    }

    /// Refuses what could not or must not be typed, before anything is.
    pub fn check(&self, observer: &Observer) -> Result<()> {
        refuse_control_keys(self.text)?;
        let (lines, profile) = (self.lines(), observer.profile());
        let is_idle = matches!(observer.state(), State::Prompt | State::Unknown);
        if self.text.trim().is_empty() && is_idle && profile.empty_line_repeats {
            return Err(Error::invalid(
                "An empty line would make this bootloader repeat its last command. Just send the command that you want.",
            ));
        }
        if observer.is_at_login() && !wording::can_be_name(lines[0]) {
            return Err(Error::invalid(
                "The device waits for a user's name, and this can't be one. Nothing was sent. Log in with \
                 serial_connect's login_user, or send the name.",
            ));
        }
        for (index, line) in lines.iter().enumerate() {
            if let Err(error) = check_line(observer, line) {
                return Err(if lines.len() > 1 { at_line(index + 1, error) } else { error });
            }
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

pub fn refuse_control_keys(command: &str) -> Result<()> {
    let Some(key) = command.chars().find(|c| c.is_control() && !"\t\r\n".contains(*c)) else { return Ok(()) };
    let code = u32::from(key);
    Err(Error::invalid(format!("`command` holds the control key \\x{code:02x}; send it with serial_raw.")))
}

fn check_line(observer: &Observer, line: &str) -> Result<()> {
    let profile = observer.profile_for(line);
    let name = &profile.name;
    if let Some(limit) = profile.line_limit.filter(|limit| line.len() > *limit) {
        return Err(Code::TooLarge.error(format!(
            "The line has {} bytes, and a {name} device takes {limit}, so nothing was sent. If yours takes more, \
             raise its profile's `line_limit`.",
            line.len()
        )));
    }
    if matches(&profile.refuse, line) {
        return Err(Error::invalid(format!(
            "A {name} device would act at once on a character in this line, even in a comment. Nothing was sent."
        )));
    }
    if profile.ascii_only && !line.is_ascii() {
        return Err(Error::invalid(format!("A {name} device acts on bytes above 0x7F: send only ASCII.")));
    }
    // A waiting shell is given such a line in pieces.
    if observer.is_shell() && observer.state() == State::Prompt { Ok(()) } else { check_driver_limit(observer, line) }
}

pub(super) fn check_driver_limit(observer: &Observer, line: &str) -> Result<()> {
    let takes_long_lines = observer.has_editor() || observer.far_side.editor().takes_long_lines;
    if observer.families().chosen().detects && !takes_long_lines && line.len() > DRIVER_LINE {
        return Err(Code::TooLarge.error(format!(
            "Without a line editor, the device would cut a line at {DRIVER_LINE} bytes. Split it, or use serial_transfer."
        )));
    }
    Ok(())
}

pub(super) fn at_line(number: usize, error: Error) -> Error {
    Error { message: format!("At line {number}: {}", error.message), ..error }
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
    if report.is_lost {
        failure = Some(Code::Internal.error("An internal error reset the terminal. The output is in serial_log."));
    } else if report.crashed {
        let unsent = if command.lines().len() > 1 { " No later line was sent." } else { "" };
        failure = Some(Code::Crashed.error(format!("The device crashed during the command: see `alerts`.{unsent}")));
    }
    (report, failure)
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
                Some((key, due)) if due <= observer.now => Break(Some(key)),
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
