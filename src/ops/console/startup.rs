//! The first command on a board that may not be listening: it is still starting, or a REPL was left in a raw mode.

use std::time::Duration;

use serde_json::json;

use crate::base::error::{Code, Error, Result};
use crate::console::conversation::Wire;
use crate::console::timing::{ECHO_STALL, PICTURE, RECOVERY};
use crate::console::{Observer, State};
use crate::journal::event::{Event, Purpose};
use crate::link::Address;
use crate::link::list::Usb;
use crate::port::Handle;

/// Bytes that come this soon after a reset were on their way before it.
const OLD_BYTES: Duration = Duration::from_millis(100);
/// Firmware that never pauses has started by then.
const LONGEST_GREETING: Duration = Duration::from_secs(1);
/// The one family whose raw mode shows nothing at all.
const RAW_FAMILY: &str = "micropython";

/// Opening the port resets many boards, and their bootloader takes what is sent for its own. So this waits until the
/// firmware has spoken, or has had its profile's `startup_ms`.
pub async fn await_firmware(wire: &mut Handle, command: &str) -> Result<()> {
    if !matches!(wire.port.address, Address::Serial(_) | Address::Rfc2217(_) | Address::Labgrid(_)) {
        return Ok(());
    }
    let is_usual_on_arduinos = wire.port.usb.as_ref().is_some_and(Usb::is_usual_on_arduinos);
    let startup = wire.observer(|observer| match observer.families().named("arduino") {
        Some(arduino) if is_usual_on_arduinos && observer.far_side.is_unfamiliar() => arduino.startup,
        _ => observer.profile_for(command).startup,
    });
    let started = wire.port.started_at();
    let left = wire.time_until(started + startup);
    let has_spoken = |observer: &Observer| observer.screen.last_received > started + OLD_BYTES;
    if left.is_zero() || !wire.holds_within(left, has_spoken).await? {
        return Ok(());
    }
    let is_quiet = wire.observer(|observer| observer.now > observer.screen.last_received + PICTURE);
    if is_quiet {
        Ok(())
    } else {
        wire.await_silence(PICTURE, wire.time_until(started + startup).min(LONGEST_GREETING)).await
    }
}

/// Brings out the prompt with the profile's key for that, if none has shown. A program that is running would keep a
/// command for the REPL to run later, so then the error is `busy`.
pub async fn find_prompt(wire: &mut Handle) -> Result<()> {
    let has_its_ids = wire.port.usb.as_ref().is_some_and(Usb::is_micropythons);
    let key = wire.observer(|observer| {
        let is_unknown = matches!(observer.state(), State::Unknown | State::Running) && observer.prompt().is_none();
        let is_at_raw_prompt = observer.line() == ">";
        let key = observer.profile().prompt_key.clone().or_else(|| key_for_unknown(observer).filter(|_| has_its_ids));
        key.filter(|_| (is_unknown || is_at_raw_prompt) && observer.running_command().is_none_or(str::is_empty))
    });
    let Some(key) = key else { return Ok(()) };
    if brings_prompt(wire, &key).await? {
        return Ok(());
    }
    // Some editors take that key without a word, but all echo a space.
    let before = wire.observer(|observer| observer.line().into_owned());
    wire.send(b" ", Purpose::Edit).await?;
    let is_echoed = wire.holds_within(ECHO_STALL, |observer| observer.line() == format!("{before} ")).await?;
    wire.send(b"\x7f", Purpose::Edit).await?;
    // A terminal driver echoes for a program that is running, and shows a control key with a caret.
    if is_echoed && !before.contains('^') {
        if wire.holds_within(ECHO_STALL, |observer| observer.line().trim_end() == before.trim_end()).await? {
            wire.record(Event::Cleared);
        }
        return Ok(());
    }
    let message = "The REPL does not answer, so a program may be running: see `screen`. If it may be stopped, send \\x03 \
                   with serial_raw. The command was not sent.";
    Err(Code::Busy.error(message).with(json!({ "screen": wire.observer(Observer::last_rows) })))
}

fn key_for_unknown(observer: &Observer) -> Option<String> {
    observer.families().named(RAW_FAMILY).filter(|_| observer.far_side.is_unfamiliar())?.prompt_key.clone()
}

async fn brings_prompt(wire: &mut Handle, key: &str) -> Result<bool> {
    let sent_at = wire.now();
    wire.send(key.as_bytes(), Purpose::Edit).await?;
    if !wire.holds_within(ECHO_STALL, |observer| observer.screen.last_received > sent_at).await? {
        return Ok(false);
    }
    let has_prompted = |observer: &Observer| observer.state() == State::Prompt && observer.prompted_at > sent_at;
    let is_back = wire.holds_within(RECOVERY, has_prompted).await?;
    if is_back {
        wire.record(Event::Cleared);
    }
    Ok(is_back)
}

/// Whether an unknown device that has shown nothing for a command and its Ctrl+C turns out to have been in a raw REPL.
/// That has then dropped the command, and is at its usual prompt now.
pub async fn was_raw_repl(wire: &mut Handle, failure: &Error) -> bool {
    let was_interrupted = failure.code == Code::Timeout && failure.fields.get("recovered") == Some(&json!(false));
    let is_mute = wire.journal(|journal| journal.received().end() == 0);
    let key = wire.observer(key_for_unknown);
    let Some(key) = key.filter(|_| was_interrupted && is_mute && !wire.observer(Observer::person_typed)) else {
        return false;
    };
    brings_prompt(wire, &key).await.unwrap_or_default()
        && wire.observer(|observer| observer.profile().name == RAW_FAMILY)
}
