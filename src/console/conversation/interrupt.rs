//! Stops what the device is doing, with its profile's key for that.

use super::Wire;
use crate::base::error::Result;
use crate::console::Observer;
use crate::console::timing::RECOVERY;
use crate::journal::event::{Event, Purpose};

/// Lets output flow again, after a person or line noise has sent Ctrl+S.
pub const RESUME_OUTPUT: &[u8] = b"\x11";
/// What a driver may still hold of a command's output.
const BACKLOG_BYTES: u32 = 4096;

/// Sends the key once. Returns whether `is_back` came to hold in time.
pub async fn interrupt(wire: &mut impl Wire, is_back: impl FnMut(&Observer) -> bool) -> Result<bool> {
    let key = wire.observer(|observer| observer.profile().interrupt.clone());
    wire.write(key.as_bytes()).await?;
    wire.holds_within(RECOVERY + (wire.byte_time() * BACKLOG_BYTES).min(RECOVERY * 2), is_back).await
}

/// Ends a command that has run out of time, unless that might do harm. Returns whether the prompt came
/// back, and a sentence on what was done.
pub async fn stop_command(wire: &mut impl Wire) -> (bool, &'static str) {
    if wire.observer(Observer::person_typed) && !wire.is_stopped_by_person() {
        return (false, "A person typed meanwhile, so it was left running.");
    }
    if wire.observer(Observer::may_be_restarting) {
        return (false, "The device is restarting, so it was not interrupted. Wait for its prompt with serial_read.");
    }
    if wire.observer(|observer| observer.profile().interrupt.is_empty()) {
        return (false, "This kind of device can't be interrupted; serial_read gets a late answer.");
    }
    // One that has never sent a byte may be in a raw REPL, which only these keys can show.
    let may_be_raw_repl = wire.journal(|journal| journal.received().end() == 0) && !wire.is_stopped_by_person();
    if !wire.observer(Observer::takes_interrupt) && !may_be_raw_repl {
        let advice = "Nothing echoed it either, so no Ctrl+C was sent; serial_raw can send one. If the device has no \
                      prompt, connect with its `device` profile.";
        return (false, advice);
    }
    match interrupt_twice_if_missed(wire).await {
        Ok(true) => return (true, "It was interrupted."),
        Ok(false) => wire.record(Event::Unresponsive),
        Err(_) => return (false, "Ctrl+C could not be sent, so it was left running."),
    }
    if wire.observer(|observer| observer.prompt().is_some()) {
        (false, "Ctrl+C did not bring the prompt back; serial_screen shows where the device is.")
    } else {
        (false, "Ctrl+C brought none either. If the device has no prompt, connect with its `device` profile.")
    }
}

async fn interrupt_twice_if_missed(wire: &mut impl Wire) -> Result<bool> {
    let sent_at = wire.now();
    if interrupt(wire, Observer::has_stopped).await? {
        return Ok(true);
    }
    // A second one would cut short the clean-up of a program that did get the first.
    let (is_shell, was_missed) = wire.observer(|observer| {
        let is_silent = observer.screen.last_received <= sent_at && observer.prompt().is_some();
        let is_shell = observer.far_side.is_proven_shell();
        (is_shell, is_silent || observer.is_shell() && observer.command_being_echoed().is_some())
    });
    if !was_missed {
        return Ok(false);
    }
    if is_shell {
        wire.send(RESUME_OUTPUT, Purpose::Edit).await?;
    }
    interrupt(wire, Observer::has_stopped).await
}
