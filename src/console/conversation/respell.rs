//! Gives a device text that its line editor would drop, cut or act on, in another spelling.

use std::time::Duration;

use super::Wire;
use super::command::await_stop;
use super::typing::{Refusal, enter_line, try_line};
use crate::base::error::{Code, Error, Result};
use crate::console::observer::Leftover;
use crate::console::profile::Language;
use crate::console::timing::SETUP_STEP;
use crate::console::{Observer, State};
use crate::journal::event::{Line, LineRole};
use crate::spelling::{Dialect, python, shell, statements};

/// BusyBox's editor holds 1022 characters, as usually built.
const LONGEST_TYPED: usize = 1000;
/// Each line costs two round trips. Typing ahead would cost none, but after noise that ends the statement they would run.
const MOST_TYPED_LINES: usize = 8;
/// The lengths that are tried for the lines which carry the text. The smallest editors hold 126 characters.
const LINE_LENGTHS: [usize; 3] = [900, 240, 120];

/// The syntax of the shell that waits for a statement, if one does.
pub fn dialect(observer: &Observer) -> Option<Dialect> {
    if observer.state() != State::Prompt || !observer.is_shell() {
        return None;
    }
    Some(if observer.profile().is_fish() { Dialect::Fish } else { Dialect::Posix })
}

/// fish has no prompt for the rest of a statement, but keeps all its lines in the editor.
pub fn keeps_open_lines(dialect: Dialect) -> bool {
    dialect == Dialect::Fish
}

/// Whether it is not even worth trying to type these lines. Some editors take a byte above 0x7F for a
/// key that enters the line.
pub fn is_needed(observer: &Observer, lines: &[&str], is_unhurried: bool) -> bool {
    let is_fish = observer.profile().is_fish();
    // Any other gets the text as it is first, since a terminal driver takes that.
    let is_known = observer.far_side.has_counted_mark() || observer.has_editor() || is_fish;
    let editor = observer.far_side.editor();
    let is_unfit = |line: &&str| {
        line.contains('\t') && !editor.quotes_keys
            || !line.is_ascii() && !editor.takes_unicode
            || line.len() > LONGEST_TYPED && !editor.takes_long_lines
    };
    let is_open_in_fish = is_fish && (lines.len() > 1 || statements::length_of_first(lines, Dialect::Fish).is_none());
    is_known && (lines.iter().any(is_unfit) || is_open_in_fish || lines.len() > MOST_TYPED_LINES && !is_unhurried)
}

/// Whether another spelling has a better chance than these lines had. What garbles a short, plain line is the cable.
pub fn may_help(observer: &Observer, lines: &[&str]) -> bool {
    let shortest = LINE_LENGTHS[LINE_LENGTHS.len() - 1];
    lines.iter().any(|line| !is_plain(line) || line.len() > shortest || observer.may_act_at_once(line))
}

/// A line that is typed on its own, as the device must get it.
pub fn line(observer: &Observer, text: &str) -> String {
    if observer.state() != State::Prompt {
        return text.to_owned();
    }
    // It may be U-Boot, which repeats its last command at an empty line.
    let is_unexplained =
        observer.far_side.is_unidentified() || observer.is_shell() && !observer.far_side.is_proven_shell();
    if text.is_empty() && is_unexplained && observer.leftover(" ") == Leftover::None {
        return " ".into();
    }
    if drops_unicode(observer) && !is_plain(text) {
        return python::in_ascii(text).unwrap_or_else(|| text.to_owned());
    }
    text.to_owned()
}

pub fn is_plain(text: &str) -> bool {
    text.is_ascii() && !text.contains('\t')
}

/// MicroPython's editor takes only ASCII.
fn drops_unicode(observer: &Observer) -> bool {
    observer.profile().language == Some(Language::Python) && !observer.wants_bracketed_paste()
}

/// Enters the statement that `line` stands for. Returns false, with nothing of it run, if the device turns
/// out to be no such shell.
pub async fn enter(wire: &mut impl Wire, line: Line, char_delay: Duration) -> Result<bool> {
    let Some(dialect) = wire.observer(dialect) else { return Ok(false) };
    let text = line.stands_for.as_deref().unwrap_or_default();
    let characters: Vec<Vec<u8>> = wire.observer(|observer| {
        text.chars().map(|c| observer.encode(c.encode_utf8(&mut [0; 4]))).collect::<Result<_>>()
    })?;
    let has_worked = |said: &str| dialect == Dialect::Fish || said.contains(shell::PROOF);
    match prepare(wire, shell::first_line(dialect), char_delay).await {
        Ok(said) if has_worked(&said) => {}
        Ok(_) | Err(Refusal { is_unfit: true, .. }) => return Ok(false),
        Err(refusal) => return Err(refusal.error),
    }
    let (mut rest, mut lengths) = (&characters[..], &LINE_LENGTHS[..]);
    while !rest.is_empty() {
        let (adding, count) = shell::adding_line(dialect, rest, lengths[0]);
        match prepare(wire, &adding, char_delay).await {
            Ok(said) if has_worked(&said) => rest = &rest[count..],
            Ok(said) => {
                return Err(not_run(&format!("The shell answered {:?}", &said[..said.floor_char_boundary(200)])));
            }
            Err(Refusal { is_unfit: true, .. }) if lengths.len() > 1 => lengths = &lengths[1..],
            Err(refusal) => return Err(refusal.error),
        }
    }
    enter_line(wire, Line { text: shell::last_line(dialect).into(), ..line }, char_delay).await?;
    Ok(true)
}

/// Returns what the line printed.
async fn prepare(wire: &mut impl Wire, text: &str, char_delay: Duration) -> Result<String, Refusal> {
    try_line(wire, Line { text: text.into(), role: LineRole::Preparation, ..Line::default() }, char_delay).await?;
    await_stop(wire, wire.now() + SETUP_STEP, |_| false).await?;
    match wire.observer(Observer::preparation) {
        Some(answer) if answer.is_sure => Ok(answer.output),
        _ => Err(not_run("The shell was disturbed").into()),
    }
}

fn not_run(cause: &str) -> Error {
    Code::EchoMismatch.error(format!("{cause} while it was given the command in pieces, so that was not run."))
}
