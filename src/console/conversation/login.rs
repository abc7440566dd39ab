//! Logs in: one attempt, each credential only after its own prompt.

use std::ops::ControlFlow::{Break, Continue};
use std::time::{Duration, Instant};

use secrecy::{ExposeSecret, SecretString};

use super::Wire;
use super::command::{self, Command};
use super::resync::{activate, bring_out_prompt, make_ready, test_keys};
use crate::base::error::{Code, Error, Result};
use crate::console::observer::OwnKey;
use crate::console::timing::{LOGIN, LONG, SETUP_STEP, SHORT, STILL_BOOTING};
use crate::console::{Observer, State, wording};
use crate::journal::event::{Event, Side};

/// Some consoles need one key to wake and another to show a prompt.
const WAKE_TRIES: usize = 3;

/// Brings out a prompt, unless it is plain what the device is waiting for.
pub async fn wake(wire: &mut impl Wire, deadline: Instant) -> Result<State> {
    wire.await_silence(SHORT, LONG).await?;
    // A key would stop the boot at its countdown.
    let probe = |observer: &Observer| match observer.screen.last_received + STILL_BOOTING {
        due if observer.is_booting() && observer.now < due => Continue(Some(due)),
        _ => Break(()),
    };
    wire.until(deadline, probe).await?;
    let start = wire.now();
    for tries in 0..WAKE_TRIES {
        make_ready(wire, wire.time_until(deadline)).await?;
        let is_clear = wire.observer(|observer| {
            let state = observer.state();
            // Old text can end as a prompt does. One that answers a key, or has echoed, is real.
            let is_proven = observer.prompted_at > start
                || observer.echoes() == Some(true)
                || observer.far_side() == Side::MarkedShell;
            let is_unclear = matches!(state, State::Unknown | State::Running) || state == State::Prompt && !is_proven;
            !is_unclear || observer.far_side() == Side::Bootloader || !observer.allows(OwnKey::Test)
        });
        if activate(wire).await? {
            continue;
        }
        if is_clear {
            break;
        }
        let reader = test_keys(wire).await?;
        bring_out_prompt(wire, reader, tries).await?;
    }
    Ok(wire.observer(Observer::state))
}

async fn answer(wire: &mut impl Wire, text: &str, deadline: Instant) -> Result<String> {
    let command = Command { leave_running: true, ..Command::new(text, wire.time_until(deadline)) };
    Ok(command::run(wire, &command).await?.output)
}

/// As [`wake`], but sits out a boot. A device that gives no sign of one is waited for only if `may_be_off`.
async fn wake_after_boot(wire: &mut impl Wire, deadline: Instant, may_be_off: bool) -> Result<State> {
    let start = wire.observer(|observer| observer.shown().place());
    loop {
        wire.until(deadline, |observer| observer.expects_reboot_until().map_or(Break(()), |due| Continue(Some(due))))
            .await?;
        let woken = wake(wire, deadline).await;
        if wire.now() < deadline && wire.observer(Observer::expects_reboot_until).is_some() {
            continue;
        }
        let has_no_answer = match &woken {
            Ok(state) => matches!(state, State::Running | State::Unknown),
            Err(error) => error.code == Code::Busy,
        };
        let (is_booting, is_printing) = wire.observer(|observer| {
            // Its banner may have passed before the port was opened. A wrong rate gives no lines of text.
            let text = observer.shown().since(&start).0;
            let lines = text.lines().filter(|line| line.len() > 8 && line.is_ascii()).count();
            (observer.may_be_restarting(), lines > 2 && observer.far_side() == Side::Unknown)
        });
        if !has_no_answer || !(is_booting || is_printing || may_be_off && woken.is_ok()) {
            return woken;
        }
        if wire.now() >= deadline {
            let message = "The board is still booting, and shows no login yet. Raise `timeout`, or connect again.";
            return if is_booting { Err(failure(message, "")) } else { woken };
        }
        let quiet_since = wire.now();
        let probe = |observer: &Observer| {
            let due = observer.screen.last_received.max(quiet_since) + LONG;
            if !matches!(observer.state(), State::Running | State::Unknown) || observer.now >= due {
                return Break(());
            }
            Continue(Some(due))
        };
        wire.until(deadline, probe).await?;
    }
}

/// Returns false if the console was logged in already.
pub async fn log_in(wire: &mut impl Wire, user: &str, password: &SecretString) -> Result<bool> {
    log_in_after_boot(wire, user, password, None).await
}

/// As [`log_in`]. With a `timeout` it waits that long for a boot, and for a board that is still silent.
pub async fn log_in_after_boot(
    wire: &mut impl Wire,
    user: &str,
    password: &SecretString,
    timeout: Option<Duration>,
) -> Result<bool> {
    let start = wire.now();
    let mut state = wake_after_boot(wire, start + timeout.unwrap_or(LOGIN), timeout.is_some()).await?;
    let deadline = (start + LOGIN).max(wire.now() + SETUP_STEP);
    if state == State::Password && wire.observer(|observer| observer.has_name() && observer.allows(OwnKey::Name)) {
        // Someone else's name was typed; our password is not for them.
        answer(wire, "", deadline).await?;
        state = wire.observer(Observer::state);
    }
    let (mut sent_name, mut sent_password, mut said) = (false, false, String::new());
    loop {
        let (line, side) = wire.observer(|observer| (observer.line().into_owned(), observer.far_side()));
        let allows = |key| wire.observer(|observer| observer.allows(key));
        said = match state {
            State::Prompt | State::Unknown if side == Side::Bootloader => {
                return Err(failure("The device waits in its bootloader; boot it first.", &said));
            }
            State::Prompt if !sent_name && !sent_password => return Ok(false),
            State::Prompt => {
                wire.record(Event::LoggedIn { user: user.to_owned() });
                return Ok(true);
            }
            State::Login | State::Password if !allows(OwnKey::Name) => {
                return Err(failure(
                    "Another host's login is waiting, so nothing was typed. Answer it with serial_send.",
                    &line,
                ));
            }
            State::Login if !sent_name => {
                sent_name = true;
                answer(wire, user, deadline).await?
            }
            State::Password if wording::asks_to_change_password(&line) => {
                return Err(failure("The device wants a new password; answer it with serial_send.", &line));
            }
            State::Password | State::Question
                if !sent_name && !allows(OwnKey::Password { follows_own_name: false }) =>
            {
                return Err(failure("A question is waiting, and no login; answer it with serial_send.", &line));
            }
            State::Password if !sent_password && allows(OwnKey::Password { follows_own_name: sent_name }) => {
                sent_password = true;
                answer(wire, password.expose_secret(), deadline).await?
            }
            State::Password if !sent_password => {
                return Err(Code::Busy.error("Someone has interrupted the login. The password was not sent."));
            }
            State::Login | State::Password => {
                let message = format!("The device refused the login as {user}. Check the name and password.");
                return Err(failure(&message, &said));
            }
            State::Running | State::Unknown if !sent_name && !sent_password => {
                return Err(failure("No login prompt came. Check the baud rate, the wiring and the power.", &line));
            }
            _ => return Err(failure("No shell prompt followed the login; serial_screen shows what did.", &said)),
        };
        state = wire.observer(Observer::state);
    }
}

fn failure(message: &str, output: &str) -> Error {
    let error = Code::LoginFailed.error(format!("{message} The port stays connected."));
    if output.trim().is_empty() { error } else { error.with(serde_json::json!({ "output": output.trim() })) }
}
