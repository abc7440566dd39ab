//! What `serial_connect` types: the login and the set-up.

use std::time::{Duration, Instant};

use crate::base::error::{Code, Result};
use crate::config::ConsoleOptions;
use crate::console::conversation::setup::{self, Setup};
use crate::console::conversation::{Wire, login, resync};
use crate::console::{Observer, State};
use crate::journal::event::{CallKind, Side};
use crate::ops::session::Session;
use crate::ops::{Call, TURN_PATIENCE, approval};
use crate::port::Port;
use crate::port::approval::Intent;

fn intent_to_prepare(port: &Port, options: &ConsoleOptions) -> Intent {
    let mut steps = Vec::from_iter(options.login_user.as_ref().map(|user| (format!("log in as {user}"), false)));
    steps.push(("set the console up".into(), false));
    if let Some(init) = options.init_cmd.as_deref().filter(|init| !init.is_empty()) {
        steps.push((format!("run {init}"), approval::may_enter_risky_line_later(port, format!("{init}\r").as_bytes())));
    }
    Intent::of_steps("connect", &steps)
}

/// Logs in and sets up, if the caller asked for anything that needs typing.
pub async fn prepare(call: &Call, session: &mut Session, options: &ConsoleOptions) -> Result<()> {
    let wire = &mut session.handle;
    let has_own_init = options.init_cmd.as_ref().is_some_and(|init| !init.is_empty());
    let chosen = wire.observer(|observer| observer.families().chosen().clone());
    let is_shell = chosen.side == Side::Shell;
    let wakes = options.login_user.is_some() || is_shell && options.device.is_some();
    if !(wakes || has_own_init || !chosen.setup.is_empty() && options.device.is_some()) {
        return Ok(());
    }
    let setup = Setup { init: options.init_cmd.clone() };
    let is_same = wire.port.setup().as_ref() == Some(&setup);
    let (is_marked, is_set_up, state) = wire.observer(|observer| {
        let is_going_down = observer.may_be_restarting() || observer.expects_reboot_until().is_some();
        let is_marked = observer.far_side() == Side::MarkedShell && observer.lost().is_none() && !is_going_down;
        (is_marked, observer.far_side.setup_due().is_none(), observer.state())
    });
    // A command at work means that someone has logged in.
    let is_in_use = is_marked && state != State::Prompt;
    if is_in_use && has_own_init && !is_same {
        return Err(Code::Busy.error("A command is at work, so `init_cmd` was not run. The port is connected."));
    }
    if is_in_use || is_same && is_marked && is_set_up {
        wire.port.set_setup(setup);
        return Ok(());
    }
    approval::obtain(call, wire, approval::PATIENCE, |port| intent_to_prepare(port, options)).await?;
    wire.port.set_setup(setup.clone());
    let _turn = wire.take_turn("logging in", TURN_PATIENCE).await?;
    call.allowed.lock().take();
    let woken = match &options.login_user {
        Some(user) => {
            let began = wire.port.begin_call(CallKind::Control, &wire.name, &format!("log in as {user}"));
            let (password, timeout) = (options.login_pass.clone().unwrap_or_default(), options.timeout);
            let logged_in = login::log_in_after_boot(wire, user, &password, timeout.map(Duration::from_secs_f64)).await;
            wire.port.end_login(began, &logged_in);
            logged_in
        }
        None if is_shell => login::wake(wire, Instant::now() + TURN_PATIENCE).await.map(|_| false),
        None => resync::make_ready(wire, TURN_PATIENCE).await.map(|()| false),
    };
    match (woken, &options.login_user) {
        (Ok(true), Some(user)) => wire.port.note(format!("logged in as {user}")),
        // The set-up waits for the prompt, and comes before the next command.
        (Err(error), _) if error.code == Code::Busy && wakes && wire.observer(Observer::state) == State::Running => {}
        (woken, _) => _ = woken?,
    }
    match wire.observer(Observer::state) {
        // It was all done before, so only what has been undone since is done again.
        State::Prompt if is_same && wakes => setup::renew(wire, &setup).await,
        State::Prompt => setup::apply(wire, &setup).await,
        State::Unknown if !wakes => setup::apply(wire, &setup).await,
        // At a login prompt, the set-up waits for whoever logs in.
        _ => Ok(()),
    }
}
