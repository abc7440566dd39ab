//! Turns rows into finished lines.
//!
//! A line that was printed straight through is reported exactly as printed, tabs and trailing
//! spaces included. Once the cursor has gone back, the line is read from the cells instead.

use std::borrow::Cow;

use super::Event;
use super::row::Row;
use super::screen::Screen;

/// A line that never ends is reported in pieces of about this many bytes.
const LONGEST_LINE: usize = 64 * 1024;

#[derive(Default)]
pub struct Lines {
    printed: String,
    is_edited: bool,
    /// A carriage return has come, so more printing would overwrite.
    is_returned: bool,
    /// The start of the top row's line, which has left the screen.
    scrolled_off: String,
    pub events: Vec<Event>,
}

impl Lines {
    #[inline]
    pub fn printed(&mut self, glyph: char) {
        // Marks and tabs take no room, so they alone could pile up without ever wrapping.
        self.is_edited |= self.is_returned || self.printed.len() > 2 * LONGEST_LINE;
        if !self.is_edited {
            self.printed.push(glyph);
        }
    }

    pub fn printed_ascii(&mut self, text: &str) {
        self.is_edited |= self.is_returned || self.printed.len() + text.len() - 1 > 2 * LONGEST_LINE;
        if !self.is_edited {
            self.printed.push_str(text);
        }
    }

    pub fn edited(&mut self) {
        self.is_edited = true;
    }

    pub fn returned(&mut self) {
        self.is_returned = !self.printed.is_empty();
    }

    pub fn is_returned(&self) -> bool {
        self.is_returned
    }

    pub fn is_edited(&self) -> bool {
        self.is_edited
    }

    pub fn begin(&mut self, on_blank_row: bool) {
        self.printed.clear();
        self.is_edited = !on_blank_row;
        self.is_returned = false;
    }

    pub fn scrolled_off(&mut self, row: &Row, carries_on: bool) {
        if !row.unreported {
            return;
        }
        row.push_text(&mut self.scrolled_off);
        if !carries_on || (self.is_edited && self.scrolled_off.len() >= LONGEST_LINE) {
            let text = std::mem::take(&mut self.scrolled_off);
            if !text.trim().is_empty() {
                self.events.push(Event::Line { text, carries_on });
            }
        }
    }
}

impl Screen {
    pub fn first_row_of_line(&self, row: usize) -> usize {
        (1..=row).rfind(|&row| !self.rows[row].wrapped).unwrap_or(0)
    }

    fn text_of_rows(&self, first: usize, end: usize) -> String {
        let mut text = if first == 0 { self.lines.scrolled_off.clone() } else { String::new() };
        self.rows.range(first..end).for_each(|row| row.push_text(&mut text));
        text
    }

    /// The cursor's line, up to the cursor.
    pub fn before_cursor(&self) -> Cow<'_, str> {
        if !self.lines.is_edited && !self.lines.is_returned {
            return Cow::Borrowed(&self.lines.printed);
        }
        let row = self.cursor.row;
        let mut text = self.text_of_rows(self.first_row_of_line(row), row);
        self.rows[row].push_text_to(self.cursor.col, &mut text);
        Cow::Owned(text)
    }

    /// The cursor's line, with what shows right of the cursor too.
    pub fn cursor_line(&self) -> Cow<'_, str> {
        if !self.lines.is_edited {
            return Cow::Borrowed(&self.lines.printed);
        }
        let row = self.cursor.row;
        let mut text = self.text_of_rows(self.first_row_of_line(row), row + 1);
        text.truncate(text.trim_end().len());
        let before = self.before_cursor();
        if before.len() > text.len() { before } else { Cow::Owned(text) }
    }

    pub fn lines_above_cursor(&self) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for row in self.rows.range(..self.first_row_of_line(self.cursor.row)) {
            if !row.wrapped || lines.is_empty() {
                lines.push(String::new());
            }
            if let Some(line) = lines.last_mut() {
                row.push_text(line);
            }
        }
        lines
    }

    /// Reports the cursor's line, after any above it that were left without a line feed.
    pub(super) fn finish_line(&mut self) {
        if self.covered.is_some() {
            return;
        }
        let (first, last) = (self.first_row_of_line(self.cursor.row), self.cursor.row);
        self.report_rows(first);
        let is_news = self.rows.range(first..=last).any(|row| row.unreported) || self.rows[last].is_blank();
        if is_news {
            let mut text = self.cursor_line().into_owned();
            if self.lines.is_edited {
                text.truncate(text.trim_end().len());
            }
            self.lines.events.push(Event::Line { text, carries_on: false });
        }
        self.mark_reported(first, last + 1);
    }

    /// Reports the unreported lines above row `end`.
    pub(super) fn report_rows(&mut self, end: usize) {
        while let Some(row) = self.rows.range(..end).position(|row| row.unreported) {
            let first = self.first_row_of_line(row);
            let after = (row + 1..end).find(|&row| !self.rows[row].wrapped).unwrap_or(end);
            let text = self.text_of_rows(first, after).trim_end().to_owned();
            if !text.is_empty() && self.covered.is_none() {
                self.lines.events.push(Event::Line { text, carries_on: false });
            }
            self.mark_reported(first, after);
        }
    }

    pub(super) fn cut_endless_line(&mut self) -> bool {
        if self.lines.is_edited || self.lines.printed.len() < LONGEST_LINE || self.covered.is_some() {
            return false;
        }
        let text = std::mem::take(&mut self.lines.printed);
        self.lines.events.push(Event::Line { text, carries_on: true });
        self.mark_reported(self.first_row_of_line(self.cursor.row), self.cursor.row + 1);
        true
    }

    fn mark_reported(&mut self, first: usize, end: usize) {
        self.rows.range_mut(first..end).for_each(|row| row.unreported = false);
        if first == 0 {
            self.lines.scrolled_off.clear();
        }
    }
}
