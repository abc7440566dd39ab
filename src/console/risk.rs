//! Whether keys would run something on a profile's list of risky commands.
//!
//! A line may be typed over several calls, so what was sent since the last line ending counts too.

use super::Observer;
use super::families::Families;
use crate::journal::event::{Author, Options};
use crate::journal::{Body, Journal};

/// No risky command is longer.
const LONGEST_LINE: usize = 4096;

/// What reads the keys.
#[derive(Clone, Copy)]
pub enum Reader<'a> {
    /// The program that waits at this console now.
    Present(&'a Observer),
    /// Whatever will be there after a wait, so the lists of all families apply.
    Later(&'a Observer),
    /// A port that is no console, and mostly carries no text.
    Bytes,
}

/// A line as the keys leave it.
#[derive(Debug, Default, PartialEq)]
struct Line {
    text: Vec<u8>,
    /// An arrow, a Tab or the like has put text there that only the device knows.
    is_edited: bool,
}

fn ends_line(key: u8) -> bool {
    matches!(key, b'\r' | b'\n')
}

/// The lines that `keys` enter.
fn entered_lines(keys: &[u8]) -> Vec<Line> {
    let (mut lines, mut line, mut previous) = (Vec::new(), Line::default(), 0);
    for &key in keys {
        match key {
            b'\n' if previous == b'\r' => {}
            b'\r' | b'\n' => lines.push(std::mem::take(&mut line)),
            // Ctrl+C and Ctrl+U.
            0x03 | 0x15 => line = Line::default(),
            0x08 | 0x7F => _ = line.text.pop(),
            ..b' ' => line.is_edited = true,
            _ => line.text.push(key),
        }
        previous = key;
    }
    lines
}

/// What anyone has sent since the last line ending.
fn unfinished_keys(journal: &Journal) -> Vec<u8> {
    let mut keys = Vec::new();
    for entry in journal.since(0).rev() {
        if !matches!(entry.body, Body::Sent { sender, .. } if sender.by != Author::Terminal) {
            continue;
        }
        let sent = journal.bytes_of(entry, usize::MAX).unwrap_or_default();
        let start = sent.iter().rposition(|&key| ends_line(key)).map(|end| end + 1);
        keys.splice(..0, sent[start.unwrap_or(0)..].iter().copied());
        if start.is_some() || keys.len() > LONGEST_LINE {
            break;
        }
    }
    keys
}

pub fn are_keys_risky(reader: Reader, journal: &Journal, keys: &[u8]) -> bool {
    let earlier = if matches!(reader, Reader::Later(_)) { Vec::new() } else { unfinished_keys(journal) };
    let lines = entered_lines(&[&earlier, keys].concat());
    let text = lines.iter().map(|line| String::from_utf8_lossy(&line.text)).collect::<Vec<_>>().join("\n");
    let is_edited = lines.iter().any(|line| line.is_edited);
    match reader {
        Reader::Present(observer) => {
            let repeats = observer.profile().empty_line_repeats && lines.iter().any(|line| line.text.is_empty());
            is_edited && !observer.is_fullscreen() || repeats || observer.is_risky(&text)
        }
        Reader::Later(observer) => is_edited || observer.families().is_risky_anywhere(&text),
        Reader::Bytes => Families::of(&Options::default()).is_ok_and(|families| families.is_risky_anywhere(&text)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_entered_lines_count_and_as_their_keys_left_them() {
        let line = |text: &str, is_edited| Line { text: text.into(), is_edited };
        assert_eq!(entered_lines(b"ls\x15savx\x7feenv\r\nhalf"), [line("saveenv", false)]);
        assert_eq!(entered_lines(b"sav\t\r\r"), [line("sav", true), line("", false)]);
    }
}
