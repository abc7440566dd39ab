//! A person's terminal, in the page or in `uartist term`: their keys, and what it draws.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::error::{Code, Result};
use crate::base::line_settings::LineOptions;
use crate::console::Observer;
use crate::console::conversation::Wire;
use crate::console::display::Follower;
use crate::journal::event::Event;
use crate::ops::session::Session;
use crate::ops::{Call, Nothing};
use crate::port::Handle;
use crate::term::without_sequences;

/// Small enough for the smallest receive buffers.
const PASTE_PIECE: usize = 16;
const PASTE_LINE_PAUSE: Duration = Duration::from_millis(20);
const PASTE_START: &str = "\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
const FOLLOW_WAIT: Duration = Duration::from_secs(3600);

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LineEnding {
    Cr,
    Lf,
    CrLf,
}

/// How a person has set their terminal.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Typing {
    /// What Enter sends, in place of the profile's line ending.
    enter: Option<LineEnding>,
    /// Shows the keys, for a device that does not.
    local_echo: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Keys {
    port: Option<String>,
    #[schemars(length(max = 65_536))]
    text: String,
    paste: Option<bool>,
    #[serde(flatten)]
    typing: Typing,
}

/// Keys up to an Enter.
struct KeyLine {
    bytes: Vec<u8>,
    echo: String,
}

impl Typing {
    fn line(self, observer: &Observer, keys: &str) -> Result<KeyLine> {
        let ending = match self.enter {
            None => &observer.profile().line_ending,
            Some(LineEnding::Cr) => "\r",
            Some(LineEnding::Lf) => "\n",
            Some(LineEnding::CrLf) => "\r\n",
        };
        let echo = if self.local_echo == Some(true) { echo_of(keys) } else { String::new() };
        Ok(KeyLine { bytes: observer.encode(&keys.replace('\r', ending))?, echo })
    }
}

fn echo_of(keys: &str) -> String {
    // Arrows and function keys may come as `ESC O` and a letter.
    let plain = without_sequences(&keys.replace("\x1bO", "\x1b["));
    let mut echo = String::new();
    for key in plain.chars() {
        match key {
            '\r' => echo.push_str("\r\n"),
            '\x08' | '\x7f' => echo.push_str("\x08 \x08"),
            _ if key == '\t' || !key.is_control() => echo.push(key),
            _ => {}
        }
    }
    echo
}

pub async fn keys(call: Call, request: Keys) -> Result<Nothing> {
    let mut wire = Session::console(&call, request.port.as_deref())?.handle;
    let lines: Vec<KeyLine> = wire.observer(|observer| {
        request.text.split_inclusive('\r').map(|keys| request.typing.line(observer, keys)).collect::<Result<_>>()
    })?;
    let bytes: Vec<u8> = lines.iter().flat_map(|line| &line.bytes).copied().collect();
    if request.paste != Some(true) {
        let echo: String = lines.iter().map(|line| line.echo.as_str()).collect();
        return press(&mut wire, &bytes, &echo).await.map(|()| Nothing {});
    }
    // The turn keeps agents from between the lines. If one has it, the paste is input to its command.
    let _turn = wire.take_turn("pasting", Duration::ZERO).await.ok();
    let mut sent = 0;
    let pasted = paste(&mut wire, &lines, &mut sent).await;
    // An editor would take all later keys, Ctrl+C too, for more of the paste.
    if pasted.is_err() && request.text.starts_with(PASTE_START) && sent >= PASTE_START.len() {
        wire.ignore_cancellation();
        let unsent = bytes.len() - sent;
        let _ = press(&mut wire, &PASTE_END[PASTE_END.len().saturating_sub(unsent)..], "").await;
    }
    pasted.map(|()| Nothing {})
}

async fn paste(wire: &mut Handle, lines: &[KeyLine], sent: &mut usize) -> Result<()> {
    let (char_delay, line_delay) =
        wire.observer(|observer| (observer.profile().char_delay, observer.profile().line_delay));
    for line in lines {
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

pub(super) async fn press(wire: &mut Handle, keys: &[u8], echo: &str) -> Result<()> {
    if wire.port.is_exclusive()
        && let Some((_, holder)) = wire.port.turn_holder()
    {
        return Err(
            Code::Busy.error(format!("A key now would corrupt what is being sent ({holder}). Stop that first."))
        );
    }
    wire.await_gap_for_keys(keys).await?;
    // What is drawn is logged too, so a password shows nothing.
    let shows = !echo.is_empty() && !wire.observer(Observer::is_at_password);
    wire.write(keys).await?;
    if shows {
        wire.record(Event::Drawn(echo.to_owned()));
    }
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
pub struct OpenBinary {
    port: String,
    #[serde(flatten)]
    line: LineOptions,
}

#[derive(Serialize, JsonSchema)]
pub struct OpenedBinary {
    port: String,
}

/// Opens a port with no terminal and no log. Unlike `open`, it has no reader for the port to wait for.
pub async fn open_binary(call: Call, request: OpenBinary) -> Result<OpenedBinary> {
    let Call { registry, caller, .. } = &call;
    let config = registry.config()?;
    let options = config.device(&request.port).map_or(request.line, |(_, device)| request.line.or(device.line));
    let target = registry.target(&config, caller, &request.port).await?;
    let port = registry.open(&config, &call.caller, &target, options).await?;
    Session::join(&call, &port);
    port.hold_console(caller.id);
    if let Some(served) = caller.web_port.and_then(|number| registry.web_port_numbered(number)) {
        registry.pin(served);
    }
    Ok(OpenedBinary { port: port.name.clone() })
}

#[derive(Deserialize, JsonSchema)]
pub struct Follow {
    port: String,
    from: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Drawing {
    text: String,
    next: u64,
}

/// What a terminal must draw next: at first, and after falling behind, a repaint.
pub async fn follow(call: Call, request: Follow) -> Result<Drawing> {
    let mut wire = Session::console(&call, Some(&request.port))?.handle;
    wire.outlasts_link = true;
    if request.from.is_none() {
        wire.port.keep_for(Follower::Viewer);
    }
    wire.holds_within(FOLLOW_WAIT, |observer| request.from != Some(observer.shown().drawn.end())).await?;
    Ok(wire.observer(|observer: &Observer| {
        let display = observer.shown();
        let text = match request.from.filter(|&from| from >= display.drawn.start()) {
            Some(from) => String::from_utf8_lossy(&display.drawn.read(from, usize::MAX)).into_owned(),
            None => display.terminal.lines_so_far(),
        };
        Drawing { text, next: display.drawn.end() }
    }))
}
