//! `serial_send` and `serial_raw`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{left_running, startup};
use crate::base::error::{Code, Result};
use crate::config::Config;
use crate::console::conversation::command::{self, AskExitCode, Command, OUTPUT_BUDGET};
use crate::console::conversation::{Wire, interrupt, resync, setup};
use crate::console::observer::changes_program;
use crate::console::profile::OnError;
use crate::console::{Observer, Report, State};
use crate::frames::codec;
use crate::journal::event::{CallKind, Side};
use crate::ops::page::takeover::has_command_to_stop;
use crate::ops::session::{News, Session, outcome};
use crate::ops::{AnyPort, Call, NO_EXIT_CODE, Nothing, Seconds, TURN_PATIENCE, approval, seconds};
use crate::port::approval::Intent;
use crate::port::{Handle, Port};
use crate::registry::Role;

/// The least that a call waits for its turn, however short its own timeout.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);
const RAW_PATIENCE: Duration = Duration::from_secs(5);
const NO_MARK: &str =
    "This is not the shell that was set up, so no exit code comes by itself. At a shell, exit_code=true asks for it.";

#[derive(Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum OnTimeout {
    #[default]
    Interrupt,
    Leave,
}

#[derive(Deserialize, JsonSchema)]
pub struct Send {
    #[schemars(length(max = 262_144))]
    command: String,
    port: Option<String>,
    #[schemars(extend("default" = 8))]
    timeout: Option<Seconds>,
    /// Send Ctrl+C (default), or leave it running for serial_read
    on_timeout: Option<OnTimeout>,
    /// After a line of a block fails; stop is the default for G-code
    on_error: Option<OnError>,
    /// Ask for it where it doesn't come by itself (U-Boot, a subshell)
    exit_code: Option<bool>,
    /// Bytes; 5200 by default
    #[schemars(range(min = 200, max = 16_777_216))]
    max_output: Option<usize>,
    #[schemars(range(max = 1000))]
    char_delay_ms: Option<u64>,
    #[schemars(range(max = 60_000))]
    line_delay_ms: Option<u64>,
}

