//! One piece of a file as base64 or octal text, for a line or a board that can't take it raw.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::board;
use super::shell::Shell;
use crate::base::error::Result;
use crate::console::conversation::Wire;
use crate::console::conversation::command::await_stop;
use crate::console::{Observer, State};

pub const FIRST_PIECE: usize = 4096;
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

/// The commands that add a piece to `$p`, and the lines to give them.
///
/// Each line is sent behind a `#`, so one that reaches the shell by accident is a comment. Only line ends are echoed:
/// they pace us, and a full echo would double the board's work.
pub fn receiver(shell: &Shell, piece: &[u8]) -> (String, Vec<String>) {
    let each_line = |print| format!(r#"while read -r l && [ "$l" != '#.' ]; do {print} "${{l#?}}"; done"#);
    let (lines, decode): (Vec<String>, String) = if shell.has("base64") {
        let lines: Vec<String> = piece.chunks(189).map(|chunk| BASE64.encode(chunk)).collect();
        // `read` makes two system calls for each byte, which a slow board can't do at the line's rate.
        let is_quick = shell.has("head") && shell.has("tr");
        let take = if is_quick { format!("head -n {} | tr -d '#.'", lines.len() + 1) } else { each_line("echo") };
        (lines, format!("{take} | {{ base64 -d; cat >/dev/null; }}"))
    } else {
        (piece.chunks(63).map(octal_line).collect(), each_line("printf"))
    };
    let commands = format!(
        "trap : INT; trap '' QUIT TSTP; t=$(stty -g 2>/dev/null); stty -echo echonl 2>/dev/null; echo go; \
         {decode} 2>/dev/null | {{ cat >>\"$p\" || cat >/dev/null; }}; stty $t 2>/dev/null"
    );
    (commands, lines)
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
pub async fn put(wire: &mut impl Wire, command: &str, lines: &[String]) -> Result<String> {
    let is_listening = board::or_retry(board::start(wire, command, None).await)?.is_some()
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

/// The commands that print as text what `source` prints.
pub fn sender(shell: &Shell, source: &str) -> String {
    format!("{source} | {}", if shell.has("base64") { "base64" } else { "od -An -v -tx1" })
}

/// `text` is what a [`sender`] has printed.
pub fn decode(shell: &Shell, text: &str) -> Option<Vec<u8>> {
    let text: String = text.split_whitespace().collect();
    if shell.has("base64") { BASE64.decode(text).ok() } else { const_hex::decode(text).ok() }
}
