//! How a person gets agents out of the way: Take over, and Stop.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::watch;

use super::keys::press;
use crate::base::error::Result;
use crate::console::conversation::Wire;
use crate::console::{Author, Observer, State};
use crate::journal::event::CallKind;
use crate::ops::session::Session;
use crate::ops::{AnyPort, Call, Nothing};
use crate::port::MAKE_WAY;
use crate::port::Port;
use crate::registry::web_port::await_no_pages;

/// Enough for a reload, or for a page to find its way back after a cut.
const GRACE: Duration = Duration::from_secs(10);
/// A cancelled call has ended by then, unless it is waiting for the effect of its own Ctrl+C.
const LET_GO: Duration = Duration::from_secs(10);

#[derive(Deserialize, JsonSchema)]
pub struct TakeOver {
    port: String,
    taken: bool,
}

pub async fn take_over(call: Call, request: TakeOver) -> Result<Nothing> {
    let port = call.registry.named(&call.caller, &request.port)?.port;
    let mut session = Session::join(&call, &port);
    if port.is_console() && port.turn_holder().is_some() {
        // Half an agent's line must not be left for the person to run.
        let _ = session.handle.await_end_of_typing(MAKE_WAY).await;
    }
    if port.is_taken_over() == request.taken {
        return Ok(Nothing {});
    }
    let text = if request.taken { "taken over" } else { "handed back" };
    session.announce(CallKind::Control, text);
    port.set_taken_over(request.taken);
    port.note(format!("{text} by a person"));
    if request.taken
        && let Some(served) = call.caller.web_port.and_then(|number| call.registry.web_port_numbered(number))
    {
        tokio::spawn(hand_back_when_left(port, served.people.subscribe()));
    }
    session.finish(Ok(Nothing {}), None)
}

/// No tool can end a takeover, so one that nobody attends would lock agents out for good.
async fn hand_back_when_left(port: Arc<Port>, people: watch::Receiver<usize>) {
    tokio::select! {
        _ = port.holds_within(Duration::MAX, |port| !port.is_taken_over() || port.is_closed()) => {}
        () = await_no_pages(people, GRACE) => {
            let text = "handed back, since no page is open";
            let began = port.begin_call(CallKind::Control, "uartist", text);
            port.set_taken_over(false);
            port.note(text);
            port.end_call(began, None, None);
        }
    }
}

/// Whether the device is at a command that its interrupt key would end. That key would also stop a boot.
pub fn has_command_to_stop(observer: &Observer) -> bool {
    !matches!(observer.state(), State::Prompt | State::Login)
        && observer.running_command().is_some()
        && !observer.may_be_restarting()
        && observer.takes_interrupt()
}

pub async fn stop(call: Call, request: AnyPort) -> Result<Nothing> {
    let port = call.registry.find(&call.caller, request.port.as_deref())?.port;
    let sent_before = port.status().tx_bytes;
    let holder = |port: &Port| port.turn_holder().map(|(author, _)| author);
    let (first_holder, is_exclusive) = (holder(&port), port.is_exclusive());
    let has_command = || port.observer(has_command_to_stop) == Some(true);
    if !port.cancel_calls() && !has_command() {
        return Ok(Nothing {});
    }
    port.note("stopped by a person");
    // A paste, a script or a transfer leaves the device in order by itself.
    if first_holder == Some(Author::Person) || is_exclusive {
        return Ok(Nothing {});
    }
    if first_holder.is_some() && !port.holds_within(LET_GO, |port| holder(port) != first_holder).await {
        return Ok(Nothing {});
    }
    // A call interrupts its own command, unless it was to leave that running, or has returned already.
    if has_command() && port.status().tx_bytes == sent_before {
        let mut session = Session::join(&call, &port);
        session.announce(CallKind::Control, "stop");
        let key = session.handle.observer(|observer| observer.profile().interrupt.clone());
        let pressed = press(&mut session.handle, key.as_bytes(), "").await;
        session.finish(pressed, None)?;
    }
    Ok(Nothing {})
}
