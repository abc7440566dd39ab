//! Takes U-Boot to a faster rate and back.
//!
//! U-Boot waits for ever for an Enter at its new rate, and never returns by itself. So it is told by `setenv baudrate`,
//! which refuses a rate that is not in the board's own table, and it is looked for at both rates if anything goes wrong.

use std::time::Duration;

use super::board::FIRST_WORDS;
use super::stream::{CAN, Stream};
use super::{Rates, Request, board, failed};
use crate::base::error::{Code, Result};
use crate::console::conversation::Wire;
use crate::console::{Observer, State};

/// It waits 50 ms before it changes its rate, and as long again after.
const SWITCHING: Duration = Duration::from_millis(150);
/// All that it takes to go there and back.
const OVERHEAD: Duration = Duration::from_secs(1);
const ANSWER: Duration = Duration::from_millis(500);
/// One try may fall into a block, and the next only end the load.
const TRIES: usize = 4;
/// A load that times out or is cancelled discards its input until none has come for 2 s, and then rests for 250 ms.
const SILENCE: Duration = Duration::from_millis(2600);
const SLACK_BYTES: usize = 4096;

/// Does `work`, for which `bytes` cross the line, at the request's rate if that works. Also returns the warnings.
pub async fn at_data_rate<W: Wire, T>(
    wire: &mut W,
    request: &Request<'_>,
    bytes: usize,
    work: impl AsyncFnOnce(&mut W) -> Result<T>,
) -> Result<(T, Vec<String>)> {
    let Some(rates) = request.rates.filter(|_| wire.byte_time() * bytes as u32 > OVERHEAD) else {
        return Ok((work(wire).await?, Vec::new()));
    };
    request.traces.lock().uboot_rates = Some(rates);
    let worked = async {
        if switch(wire, rates.data).await? {
            return Ok((work(wire).await?, Vec::new()));
        }
        if wire.observer(Observer::state) != State::Prompt {
            find(wire, rates).await?;
        }
        Ok((work(wire).await?, vec![rates.not_used("U-Boot refused that rate, or did not answer at it")]))
    }
    .await;
    wire.ignore_cancellation();
    let is_at_prompt = wire.observer(|observer| observer.state() == State::Prompt);
    let is_back = is_at_prompt && return_from_prompt(wire, rates).await.unwrap_or(false);
    let found = if is_back { Ok(()) } else { find(wire, rates).await };
    if !found.as_ref().is_err_and(|error| error.code == Code::Unplugged) {
        request.traces.lock().uboot_rates = None;
    }
    found.and(worked)
}

/// Whether U-Boot prompts at the console's rate afterwards.
async fn return_from_prompt(wire: &mut impl Wire, rates: Rates) -> Result<bool> {
    // At that rate already, it only sets the variable.
    let is_back = switch(wire, rates.console).await? || wire.observer(Observer::state) == State::Prompt;
    Ok(is_back && wire.set_baudrate(rates.console).await? == rates.console)
}

/// Whether U-Boot has changed to `rate`, and prompts at it.
async fn switch(wire: &mut impl Wire, rate: u32) -> Result<bool> {
    let mut stream = Stream::open(wire, Some(&format!("setenv baudrate {rate}"))).await?;
    stream.rewind();
    if stream.take_through(b"press ENTER", ANSWER * 4, SLACK_BYTES, &mut |_| ()).await?.is_none() {
        return Ok(false);
    }
    stream.deafen();
    stream.wire.sleep(SWITCHING).await?;
    stream.wire.set_baudrate(rate).await?;
    stream.skip_unread();
    // At a prompt, the space keeps the Enter from repeating a command.
    stream.wire.write(b" \r").await?;
    stream.resume_text(Some(b""));
    wire.holds_within(ANSWER * 2, |observer| observer.state() == State::Prompt).await
}

/// Whether U-Boot answers Ctrl+C at `rate`, once it has been got out of whatever a transfer leaves it in.
async fn answers_at(wire: &mut impl Wire, rate: u32) -> Result<bool> {
    wire.set_baudrate(rate).await?;
    let mut stream = Stream::open(wire, None).await?;
    stream.deafen();
    let mut has_answered = false;
    for _ in 0..TRIES {
        stream.wire.write(&[&[CAN; 4][..], b"\x03 \r"].concat()).await?;
        let deadline = stream.wire.now() + SILENCE;
        while !has_answered && stream.wire.now() < deadline {
            stream.wire.wait(deadline).await?;
            has_answered = memchr::memmem::find(&stream.unread(SLACK_BYTES), b"<INTERRUPT>").is_some();
        }
        if has_answered || stream.has_rebooted() {
            break;
        }
        stream.skip_unread();
    }
    stream.resume_text(None);
    Ok(has_answered)
}

/// Brings a U-Boot that is at either rate, in a load or waiting for Enter, to its prompt at the console's.
pub async fn find(wire: &mut impl Wire, rates: Rates) -> Result<()> {
    let found = async {
        for rate in [rates.data, rates.console, rates.data, rates.console] {
            if answers_at(wire, rate).await? {
                board::recover(wire).await?;
                if return_from_prompt(wire, rates).await? {
                    return Ok(());
                }
            }
        }
        let Rates { console, data } = rates;
        Err(failed(format!(
            "U-Boot answers neither at {console} nor at {data} baud. A reset brings it back to {console}."
        )))
    }
    .await;
    wire.set_baudrate(rates.console).await?;
    found
}

/// The board may have been reset or used since, so it is looked for only if it doesn't echo a space.
pub async fn find_after_killed_hub(wire: &mut impl Wire, rates: Rates) -> Result<()> {
    if wire.holds_within(FIRST_WORDS, |observer| observer.is_booting() || observer.state() == State::Login).await? {
        return Ok(());
    }
    let mut stream = Stream::open(wire, None).await?;
    stream.deafen();
    stream.wire.write(b" \x7f").await?;
    let is_echoed = stream.take_through(b" \x08", ANSWER, SLACK_BYTES, &mut |_| ()).await?.is_some();
    stream.resume_text(Some(b""));
    if is_echoed { Ok(()) } else { find(wire, rates).await }
}
