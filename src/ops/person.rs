//! What a person does from the page or from `uartist term`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::session::Session;
use super::{AnyPort, Call, Nothing};
use crate::console::conversation::{Wire, resync, setup};
use crate::console::{Author, Observer, State};
use crate::error::{Code, Result};
use crate::journal::event::CallKind;
use crate::port::{Handle, Port};

/// An agent's line is entered, or erased, well within this.
const MAKE_WAY: Duration = Duration::from_secs(3);
/// A cancelled call has ended by then, unless it is waiting for the effect of its own Ctrl+C.
const LET_GO: Duration = Duration::from_secs(10);
/// Small enough for the smallest receive buffers.
const PASTE_PIECE: usize = 16;
const PASTE_LINE_PAUSE: Duration = Duration::from_millis(20);
const PASTE_START: &str = "\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
const FOLLOW_WAIT: Duration = Duration::from_secs(3600);

#[derive(Deserialize, JsonSchema)]
pub struct Keys {
    port: Option<String>,
    #[schemars(length(max = 65_536))]
    text: String,
    paste: Option<bool>,
}

pub async fn keys(call: Call, request: Keys) -> Result<Nothing> {
    let mut wire = Session::console(&call, request.port.as_deref())?.handle;
    let lines: Vec<Vec<u8>> = wire.observer(|observer| {
        let encode = |line: &str| observer.encode(&line.replace('\r', &observer.profile().line_ending));
        request.text.split_inclusive('\r').map(encode).collect::<Result<_>>()
    })?;
    if request.paste != Some(true) {
        return press(&mut wire, &lines.concat()).await.map(|()| Nothing {});
    }
    // The turn keeps agents from between the lines. If one has it, the paste is input to its command.
    let _turn = wire.take_turn("pasting", Duration::ZERO).await.ok();
    let mut sent = 0;
    let pasted = paste(&mut wire, &lines, &mut sent).await;
    // An editor would take all later keys, Ctrl+C too, for more of the paste.
    if pasted.is_err() && request.text.starts_with(PASTE_START) && sent >= PASTE_START.len() {
        wire.ignore_cancellation();
        let unsent = lines.iter().map(Vec::len).sum::<usize>() - sent;
        let _ = press(&mut wire, &PASTE_END[PASTE_END.len().saturating_sub(unsent)..]).await;
    }
    pasted.map(|()| Nothing {})
}

async fn paste(wire: &mut Handle, lines: &[Vec<u8>], sent: &mut usize) -> Result<()> {
    let (char_delay, line_delay) =
        wire.observer(|observer| (observer.profile().char_delay, observer.profile().line_delay));
    for line in lines {
        for piece in line.chunks(if char_delay.is_zero() { PASTE_PIECE } else { 1 }) {
            press(wire, piece).await?;
            *sent += piece.len();
            wire.sleep(char_delay.max(wire.byte_time() * piece.len() as u32 * 2)).await?;
        }
        wire.sleep(line_delay.max(PASTE_LINE_PAUSE)).await?;
    }
    Ok(())
}

/// A person needs no turn, and waits only for a line that is being typed this instant.
async fn press(wire: &mut Handle, keys: &[u8]) -> Result<()> {
    if wire.port.is_exclusive()
        && let Some((_, holder)) = wire.port.turn_holder()
    {
        return Err(
            Code::Busy.error(format!("A key now would corrupt what is being sent ({holder}). Stop that first."))
        );
    }
    if !wire.await_end_of_typing(MAKE_WAY).await? {
        return Err(Code::Busy.error("An agent's line is still being typed. Try again."));
    }
    wire.write(keys).await
}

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
    let text = if request.taken { "taken over" } else { "handed back" };
    session.announce(CallKind::Control, text);
    port.set_taken_over(request.taken);
    port.note(format!("{text} by a person"));
    session.finish(Ok(Nothing {}), None)
}

pub async fn stop(call: Call, request: AnyPort) -> Result<Nothing> {
    let port = call.registry.find(&call.caller, request.port.as_deref())?.port;
    let sent_before = port.status().tx_bytes;
    let holder = |port: &Port| port.turn_holder().map(|(author, _)| author);
    let agent = holder(&port).filter(|&author| author != Author::Person && port.is_console() && !port.is_exclusive());
    if port.cancel_calls() {
        port.note("stopped by a person");
    }
    if agent.is_none() || !port.holds_within(LET_GO, |port| holder(port) != agent).await {
        return Ok(Nothing {});
    }
    // An agent sends no Ctrl+C during a takeover, or into what a person typed. This person asked for one.
    let (mut wire, status) = (Session::join(&call, &port).handle, port.status());
    let (key, is_booting) = wire.observer(|observer| (observer.profile().interrupt.clone(), observer.is_booting()));
    if status.state == State::Running && status.tx_bytes == sent_before && !is_booting {
        press(&mut wire, key.as_bytes()).await?;
    }
    Ok(Nothing {})
}

#[derive(Deserialize, JsonSchema)]
pub struct Fit {
    port: String,
    #[schemars(range(min = 20, max = 500))]
    cols: usize,
    #[schemars(range(min = 5, max = 200))]
    rows: usize,
}

pub async fn fit(call: Call, request: Fit) -> Result<Nothing> {
    let mut wire = Session::console(&call, Some(&request.port))?.handle;
    let _turn = wire.take_free_line("fit to window", Duration::ZERO).await?;
    resync::make_ready(&mut wire, Duration::ZERO).await?;
    setup::fit(&mut wire, request.cols, request.rows).await.map(|()| Nothing {})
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
