//! Whether keys would run something on a profile's list of risky commands.
//!
//! A line may be typed over several calls, so what was sent since the last line ending counts too.

use super::Observer;
use super::families::Families;
use super::observer::keys::{Key, KeyParser, KeyText};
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

fn ends_line(key: u8) -> bool {
    matches!(key, b'\r' | b'\n')
}

/// The lines that `keys` enter.
fn entered_lines(keys: &[u8]) -> Vec<KeyText> {
    let (mut lines, mut line, mut parser) = (Vec::new(), KeyText::default(), KeyParser::default());
    for &byte in keys {
        match parser.parse(byte) {
            Key::Enter | Key::Text(b'\r' | b'\n') => lines.push(std::mem::take(&mut line)),
            key @ (Key::Text(b' '..) | Key::Interrupt | Key::EraseLine | Key::EraseCharacter) => line.apply(key),
            // Firmware may not know the other keys as an editor does.
            _ => line.is_edited |= byte != b'\n',
        }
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
    let text = lines.iter().map(KeyText::text).collect::<Vec<_>>().join("\n");
    let is_edited = lines.iter().any(|line| line.is_edited);
    match reader {
        Reader::Present(observer) => {
            let repeats = observer.profile().empty_line_repeats && lines.iter().any(|line| line.bytes.is_empty());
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
        let lines = entered_lines(b"ls\x15savx\x7feenv\r\nsav\t\r\rhalf");
        let lines: Vec<_> = lines.iter().map(|line| (line.text(), line.is_edited)).collect();
        assert_eq!(lines, [("saveenv".into(), false), ("sav".into(), true), ("".into(), false)]);
    }
}
