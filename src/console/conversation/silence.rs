//! For a shell that has stopped echoing. Its echo may be off, or the link may have stalled, and then the
//! line must not be entered unseen.

use super::Wire;
use super::typing::{begin, discard_line};
use crate::base::error::{Code, Result};
use crate::console::timing::{ECHO_STALL, LONGEST_STALL, SHORT};
use crate::console::{Observer, State};
use crate::journal::event::{Event, Line, LineRole, Purpose};

/// Erases a line whose erasure may not show either.
pub async fn erase_unseen(wire: &mut impl Wire) -> Result<()> {
    let key = wire.observer(|observer| observer.profile().erase.clone());
    // Nothing would show that the cable had lost one.
    wire.send(key.repeat(2).as_bytes(), Purpose::Edit).await?;
    wire.await_silence(SHORT, ECHO_STALL).await?;
    wire.record(Event::Cleared);
    Ok(())
}

/// Gives up the line that is being typed, and enters a blank one. Its prompt comes behind any echo that was held up.
pub async fn check_link(wire: &mut impl Wire) -> Result<()> {
    erase_unseen(wire).await?;
    wire.record(Event::Dropped { may_have_run: false });
    begin(wire, Line { role: LineRole::Wake, ..Line::default() })?;
    // U-Boot may have a shell's prompt, and repeats its last command at an empty line.
    let keys = wire.observer(|observer| format!(" {}", observer.profile().line_ending));
    wire.send(keys.as_bytes(), Purpose::Enter).await?;
    if wire.holds_within(LONGEST_STALL, |observer| observer.state() != State::Running).await? {
        // An editor draws its prompt again for each erasure.
        wire.await_silence(SHORT, ECHO_STALL).await?;
        if wire.observer(Observer::state) == State::Prompt {
            return Ok(());
        }
    } else if !wire.observer(Observer::may_be_restarting) {
        discard_line(wire).await?;
    }
    Err(Code::EchoMismatch.error(
        "The line was not run: the shell did not echo it, and a blank line brought no prompt. The link may have \
         stalled, or the device may hang.",
    ))
}
