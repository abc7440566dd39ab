//! The lines that have ended during a wait, as the terminal shows them. Where the cursor was moved about, they hold
//! text that was never printed in one piece.

use super::WINDOW_BYTES;
use crate::console::display::{Display, EditorEnd, Place};

#[derive(Default)]
pub struct EditedLines {
    /// Empty unless lines had ended by the last [`EditedLines::follow`], and the device has edited any.
    pub text: String,
    start: Place,
    /// The first line is not news, whatever it has become.
    skips_first: bool,
    /// The transcript's end at the last look.
    end: u64,
    is_needed: bool,
}

impl EditedLines {
    pub fn from_here(shown: &Display, skips_first: bool) -> Self {
        Self { start: shown.place(), skips_first, end: shown.line_offset(), ..Self::default() }
    }

    pub fn from_editors_end(end: EditorEnd) -> Self {
        let start = Place { offset: end.line_offset, seen: String::new() };
        Self { start, skips_first: end.is_within_line, end: end.line_offset, ..Self::default() }
    }

    /// Leaves out all so far, and the rest of the cursor's line.
    pub fn skip_line(&mut self, shown: &Display) {
        *self = Self { is_needed: true, ..Self::from_here(shown, true) };
    }

    pub fn follow(&mut self, shown: &Display, is_edited: bool) {
        self.is_needed |= is_edited;
        let unseen = std::mem::replace(&mut self.end, shown.line_offset());
        self.text.clear();
        if !self.is_needed || unseen == self.end {
            return;
        }
        let offset = self.start.offset.max(unseen.saturating_sub(WINDOW_BYTES as u64));
        let lines = shown.lines_since(offset);
        let news = if self.skips_first || offset > self.start.offset {
            lines.split_once('\n').map_or("", |(_, rest)| rest)
        } else {
            lines.strip_prefix(&self.start.seen).unwrap_or(&lines)
        };
        self.text.push_str(news);
    }
}