impl Send {
    pub fn check(&self, _: &Config) -> Result<()> {
        command::refuse_control_keys(&self.command)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Answer {
    #[serde(flatten)]
    pub report: Report,
    #[serde(flatten)]
    pub news: News,
}

pub async fn send(call: Call, request: Send) -> Result<Answer> {
    let mut session = Session::console(&call, request.port.as_deref())?;
    let command = Command {
        text: &request.command,
        timeout: seconds(request.timeout, 8.0),
        leave_running: request.on_timeout == Some(OnTimeout::Leave),
        char_delay: request.char_delay_ms.map(Duration::from_millis),
        line_delay: request.line_delay_ms.map(Duration::from_millis),
        on_error: request.on_error,
        ask_exit_code: match request.exit_code {
            // `uartist send` always asks, so there it is no sign that the device would understand.
            Some(true) if call.caller.role.is_command_line() => AskExitCode::IfKnown,
            Some(true) => AskExitCode::Always,
            // A test must not pass a failed command only because the shell was not set up.
            None if call.caller.role == Role::Run => AskExitCode::IfShell,
            _ => AskExitCode::Never,
        },
        budget: request.max_output.unwrap_or(OUTPUT_BUDGET),
        is_ours: false,
        chunk: None,
    };
    session.shows_state = true;
    // It knows of its own command, and gives a `timeout` if it means to wait for that.
    let is_own =
        |observer: &Observer| observer.running_author() == Some(session.handle.author) && !observer.may_be_restarting();
    let waits = request.timeout.is_some() || !session.handle.observer(is_own);
    let patience = if waits { command.timeout.max(LEAST_PATIENCE) } else { LEAST_PATIENCE };
    let approval_timeout = approval::timeout_of(request.timeout).max(LEAST_PATIENCE);
    let result = run(&call, &mut session, &command, patience, approval_timeout).await;
    let exit_code = result.as_ref().ok().and_then(|answer| answer.report.exit_code);
    session.finish(result, exit_code)
}

/// Whether the command may be typed at what is there now, which changes while the call waits.
fn check(session: &Session, command: &Command) -> Result<()> {
    session.check_still_asked()?;
    session.handle.observer(|observer| command.check(observer))
}

/// The command would otherwise be taken for a user's name.
async fn await_relogin(wire: &mut Handle, patience: Duration) -> Result<()> {
    let deadline = wire.now() + patience;
    while wire.port.is_relogin_ahead() {
        if wire.now() >= deadline {
            return Err(Code::Busy.error("The board has crashed or is restarting, and `relogin` is waiting for its login. Nothing was sent. Give a longer `timeout`."));
        }
        wire.wait(deadline).await?;
    }
    Ok(())
}

async fn run(
    call: &Call,
    session: &mut Session,
    command: &Command<'_>,
    patience: Duration,
    approval_timeout: Duration,
) -> Result<Answer> {
    await_relogin(&mut session.handle, command.timeout.max(LEAST_PATIENCE)).await?;
    check(session, command)?;
    let shown = session.reading().shown;
    let intent = |port: &Port| Intent::of_command(port, command.text, shown.state == State::Password);
    let is_allowed = approval::obtain(call, &mut session.handle, approval_timeout, intent).await?;
    let deadline = session.handle.now() + patience;
    // It may be typed after the question has gone from the screen, but is a password all the same.
    let label =
        if shown.state == State::Password { "(secret)" } else { session.handle.port.unless_secret(command.text) };
    let _turn = session.handle.take_free_line(label, session.handle.time_until(deadline)).await?;
    check(session, command)?;
    if !shown.is_question() {
        startup::await_firmware(&mut session.handle, command.text).await?;
        let patience = session.handle.time_until(deadline);
        resync::make_ready(&mut session.handle, patience).await?;
        startup::find_prompt(&mut session.handle).await?;
        check(session, command)?;
        session.check_still_at_prompt()?;
    }
    // Another program may be waiting by now, at which the same words are risky.
    if !is_allowed && approval::obtain(call, &mut session.handle, approval_timeout, intent).await? {
        resync::make_ready(&mut session.handle, LEAST_PATIENCE).await?;
        check(session, command)?;
    }
    let label = session.handle.port.unless_secret(label);
    session.announce(CallKind::Command, label);
    let wanted_setup = session.handle.port.setup();
    if let Some(setup) = &wanted_setup {
        setup::renew(&mut session.handle, setup).await?;
    } else if !command.text.trim().is_empty() {
        setup::mark_if_shell(&mut session.handle, command.text).await?;
    }
    let (has_seen_no_prompt, alerts_before) =
        session.handle.observer(|observer| (observer.state() == State::Unknown, observer.alerts_raised()));
    let (mut unseen, left_running) = (session.unseen(), session.reading().following);
    if let Some(code) = left_running.and_then(|id| session.handle.observer(|observer| observer.exit_code_of(id))) {
        unseen = format!("{unseen}\n[the command that was left running exited with {code}]").trim_start().to_owned();
    }
    if session.handle.observer(|observer| observer.is_risky(command.text) && !observer.is_at_password()) {
        session.handle.port.note(format!("{} sends a risky command", session.handle.name));
    }
    let mark_loss = session.handle.observer(unmarked_since);
    let (mut report, mut failure) = command::run_reporting(&mut session.handle, command).await;
    if let Some(error) = &failure
        && startup::was_raw_repl(&mut session.handle, error).await
    {
        (report, failure) = command::run_reporting(&mut session.handle, command).await;
    }
    let (was_asked, has_alert) = session
        .handle
        .observer(|observer| (observer.line_result().was_asked, observer.alerts_raised() > alerts_before));
    if has_seen_no_prompt && wanted_setup.is_none() && failure.is_none() && !was_asked && !has_alert {
        add_first_exit_code(session, command, &mut report).await;
    }
    // A cancelled call's output was never seen, and must be read from the transcript.
    let is_lost = failure.as_ref().is_some_and(|error| error.code == Code::Cancelled);
    session.change_reading(|reading| reading.following = if is_lost { None } else { report.unfinished });
    if let Some(id) = report.unfinished.filter(|_| command.leave_running && report.state == State::Running) {
        left_running::log_until_ended(session.handle.port.clone(), id, label);
    }
    session.await_reports().await;
    let mut news =
        session.news_beside(&[&report.output, &report.logs, command.text], unseen, report.place.clone()).await;
    if let Some(loss) = mark_loss
        && failure.is_none()
        && report.exit_code.is_none()
        && news.warning.is_none()
        && session.reading().mark_loss != loss
    {
        session.change_reading(|reading| reading.mark_loss = loss);
        news.warning = Some(NO_MARK.into());
    }
    if was_asked && report.exit_code.is_none() {
        news.warning = Some(NO_EXIT_CODE.into());
    }
    outcome(Answer { report, news }, failure)
}

/// The prompt came before the port was open, so only the command's end can show a shell, which then tells the code.
async fn add_first_exit_code(session: &mut Session, command: &Command<'_>, report: &mut Report) {
    if changes_program(command.text) || report.person_typed {
        return;
    }
    // The command itself has ended well, so a failure here only leaves its code unknown.
    let code = setup::mark_if_shell(&mut session.handle, command.text).await.ok().flatten();
    report.exit_code = report.exit_code.or(code);
    if session.handle.observer(|observer| observer.shown().news_since(&report.place).0.trim().is_empty()) {
        report.place = session.here();
    }
}

/// Which loss of the mark has left a prompt without one that may be a shell's.
fn unmarked_since(observer: &Observer) -> Option<u64> {
    let may_be_shell = observer.state() == State::Prompt && matches!(observer.far_side(), Side::Shell | Side::Cli);
    if may_be_shell && observer.far_side.setup.mark_losses > 0 {
        Some(observer.far_side.setup.mark_losses)
    } else {
        None
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Raw {
    #[schemars(length(max = 1_048_576))]
    pub data: String,
    pub port: Option<String>,
}

impl Raw {
    pub fn check(&self, _: &Config) -> Result<()> {
        codec::check_escapes("data", &self.data)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Written {
    bytes_written: usize,
    state: State,
}

/// Text with escapes, in the console's encoding.
pub fn keys_of(session: &Session, argument: &str, text: &str) -> Result<Vec<u8>> {
    session.handle.observer(|observer| codec::unescape(argument, text, &[], |plain| observer.encode(plain)))
}

pub async fn raw(call: Call, request: Raw) -> Result<Written> {
    let mut session = Session::console(&call, request.port.as_deref())?;
    let written = async {
        let bytes = keys_of(&session, "data", &request.data)?;
        // Control keys answer nothing, and are how a caller gets out of a question.
        let may_be_password =
            session.reading().shown.state == State::Password && !bytes.iter().all(u8::is_ascii_control);
        if may_be_password {
            session.check_still_asked()?;
        }
        let intent = |port: &Port| Intent::of_keys(port, &bytes);
        if approval::obtain(&call, &mut session.handle, approval::PATIENCE, intent).await? && may_be_password {
            session.check_still_asked()?;
        }
        let wire = &mut session.handle;
        // Ctrl+C, and input for one's own command, must not wait for that command to end.
        let may_cut_in = !wire.port.is_exclusive()
            && !wire.observer(Observer::is_typing)
            && wire.port.turn_holder().is_some_and(|(holder, _)| holder == wire.author || bytes == b"\x03");
        let _turn = if may_cut_in { None } else { Some(wire.take_turn("keys", RAW_PATIENCE).await?) };
        wire.await_person(RAW_PATIENCE).await?;
        session.announce(CallKind::Keys, if may_be_password { "(secret)" } else { &request.data });
        session.handle.write(&bytes).await.map(|()| bytes.len())
    }
    .await;
    let written = written.map(|bytes_written| Written { bytes_written, state: session.state() });
    if written.is_ok() {
        session.forget_shown();
    }
    session.finish(written, None)
}

/// Ends a command of the caller's own that is still running or asking, so that the board is left at a prompt.
pub async fn wind_up(call: Call, request: AnyPort) -> Result<Nothing> {
    let wire = &mut Session::console(&call, request.port.as_deref())?.handle;
    let is_own = |wire: &Handle| {
        wire.observer(|observer| has_command_to_stop(observer) && observer.running_author() == Some(wire.author))
    };
    if is_own(wire) {
        let _turn = wire.take_turn("winding up", TURN_PATIENCE).await?;
        if is_own(wire) {
            interrupt::interrupt(wire, |observer| matches!(observer.state(), State::Prompt | State::Login)).await?;
        }
    }
    Ok(Nothing {})
}
