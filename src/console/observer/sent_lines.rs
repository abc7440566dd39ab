//! The last lines that were sent, so that a wait can tell their echo from the device's own words.

use std::collections::VecDeque;

const LINES_KEPT: usize = 16;
const LONGEST_LINE: usize = 4096;

pub struct SentLine {
    /// Where the cursor's line began in the transcript when the last key was sent.
    pub place: u64,
    /// That line, before the first key.
    pub shown_before: String,
    pub text: String,
}

#[derive(Default)]
pub(super) struct SentLines {
    lines: VecDeque<SentLine>,
    /// The last one has not been entered yet.
    is_open: bool,
}

impl SentLines {
    pub fn add(&mut self, keys: &str, place: u64, cursor_line: &str) {
        for key in keys.chars() {
            if !self.is_open && !key.is_control() {
                if self.lines.len() == LINES_KEPT {
                    self.lines.pop_front();
                }
                let shown_before = cursor_line[..cursor_line.floor_char_boundary(LONGEST_LINE)].to_owned();
                self.lines.push_back(SentLine { place, shown_before, text: String::new() });
                self.is_open = true;
            }
            let Some(line) = self.lines.back_mut().filter(|_| self.is_open) else { continue };
            line.place = place;
            match key {
                '\x08' | '\x7f' => _ = line.text.pop(),
                '\t' => {}
                _ if key.is_control() => self.is_open = false,
                _ if line.text.len() < LONGEST_LINE => line.text.push(key),
                _ => {}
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
