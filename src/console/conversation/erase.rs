//! Takes text off the device's input line. A line must have been begun, so that the echo is kept.

use std::time::Duration;

use super::Wire;
use crate::base::error::{Code, Error, Result};
use crate::console::Observer;
use crate::console::observer::{EraseEffect, Leftover};
use crate::console::timing::{ECHO_STALL, ERASE_SILENCE, LONGEST_STALL, SHORT};
use crate::journal::event::{Event, Purpose, Side};

/// Editors take Backspace as well, but a terminal driver takes only this.
const DELETE: &[u8] = b"\x7f";
const ERASE_TO_END: &str = "\x0b";
/// How much a line that we know nothing of may hold, for the time that its erasure takes to show.
const UNKNOWN_LENGTH: usize = 1024;

pub fn unerasable() -> Error {
    Code::Busy.error(
        "A command that ended early left part of its line on the device, and this one would be added to it. \
         Clear it with serial_raw; a line ending would run it.",
    )
}

/// Erases whatever would become part of `text`: a cut command, raw keys, a stray reply or line noise.
pub async fn clear_for(wire: &mut impl Wire, text: &str) -> Result<()> {
    let was_in_doubt = wire.observer(Observer::may_have_run_leftover);
    match wire.observer(|observer| observer.leftover(text)) {
        Leftover::None => return Ok(()),
        Leftover::Unerasable => return Err(unerasable()),
        // What nobody typed and no key erases is the device's own output.
        Leftover::Possible => {
            let shown = wire.observer(|observer| observer.line().chars().count());
            erase_within(wire, shown, SHORT).await?;
        }
        Leftover::UnshownKeys => {
            make_way_for_unshown_keys(wire).await?;
            erase_within(wire, 1, SHORT).await?;
        }
        Leftover::Certain(length) => {
            if !erase(wire, length).await? {
                let message = "The line holds earlier keys, which would not erase. Clear it with serial_raw.";
                return Err(Code::Busy.error(message));
            }
        }
    }
    wire.record(Event::Cleared);
    if !was_in_doubt && wire.observer(Observer::may_have_run_leftover) {
        wire.record(Event::Dropped { may_have_run: true });
        return Err(Code::EchoMismatch.error(
            "The command was not sent: the cable turned a key that was to clear the line into Enter or Ctrl+C. \
             Text that was left on the line may have run; serial_log shows it.",
        ));
    }
    Ok(())
}

/// Types a space, whose echo comes behind any that the link has held back. If a person's keys show then, the space
/// is taken back and the line is theirs.
async fn make_way_for_unshown_keys(wire: &mut impl Wire) -> Result<()> {
    press(wire, " ", 0, LONGEST_STALL).await?;
    if !wire.observer(Observer::person_is_typing) {
        return Ok(());
    }
    wire.record(Event::Dropped { may_have_run: false });
    wire.send(DELETE, Purpose::Edit).await?;
    Err(Code::Busy.error("A person has a half-typed line in the terminal, so the command was not sent."))
}

/// Erases up to `length` characters that are known to be there. Returns whether they have gone.
pub async fn erase(wire: &mut impl Wire, length: usize) -> Result<bool> {
    let is_erased = erase_within(wire, length, ECHO_STALL).await?;
    if is_erased {
        wire.record(Event::Cleared);
    }
    Ok(is_erased)
}

/// `patience` is for the first sign of the erasure, which an empty line may not give.
pub async fn erase_within(wire: &mut impl Wire, length: usize, patience: Duration) -> Result<bool> {
    let (key, surely_takes_key) = wire.observer(|observer| (observer.profile().erase.clone(), surely_erases(observer)));
    // Twice, since nothing may show that the cable has lost one.
    let mut effect = press(wire, &key.repeat(1 + usize::from(surely_takes_key)), length, patience).await?;
    if effect == EraseEffect::TextRightOfCursor {
        // A slow echo that was seen halfway looks the same, and a terminal driver would keep this key alone.
        effect = press(wire, &format!("{ERASE_TO_END}{key}"), length, patience).await?;
    }
    if effect == EraseEffect::None && !surely_takes_key {
        // Backspace is for firmware that has no key for the whole line, and took that key as text.
        effect = press(wire, &"\x08".repeat(length + key.len() + 1), length, patience).await?;
        // A terminal driver does the reverse, and the backspaces would begin the next command.
        if effect == EraseEffect::ShownAsCarets {
            effect = press(wire, &key, length, patience).await?;
        }
    }
    Ok(surely_takes_key || effect == EraseEffect::Erased)
}

pub(super) fn surely_erases(observer: &Observer) -> bool {
    let is_chosen_shell = observer.families().chosen().side == Side::Shell;
    match observer.far_side() {
        Side::MarkedShell => true,
        Side::Shell => is_chosen_shell || observer.has_editor(),
        _ => false,
    }
}

async fn press(wire: &mut impl Wire, keys: &str, length: usize, patience: Duration) -> Result<EraseEffect> {
    if keys.is_empty() {
        return Ok(EraseEffect::None);
    }
    let before = wire.observer(Observer::echo_length);
    wire.send(keys.as_bytes(), Purpose::Edit).await?;
    // A slow line may still be carrying the text itself.
    let patience = patience + wire.byte_time() * (length + keys.len()) as u32;
    if wire.holds_within(patience, |observer| observer.echo_length() > before).await? {
        let most = ECHO_STALL + wire.byte_time() * length.max(UNKNOWN_LENGTH) as u32 * 4;
        wire.await_silence(ERASE_SILENCE, most).await?;
    }
    Ok(wire.observer(|observer| observer.erase_effect(before)))
}
