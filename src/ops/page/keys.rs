//! A person's keys and pastes, from the page or from `uartist term`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::error::{Code, Result};
use crate::console::conversation::Wire;
use crate::console::wording::asks_question;
use crate::console::{Observer, State};
use crate::journal::event::{Event, Side};
use crate::ops::session::Session;
use crate::ops::{Call, Nothing};
use crate::port::Handle;
use crate::port::terminal_settings::{SentEnding, TerminalSettings};
use crate::term::without_sequences;

/// Small enough for the smallest receive buffers.
const PASTE_PIECE: usize = 16;
const PASTE_LINE_PAUSE: Duration = Duration::from_millis(20);
/// A command that runs for longer may be waiting for the pasted lines, as `cat` does.
const COMMAND_PATIENCE: Duration = Duration::from_secs(2);
/// A bootloader has no buffer, and drops the keys that come while it erases a flash.
const BOOTLOADER_PATIENCE: Duration = Duration::from_secs(120);
const PASTE_START: &str = "\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

#[derive(Deserialize, JsonSchema)]
pub struct Keys {
    port: Option<String>,
    #[schemars(length(max = 65_536))]
    text: String,
    paste: Option<bool>,
}

/// Keys up to an Enter.
struct KeyLine {
    bytes: Vec<u8>,
    echo: String,
}

impl KeyLine {
    fn of(keys: &str, settings: &TerminalSettings, observer: &Observer) -> Result<Self> {
        let ending = settings.enter.text(&observer.profile().line_ending);
        let echo = if settings.local_echo { echo_of(keys) } else { String::new() };
        Ok(Self { bytes: observer.encode(&keys.replace('\r', ending))?, echo })
    }
}

/// An erase key shows as itself, since a device that has no echo seldom has an editor.
fn echo_of(keys: &str) -> String {
    // Arrows and function keys may come as `ESC O` and a letter.
    let plain = without_sequences(&keys.replace("\x1bO", "\x1b["));
    let mut echo = String::new();
    for key in plain.chars() {
        match key {
            '\r' => echo.push_str("\r\n"),
            '\x7f' => echo.push_str("^?"),
            '\0'..' ' if key != '\t' && key != '\n' => echo.extend(['^', char::from(key as u8 + b'@')]),
            _ if key == '\t' || !key.is_control() => echo.push(key),
            _ => {}
        }
    }
    echo
}

pub async fn keys(call: Call, request: Keys) -> Result<Nothing> {
    let mut wire = Session::console(&call, request.port.as_deref())?.handle;
    let settings = wire.port.terminal_settings();
    let lines: Vec<KeyLine> = wire.observer(|observer| {
        request.text.split_inclusive('\r').map(|keys| KeyLine::of(keys, &settings, observer)).collect::<Result<_>>()
    })?;
    if request.paste == Some(true) {
        paste(&mut wire, &lines, request.text.starts_with(PASTE_START)).await?;
    } else {
        let echo: String = lines.iter().map(|line| line.echo.as_str()).collect();
        press(&mut wire, &bytes_of(&lines), &echo).await?;
    }
    // Firmware that takes lines with no ending has all of this one. At a prompt it is still half typed.
    let is_whole = settings.enter == SentEnding::None && request.text.ends_with('\r');
    if is_whole && wire.observer(|observer| observer.prompt().is_none()) {
        wire.record(Event::Cleared);
    }
    Ok(Nothing {})
}

fn bytes_of(lines: &[KeyLine]) -> Vec<u8> {
    lines.iter().flat_map(|line| &line.bytes).copied().collect()
}

async fn paste(wire: &mut Handle, lines: &[KeyLine], is_bracketed: bool) -> Result<()> {
    // The turn keeps agents from between the lines. If one has it, the paste is input to its command.
    let _turn = wire.take_turn("pasting", Duration::ZERO).await.ok();
    let mut sent = 0;
    let pasted = send_slowly(wire, lines, &mut sent).await;
    // An editor would take all later keys, Ctrl+C too, for more of the paste.
    if pasted.is_err() && is_bracketed && sent >= PASTE_START.len() {
        wire.ignore_cancellation();
        let unsent = bytes_of(lines).len() - sent;
        let _ = press(wire, &PASTE_END[PASTE_END.len().saturating_sub(unsent)..], "").await;
    }
    pasted
}

/// Each command gets time to end, so that the next line is read by the prompt's editor.
async fn send_slowly(wire: &mut Handle, lines: &[KeyLine], sent: &mut usize) -> Result<()> {
    let (char_delay, line_delay) =
        wire.observer(|observer| (observer.profile().char_delay, observer.profile().line_delay));
    let mut follows_command = false;
    for line in lines {
        await_prompt(wire, follows_command).await?;
        follows_command = wire.observer(|observer| {
            matches!(observer.state(), State::Prompt | State::Continuation) && observer.prompt().is_some()
        });
        let mut echo = line.echo.as_str();
        for piece in line.bytes.chunks(if char_delay.is_zero() { PASTE_PIECE } else { 1 }) {
            press(wire, piece, std::mem::take(&mut echo)).await?;
            *sent += piece.len();
            wire.sleep(char_delay.max(wire.byte_time() * piece.len() as u32 * 2)).await?;
        }
        wire.sleep(line_delay.max(PASTE_LINE_PAUSE)).await?;
    }
    Ok(())
}

/// U-Boot ends the line of its `<y/N>`, and then waits for the answer.
fn is_bootloader_at_work(observer: &Observer) -> bool {
    let asks = || {
        observer
            .shown()
            .terminal
            .rows_to_cursor()
            .iter()
            .rfind(|row| !row.is_empty())
            .is_some_and(|row| asks_question(row, ""))
    };
    observer.far_side() == Side::Bootloader
        && observer.state() == State::Running
        && observer.running_command().is_some()
        && !observer.may_be_restarting()
        && !asks()
}

/// `follows_command` is for a line whose predecessor was entered at a prompt.
async fn await_prompt(wire: &mut Handle, follows_command: bool) -> Result<()> {
    if wire.observer(is_bootloader_at_work) {
        let _claim = wire.announce_wait("the prompt, to paste the next line");
        if !wire.holds_within(BOOTLOADER_PATIENCE, |observer| !is_bootloader_at_work(observer)).await? {
            return Err(
                Code::Timeout.error("The bootloader's prompt has not come back. The rest of the paste was not sent.")
            );
        }
    } else if follows_command {
        wire.holds_within(COMMAND_PATIENCE, |observer| observer.state() != State::Running).await?;
    }
    Ok(())
}

pub(super) async fn press(wire: &mut Handle, keys: &[u8], echo: &str) -> Result<()> {
    if wire.port.is_exclusive()
        && let Some((_, holder)) = wire.port.turn_holder()
    {
        return Err(
            Code::Busy.error(format!("A key now would corrupt what is being sent ({holder}). Stop that first."))
        );
    }
    wire.await_gap_for_keys(keys).await?;
    // What is drawn is logged too, so a password or a PIN shows nothing.
    let shows = !echo.is_empty() && !wire.observer(|observer| observer.is_at_password() || observer.may_be_secret());
    wire.write(keys).await?;
    if shows {
        wire.record(Event::Drawn(echo.to_owned()));
    }
    Ok(())
}
