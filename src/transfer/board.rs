//! Runs a transfer's commands on the device, over a line that may damage any byte.

use std::time::Duration;

use super::failed;
use crate::base::error::{Code, Error, Result};
use crate::base::pattern::fixed;
use crate::console::conversation::Wire;
use crate::console::conversation::command::{self, Command};
use crate::console::{Observer, State};

/// A board that lost its power with the link has begun to boot by then.
pub const FIRST_WORDS: Duration = Duration::from_secs(1);
const TRIES: usize = 6;
const TIMEOUT: Duration = Duration::from_secs(6);
/// Room for the largest piece, spelled by `od` or `md`.
const BUDGET: usize = 2 << 20;

/// A timeout or a bad echo may be noise, and is worth another try. Nothing else is.
pub fn or_retry<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Error { code: Code::Timeout | Code::EchoMismatch, .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

/// The output of one try, if it came back to the prompt. `extra` is added to the usual timeout.
pub async fn run(wire: &mut impl Wire, text: &str, extra: Duration) -> Result<Option<String>> {
    run_in_chunks(wire, text, None, extra).await
}

async fn run_in_chunks(
    wire: &mut impl Wire,
    text: &str,
    chunk: Option<usize>,
    extra: Duration,
) -> Result<Option<String>> {
    let command = Command { budget: BUDGET, chunk, ..Command::ours(text, TIMEOUT + extra) };
    let report = or_retry(command::run(wire, &command).await)?;
    if wire.observer(|observer| observer.state() != State::Prompt) {
        recover(wire).await?;
    }
    Ok(report.filter(|report| report.state == State::Prompt).map(|report| report.output))
}

/// Starts a command that the transfer will talk to.
pub async fn start(wire: &mut impl Wire, text: &str, chunk: Option<usize>) -> Result<()> {
    let command = Command { leave_running: true, chunk, ..Command::ours(text, Duration::ZERO) };
    command::run(wire, &command).await.map(drop)
}

/// Gets back to the prompt from whatever is running.
pub async fn recover(wire: &mut impl Wire) -> Result<()> {
    for _ in 0..3 {
        wire.write(b"\x03").await?;
        wire.await_silence(Duration::from_millis(150), TIMEOUT).await?;
        if wire.holds_within(TIMEOUT / 3, |observer: &Observer| observer.state() == State::Prompt).await? {
            return Ok(());
        }
    }
    Err(failed("The device stopped answering, and Ctrl+C did not bring its prompt back."))
}

/// Repeats a command, which must be safe to repeat, until `read` accepts its output. If the same
/// other output comes twice it is no accident, and is returned as the inner error.
pub async fn ask<T>(
    wire: &mut impl Wire,
    text: &str,
    extra: Duration,
    read: impl Fn(&str) -> Option<T>,
) -> Result<Result<T, String>> {
    ask_in_chunks(wire, text, None, extra, read).await
}

/// As [`ask`], for a device that is known to take `chunk` keys at once.
pub async fn ask_in_chunks<T>(
    wire: &mut impl Wire,
    text: &str,
    chunk: Option<usize>,
    extra: Duration,
    read: impl Fn(&str) -> Option<T>,
) -> Result<Result<T, String>> {
    let mut previous = None;
    for _ in 0..TRIES {
        let Some(output) = run_in_chunks(wire, text, chunk, extra).await? else { continue };
        if let Some(answer) = read(&output) {
            return Ok(Ok(answer));
        }
        // dash begins an error with the number of the line, which grows with each try.
        let words = fixed!(r"sh: [0-9]+: ").replace_all(&output, "").into_owned();
        if previous.replace(words.clone()) == Some(words) {
            return Ok(Err(output));
        }
    }
    Err(failed(format!("The line is too noisy: a command got no clear answer in {TRIES} tries.")))
}

/// An answer that can't be checked, so it is asked for until it has come twice.
pub async fn ask_twice(wire: &mut impl Wire, text: &str, extra: Duration) -> Result<String> {
    Ok(ask(wire, text, extra, |_| None::<String>).await?.unwrap_or_else(|agreed| agreed))
}

/// What a line prints last, to show that it has run. One whose Enter was damaged into Ctrl+C prints nothing, too.
pub const RECEIPT: &str = "ran";

/// Runs a line that prints only the [`RECEIPT`] when it works.
pub async fn await_receipt(wire: &mut impl Wire, line: &str, extra: Duration) -> Result<()> {
    let answer = ask(wire, line, extra, |output| (output.trim() == RECEIPT).then_some(())).await?;
    answer.map_err(|output| device_said(output.trim_end().trim_end_matches(RECEIPT)))
}

pub fn device_said(output: &str) -> Error {
    failed(format!("The device said: {}", brief(output)))
}

pub fn brief(output: &str) -> &str {
    let output = output.trim();
    &output[output.ceil_char_boundary(output.len().saturating_sub(300))..]
}

/// Time for a slow board to read a file through.
pub fn time_to_read(size: usize) -> Duration {
    Duration::from_micros(size as u64 * 2)
}
