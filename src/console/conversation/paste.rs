//! Enters a block in a REPL's paste mode, where no line runs before the last has been typed.

use std::time::Duration;

use super::command::at_line;
use super::erase::clear_for;
use super::interrupt::interrupt;
use super::typing::{begin, enter_line};
use super::{Wire, respell};
use crate::base::error::{Code, Result};
use crate::console::profile::Paste;
use crate::console::timing::{BRIEF, ECHO_STALL, RECOVERY};
use crate::console::{Observer, State};
use crate::journal::event::{Echo, Event, Line, LineRole, Purpose, Side};

/// Returns false, with nothing entered, if these lines need no paste mode or the device has none.
pub async fn enter_block(
    wire: &mut impl Wire,
    lines: &[&str],
    char_delay: Duration,
    line_delay: Duration,
) -> Result<bool> {
    let Some(mode) = wire.observer(|observer| mode_for(observer, lines)) else { return Ok(false) };
    begin(wire, Line { role: LineRole::Pasted, ..Line::default() })?;
    clear_for(wire, lines[0]).await?;
    if let Mode::Keys(paste) = &mode
        && !turn_on(wire, paste).await?
    {
        wire.record(Event::Dropped { may_have_run: false });
        return Ok(false);
    }
    for (index, text) in lines.iter().enumerate() {
        if let Err(error) = paste_line(wire, text, char_delay, line_delay).await {
            cancel(wire).await;
            return Err(at_line(index + 1, error));
        }
    }
    wire.record(Event::Line(Line { stands_for: Some(lines.join("\n")), ..Line::default() }));
    let end = match mode {
        Mode::Keys(paste) => paste.end,
        Mode::Brackets => {
            wire.record(Event::Typed(Echo::Whole));
            wire.observer(|observer| observer.profile().line_ending.clone())
        }
    };
    wire.send(end.as_bytes(), Purpose::Enter).await.map(|()| true)
}

enum Mode {
    /// The profile has keys that begin and end it.
    Keys(Paste),
    /// The editor has announced that it takes text in brackets as it is.
    Brackets,
}

fn mode_for(observer: &Observer, lines: &[&str]) -> Option<Mode> {
    if observer.wants_bracketed_paste() && observer.state() == State::Prompt {
        // Any program that uses readline announces it. Its lines have answers of their own, unless they form a block.
        let is_indented = lines[1..].iter().any(|line| line.starts_with([' ', '\t']));
        let is_repl = observer.far_side() == Side::Repl || observer.far_side.is_unidentified() && is_indented;
        return if is_repl && (lines.len() > 1 || lines[0].contains('\t')) { Some(Mode::Brackets) } else { None };
    }
    if lines.len() == 1 && respell::is_plain(&respell::line(observer, lines[0])) {
        return None;
    }
    paste_mode(observer).map(Mode::Keys)
}

async fn turn_on(wire: &mut impl Wire, paste: &Paste) -> Result<bool> {
    wire.send(paste.start.as_bytes(), Purpose::Edit).await?;
    let is_on = wire.holds_within(ECHO_STALL, |observer| is_paste_prompt(&observer.line(), &paste.prompt)).await?;
    wire.record(Event::Cleared);
    Ok(is_on)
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
    let (prompt, is_bracketed) =
        wire.observer(|observer| (observer.line().into_owned(), observer.wants_bracketed_paste()));
    let offset = wire.observer(Observer::line_offset);
    enter_line(wire, Line { text: text.to_owned(), role: LineRole::Pasted, ..Line::default() }, char_delay).await?;
    let entered_at = wire.observer(Observer::echo_length);
    let has_next_line = |observer: &Observer| {
        let line = observer.line();
        // An editor has its own prompt for further lines, or none.
        let is_bare =
            line == prompt || is_bracketed && !line.contains(char::is_alphanumeric) && line.len() <= prompt.len();
        is_bare && if is_bracketed { observer.has_drawn_since(entered_at) } else { observer.line_offset() > offset }
    };
    if !wire.holds_within(RECOVERY, has_next_line).await? {
        return Err(Code::EchoMismatch.error("The device did not take the line in paste mode."));
    }
    if is_bracketed {
        wire.await_silence(BRIEF, ECHO_STALL).await?;
    }
    wire.sleep(line_delay).await
}

/// Leaves paste mode, so that the next command is not added to the block.
async fn cancel(wire: &mut impl Wire) {
    wire.ignore_cancellation();
    wire.record(Event::Dropped { may_have_run: false });
    let _ = interrupt(wire, |observer| observer.is_prompt(&observer.line())).await;
}
