//! The `shell` protocol: a file as checked pieces of base64 or octal text, for a board with no XMODEM.
//!
//! A put appends to the file `$_up`, and a get reads `$_uf`.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::Progress;
use super::board::{self, ask_twice, brief, silently};
use super::digest::Digest;
use super::pieces::{Pieces, SMALLEST};
use super::shell::Tools;
use crate::base::error::Result;
use crate::console::conversation::Wire;
use crate::console::conversation::command::await_stop;
use crate::console::{Observer, State};

/// Lines that may be on their way unechoed: three quarters of what a terminal driver holds.
const WINDOW: usize = 12;
const LONGEST_LINE: u32 = 256;
const STALL: Duration = Duration::from_secs(2);

/// Without the dots and spaces that `read` would trim or take for the end.
fn octal_line(bytes: &[u8]) -> String {
    let spell = |&byte: &u8| match byte {
        b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'/' | b'_' => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    bytes.iter().map(spell).collect()
}

/// Each line begins with `#`, so one that reaches the shell by accident is a comment. A piece is
/// appended only if the file is as long as expected, so sending one twice does no harm. Only line
/// ends are echoed: they pace us, and a full echo would double the board's work.
pub async fn put_text(wire: &mut impl Wire, tools: &Tools, data: &[u8], progress: Progress<'_>) -> Result<()> {
    let (digest, is_base64) = (tools.digest(), tools.has("base64"));
    let (spell, append) = if is_base64 { ("echo", "base64 -d") } else { ("printf", "cat") };
    let store = if is_base64 && tools.has("head") && tools.has("tr") {
        // `read` makes two system calls for each byte, which a slow board can't do at the line's rate.
        "head -n $3 | tr -d '#.'".to_owned()
    } else {
        let last = if is_base64 { "; echo" } else { "" };
        format!("{{ while read -r _ul && [ \"$_ul\" != '#.' ]; do {spell} \"${{_ul#?}}\"; done{last}; }}")
    };
    let define = format!(
        "_ut=$(stty -g 2>/dev/null); _uq() {{ (umask 077; trap : INT; trap '' QUIT TSTP; stty -echo echonl 2>/dev/null; echo go; \
         {store} >\"$_up.t\"; stty $_ut 2>/dev/null); set -- $1 $2 $(wc -c <\"$_up\") $({} <\"$_up.t\"); \
         [ $1 = $3 ] && [ $2 = $4 ] && {append} <\"$_up.t\" >>\"$_up\"; wc -c <\"$_up\"; }}",
        digest.program()
    );
    silently(wire, &define).await?;
    let (mut offset, mut pieces, mut unsure) = (0, Pieces::new(), None);
    while offset < data.len() {
        let piece = &data[offset..data.len().min(offset + pieces.size())];
        let (lines, stored): (Vec<String>, Vec<u8>) = if is_base64 {
            let lines: Vec<String> = piece.chunks(189).map(|chunk| BASE64.encode(chunk)).collect();
            let stored = (lines.join("\n") + "\n\n").into_bytes();
            (lines, stored)
        } else {
            (piece.chunks(63).map(octal_line).collect(), piece.to_vec())
        };
        let command = format!("_uq {offset} {} {}", digest.of(&stored), lines.len() + 1);
        let said = send_piece(wire, &command, &lines).await?;
        let length = said.lines().next_back().and_then(|line| line.trim().parse().ok());
        // A piece whose receipt was damaged may have arrived all the same.
        if let Some(length) = length.filter(|&length| length == offset + piece.len() || Some(length) == unsure) {
            (offset, unsure) = (length, None);
            pieces.arrived();
            progress(offset, Some(data.len()));
        } else {
            unsure = unsure.or(Some(offset + piece.len())).filter(|_| length != Some(offset));
            pieces.spoiled(
                offset,
                said.lines().rfind(|line| !line.contains('#') && line.contains(' ')).map_or("nothing", brief),
            )?;
            // Lines that were on their way may still be reaching the shell.
            wire.await_silence(STALL / 10, STALL * 2).await?;
        }
    }
    Ok(())
}

/// Counts the line ends that come back.
struct Echo {
    cursor: u64,
    lines: usize,
}

impl Echo {
    /// False if the command ends first, or no line end comes for `patience`.
    async fn reaches(&mut self, wire: &mut impl Wire, lines: usize, patience: Duration) -> Result<bool> {
        let (mut deadline, latest) = (wire.now() + patience, wire.now() + patience * 10);
        loop {
            let bytes = wire.journal(|journal| journal.received().read(self.cursor, usize::MAX));
            let count = bytes.iter().filter(|&&byte| byte == b'\n').count();
            (self.cursor, self.lines) = (self.cursor + bytes.len() as u64, self.lines + count);
            if count > 0 {
                deadline = latest.min(wire.now() + patience);
            }
            let (settles, has_stopped) = wire.observer(|observer| (observer.next_verdict(), observer.has_stopped()));
            if has_stopped || self.lines >= lines || wire.now() >= deadline {
                return Ok(!has_stopped && self.lines >= lines);
            }
            wire.wait(settles.map_or(deadline, |settles| settles.min(deadline))).await?;
        }
    }
}

/// Returns what the board printed, or nothing if the exchange broke down.
async fn send_piece(wire: &mut impl Wire, command: &str, lines: &[String]) -> Result<String> {
    let is_listening = board::or_retry(board::start(wire, command).await)?.is_some()
        && await_stop(wire, wire.now() + STALL * 2, Observer::has_output).await?;
    if is_listening {
        let mut echo = Echo { cursor: wire.journal(|journal| journal.received().end()), lines: 0 };
        let window = if wire.observer(|observer| observer.echoes() == Some(true)) { WINDOW } else { lines.len() };
        let patience = STALL + wire.byte_time() * LONGEST_LINE * window as u32;
        for (sent, line) in lines.iter().enumerate() {
            if !echo.reaches(wire, sent.saturating_sub(window), patience).await? {
                break;
            }
            wire.write(format!("#{line}\r").as_bytes()).await?;
        }
        // The second is for when the first, or a line ending before it, was lost.
        for ending in ["#.\r", "\r#.\r"] {
            if !wire.observer(|observer| observer.has_stopped()) {
                wire.write(ending.as_bytes()).await?;
                echo.reaches(wire, usize::MAX, patience).await?;
            }
        }
    }
    let report = wire.take_report();
    if report.state != State::Prompt {
        board::recover(wire).await?;
    }
    Ok(report.output)
}

pub async fn get_text(wire: &mut impl Wire, tools: &Tools, size: usize, progress: Progress<'_>) -> Result<Vec<u8>> {
    let (digest, is_base64) = (tools.digest(), tools.has("base64"));
    let cut = format!("dd if=\"$_uf\" bs={SMALLEST} skip=$1 count=$2 2>/dev/null");
    let spell = if is_base64 { "base64" } else { "od -An -v -tx1" };
    silently(wire, &format!("_uq() {{ {cut} | {spell}; {cut} | {}; }}", digest.program())).await?;
    let decode = |output: &str| {
        let (text, sum) = output.trim_end().rsplit_once('\n')?;
        let text: String = text.split_whitespace().collect();
        let piece = if is_base64 { BASE64.decode(text).ok()? } else { const_hex::decode(text).ok()? };
        (sum.split_whitespace().next()? == digest.of(&piece)).then_some(piece)
    };
    let (mut data, mut pieces) = (Vec::with_capacity(size), Pieces::new());
    while data.len() < size {
        let length = pieces.size().min(size - data.len());
        let command = format!("_uq {} {}", data.len() / SMALLEST, pieces.size() / SMALLEST);
        let time = wire.byte_time() * length as u32 * 5;
        let said = match digest {
            Digest::Length => ask_twice(wire, &command, time).await?,
            _ => board::run(wire, &command, time).await?.unwrap_or_default(),
        };
        match decode(&said).filter(|piece| piece.len() == length) {
            Some(piece) => {
                data.extend(piece);
                pieces.arrived();
                progress(data.len(), Some(size));
            }
            None => pieces.spoiled(data.len(), said.lines().next_back().map_or("nothing", brief))?,
        }
    }
    Ok(data)
}
