//! Gets to a line on which a command may be typed, and whose next answer will be that command's.
//!
//! Where the answers owed are unknown, Enter is the last resort: it would run what is on the line,
//! say yes to a question, or repeat U-Boot's last command. So a space and Ctrl+B go first, whose echo
//! shows what is reading the keys. Where even those might do harm, the caller gets `busy` and decides.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use super::Wire;
use super::erase::erase_within;
use super::interrupt::{RESUME_OUTPUT, interrupt};
use super::typing::begin;
use crate::base::error::{Code, Error, Result};
use crate::console::observer::{Lost, OwnKey};
use crate::console::timing::{ECHO_STALL, KEY_EFFECT, LONG, RECOVERY, SHORT};
use crate::console::{Observer, State};
use crate::journal::event::{Event, KeyReader, Line, LineRole, Purpose, Side};

const TRIES: usize = 3;
const TEST_KEYS: &[u8] = b" \x02";

/// Waits until nobody has the line and nothing is known to be running; `busy` after `patience`.
/// It sends nothing.
pub async fn await_free_line(wire: &mut impl Wire, patience: Duration) -> Result<()> {
    let (author, mut reason) = (wire.author(), String::new());
    let probe = |observer: &Observer| match observer.obstacle(author) {
        None => Break(()),
        Some(obstacle) => {
            reason = obstacle.reason;
            Continue(obstacle.until)
        }
    };
    if wire.until(wire.now() + patience, probe).await?.is_none() {
        return Err(busy(wire, &format!("{reason} Nothing was sent.")));
    }
    Ok(())
}

fn busy(wire: &impl Wire, message: &str) -> Error {
    Code::Busy.error(message).with(serde_json::json!({ "screen": wire.observer(Observer::last_rows) }))
}

/// As [`await_free_line`], and finds out what is owed if that is unknown.
pub async fn make_ready(wire: &mut impl Wire, patience: Duration) -> Result<()> {
    let deadline = wire.now() + patience;
    for tries in 0..=TRIES {
        wire.await_verdict().await?;
        // Our own keys must be given the time to take effect.
        let least = if tries > 0 { KEY_EFFECT + SHORT * 2 } else { Duration::ZERO };
        await_free_line(wire, wire.time_until(deadline).max(least)).await?;
        match wire.observer(Observer::lost) {
            None => return Ok(()),
            // Silence may be an output that Ctrl+S has stopped, but twice it is no such thing.
            Some(_) if tries == TRIES || tries > 1 && wire.observer(|observer| observer.pressed.may_hold_test_keys) => {
                break;
            }
            Some(lost) => resynchronise(wire, lost, tries).await?,
        }
    }
    // It may be waiting all the same, with its echo off. With nothing known to run, the next call may try.
    if wire.observer(|observer| observer.running_command().is_none()) {
        wire.record(Event::Synchronised);
    }
    if wire.observer(Observer::is_down) {
        return Err(Code::Busy.error(
            "The device has crashed, and has shown no prompt or boot since, so no command was sent. Reset it, or \
             cycle its power, with serial_control or by hand.",
        ));
    }
    Err(busy(
        wire,
        "The device was out of sight, and shows no prompt now. It may be off, or in a program that doesn't echo: \
         see `screen`, or send \\x03 with serial_raw. The command was not sent.",
    ))
}

async fn resynchronise(wire: &mut impl Wire, lost: Lost, tries: usize) -> Result<()> {
    if lost == Lost::Paused {
        wire.send(RESUME_OUTPUT, Purpose::Edit).await?;
        return wire.await_silence(SHORT, RECOVERY).await;
    }
    if lost == Lost::OpenBlock {
        return interrupt(wire, is_waiting).await.map(drop);
    }
    // Lines that were typed ahead, and have not shown by now, were read by a program.
    if lost == Lost::TypedAhead
        || !wire.observer(|observer| observer.takes_test_keys() && observer.allows(OwnKey::Test))
    {
        wire.record(Event::Synchronised);
        return Ok(());
    }
    match test_keys(wire).await? {
        KeyReader::Silent => {
            if wire.observer(Observer::is_shell) {
                wire.send(RESUME_OUTPUT, Purpose::Edit).await?;
            }
            give_up_line(wire, false);
        }
        reader => bring_out_prompt(wire, reader, tries).await?,
    }
    Ok(())
}

