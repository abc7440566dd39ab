//! Enters a block in a REPL's paste mode, where no line runs before the last has been typed.

use std::time::Duration;

use super::Wire;
use super::erase::clear_for;
use super::interrupt::interrupt;
use super::typing::{begin, enter_line};
use crate::console::profile::Paste;
use crate::console::timing::{ECHO_STALL, RECOVERY};
use crate::console::{Observer, State};
use crate::error::{Code, Error, Result};
use crate::journal::event::{Event, Line, LineRole, Purpose};

/// Returns false, with nothing entered, if the device has no paste mode.
pub async fn enter_block(
    wire: &mut impl Wire,
    lines: &[&str],
    char_delay: Duration,
    line_delay: Duration,
) -> Result<bool> {
    let Some(paste) = wire.observer(paste_mode) else { return Ok(false) };
    begin(wire, Line { role: LineRole::Pasted, ..Line::default() })?;
    clear_for(wire, lines[0]).await?;
    wire.send(paste.start.as_bytes(), Purpose::Edit).await?;
    let is_pasting = wire.holds_within(ECHO_STALL, |observer| is_paste_prompt(&observer.line(), &paste.prompt)).await?;
    wire.record(Event::Cleared);
    if !is_pasting {
        wire.record(Event::Dropped { may_have_run: false });
        return Ok(false);
    }
    for (index, text) in lines.iter().enumerate() {
        if let Err(error) = paste_line(wire, text, char_delay, line_delay).await {
            cancel(wire).await;
            return Err(Error { message: format!("At line {}: {}", index + 1, error.message), ..error });
        }
    }
    wire.record(Event::Line(Line::default()));
    wire.send(paste.end.as_bytes(), Purpose::Enter).await.map(|()| true)
}

fn paste_mode(observer: &Observer) -> Option<Paste> {
    let paste = observer.profile().paste.as_ref()?;
    let is_assumed = !observer.families().chosen().detects && observer.prompt().is_none();
    let is_at_its_prompt = observer.prompt() == Some(&paste.prompt) || is_assumed;
    if matches!(observer.state(), State::Prompt | State::Unknown) && is_at_its_prompt {
        Some(paste.clone())
    } else {
        None
    }
}

fn is_paste_prompt(line: &str, usual: &str) -> bool {
    line.len() == usual.len() && line != usual && line.ends_with(' ') && !line.contains(char::is_alphanumeric)
}

async fn paste_line(wire: &mut impl Wire, text: &str, char_delay: Duration, line_delay: Duration) -> Result<()> {
    let (prompt, offset) = wire.observer(|observer| (observer.line().into_owned(), observer.line_offset()));
    enter_line(wire, Line { text: text.to_owned(), role: LineRole::Pasted, ..Line::default() }, char_delay).await?;
    if !wire.holds_within(RECOVERY, |observer| observer.line_offset() > offset && observer.line() == prompt).await? {
        return Err(Code::EchoMismatch.error("The device did not take the line in paste mode."));
    }
    wire.sleep(line_delay).await
}

/// Leaves paste mode, so that the next command is not added to the block.
async fn cancel(wire: &mut impl Wire) {
    wire.ignore_cancellation();
    wire.record(Event::Dropped { may_have_run: false });
    let _ = interrupt(wire, |observer| observer.is_prompt(&observer.line())).await;
}
