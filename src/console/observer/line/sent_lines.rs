//! The last lines that were sent, so that a wait can tell their echo from the device's own words.

use std::collections::VecDeque;
use std::time::Instant;

use super::keys::{Key, KeyParser, KeyText};

const LINES_KEPT: usize = 16;
const LONGEST_LINE: usize = 4096;

pub struct SentLine {
    /// Counts from 1.
    pub number: u64,
    /// When its last key was sent.
    pub at: Instant,
    /// If it went to a shell's editor that will say when it has the line, how much had been drawn by then.
    pub editor_began_at: Option<u64>,
    /// Where the cursor's line began in the transcript when the last key was sent.
    pub place: u64,
    /// That line, before the first key.
    pub shown_before: String,
    pub keys: KeyText,
}

#[derive(Default)]
pub struct SentLines {
    lines: VecDeque<SentLine>,
    /// The last one has not been entered yet.
    is_open: bool,
    parser: KeyParser,
}

impl SentLines {
    pub fn add(&mut self, keys: &str, place: u64, cursor_line: &str, mut editor_began_at: Option<u64>, at: Instant) {
        for key in keys.bytes().filter(|&byte| byte != b'\t') {
            // A device without bracketed paste echoes a paste's lines one by one.
            let key = match self.parser.parse(key) {
                Key::Text(b'\r' | b'\n') => Key::Enter,
                key => key,
            };
            // What follows is typed ahead.
            if key == Key::Enter {
                editor_began_at = None;
            }
            if !self.is_open && matches!(key, Key::Text(_)) {
                if self.lines.len() == LINES_KEPT {
                    self.lines.pop_front();
                }
                let shown_before = cursor_line[..cursor_line.floor_char_boundary(LONGEST_LINE)].to_owned();
                let number = self.lines.back().map_or(1, |last| last.number + 1);
                let keys = KeyText::default();
                self.lines.push_back(SentLine { number, at, editor_began_at, place, shown_before, keys });
                self.is_open = true;
            }
            let Some(line) = self.lines.back_mut().filter(|_| self.is_open) else { continue };
            (line.place, line.at) = (place, at);
            match key {
                Key::Text(_) | Key::EraseCharacter | Key::Neutral => line.keys.apply(key),
                // What was echoed stays in the stream, whatever this key does to it.
                _ => self.is_open = false,
            }
        }
    }

    /// The next key begins a line, whether or not the last was entered.
    pub fn end_line(&mut self) {
        self.is_open = false;
    }

    pub fn since(&self, place: u64) -> impl Iterator<Item = &SentLine> {
        self.lines.iter().filter(move |line| line.place >= place)
    }
}