fn give_up_line(wire: &impl Wire, is_synchronised: bool) {
    wire.record(Event::Dropped { may_have_run: false });
    if is_synchronised {
        wire.record(Event::Synchronised);
    }
}

/// Begins a line, finds out what reads it, and leaves it empty.
pub(super) async fn test_keys(wire: &mut impl Wire) -> Result<KeyReader> {
    begin(wire, Line { role: LineRole::Wake, ..Line::default() })?;
    wire.send(TEST_KEYS, Purpose::Edit).await?;
    if wire.holds_within(ECHO_STALL, |observer| observer.key_reader() != KeyReader::Silent).await? {
        // The echo of the space comes first, and is all that a getty gives.
        let patience = SHORT + wire.byte_time() * 20;
        wire.holds_within(patience, |observer| observer.key_reader() != KeyReader::Plain).await?;
    }
    let reader = wire.observer(Observer::key_reader);
    wire.record(Event::Sensed(reader));
    if reader == KeyReader::Silent {
        let key = wire.observer(|observer| observer.profile().erase.clone());
        wire.send(key.as_bytes(), Purpose::Edit).await?;
    } else {
        erase_within(wire, TEST_KEYS.len(), SHORT).await?;
        wire.record(Event::Cleared);
    }
    Ok(reader)
}

/// Makes what [`test_keys`] found show its prompt, in a way that runs nothing.
pub(super) async fn bring_out_prompt(wire: &mut impl Wire, reader: KeyReader, tries: usize) -> Result<()> {
    let (is_shell, ending) = wire.observer(|observer| (observer.is_shell(), observer.profile().line_ending.clone()));
    let is_bootloader = wire.observer(Observer::far_side) == Side::Bootloader;
    if reader == KeyReader::Driver && !wire.observer(|observer| observer.allows(OwnKey::Enter)) {
        give_up_line(wire, true);
        return Ok(());
    }
    let blank = match reader {
        // Ctrl+C also drops the earlier lines of an unfinished command. It would end a router's mode, though.
        KeyReader::Editor if is_shell && tries == 0 => None,
        // A bootloader without an editor prompts at Ctrl+C, and a getty loses nothing by it.
        KeyReader::Plain if tries == 0 => None,
        // A login would take a space for a name.
        KeyReader::Plain | KeyReader::Driver if !is_bootloader => Some(""),
        // U-Boot repeats its last command at an empty line, but not at a blank one.
        _ => Some(" "),
    };
    let Some(blank) = blank else {
        give_up_line(wire, false);
        let key = wire.observer(|observer| observer.profile().interrupt.clone());
        let sent_at = wire.now();
        wire.write(key.as_bytes()).await?;
        // What ignores it is soon tried in another way.
        if wire.holds_within(ECHO_STALL, |observer| observer.screen.last_received > sent_at).await? {
            wire.holds_within(RECOVERY, |observer| {
                is_waiting(observer) && observer.state() != State::Prompt || observer.prompted_at > sent_at
            })
            .await?;
        }
        return Ok(());
    };
    wire.send(format!("{blank}{ending}").as_bytes(), Purpose::Enter).await?;
    if wire.holds_within(LONG + SHORT * 5, is_waiting).await? {
        // Two prompts come if a command has ended just now.
        wire.await_silence(SHORT / 2, ECHO_STALL).await?;
    } else if reader == KeyReader::Driver {
        wire.record(Event::Synchronised);
    }
    Ok(())
}

fn is_waiting(observer: &Observer) -> bool {
    !matches!(observer.state(), State::Running | State::Unknown)
}

/// Presses Enter if the console asks to be woken so. It would take the first key of a line for that.
pub async fn activate(wire: &mut impl Wire) -> Result<bool> {
    if !wire.observer(|observer| observer.allows(OwnKey::Activation)) {
        return Ok(false);
    }
    begin(wire, Line { role: LineRole::Wake, ..Line::default() })?;
    let ending = wire.observer(|observer| observer.profile().line_ending.clone());
    wire.send(ending.as_bytes(), Purpose::Enter).await?;
    wire.holds_within(LONG + SHORT * 5, is_waiting).await.map(|_| true)
}
