//! Draws the present state on a freshly reset terminal, for a viewer that comes late.

use std::collections::VecDeque;
use std::fmt::Write;
use std::time::Instant;

use super::row::Row;
use super::screen::{Cursor, Screen};

/// Spells the time of the cursor's line.
pub type Stamp<'a> = &'a dyn Fn(Instant) -> String;

fn draw_time(time: Option<Instant>, stamp: Option<Stamp>, out: &mut String) {
    out.extend(time.zip(stamp).map(|(time, stamp)| stamp(time)));
}

impl Screen {
    /// With a `stamp`, each line comes with its time.
    pub fn repaint(&self, stamp: Option<Stamp>) -> String {
        let mut out = String::new();
        let mut past = self.scrollback.rows();
        while let Some((row, drawing)) = past.next() {
            out.push_str(&drawing);
            draw_time(row.ended, stamp, &mut out);
            // The screen's top row must start a row of its own, whatever the width was then.
            if !row.carries_on || past.len() == 0 {
                out.push_str("\r\n");
            }
        }
        if let Some((rows, cursor)) = &self.covered {
            self.draw_rows(rows, stamp, &mut out);
            self.draw_cursor_at(*cursor, &mut out);
            out.push_str("\x1b[?1049h\x1b[0m\x1b[2J\x1b[H");
        }
        self.draw_rows(&self.rows, stamp, &mut out);
        let _ = write!(out, "\x1b[{};{}r\x1b[?25l", self.region.0 + 1, self.region.1 + 1);
        self.draw_cursor(&mut out);
        for mode in &self.viewer_modes {
            let _ = write!(out, "\x1b[?{mode}h");
        }
        out.push_str(if self.autowrap { "" } else { "\x1b[?7l" });
        out.push_str(if self.inserting { "\x1b[4h" } else { "" });
        out
    }

    fn draw_rows(&self, rows: &VecDeque<Row>, stamp: Option<Stamp>, out: &mut String) {
        for (index, row) in rows.iter().enumerate() {
            let wraps_by_itself = index > 0 && row.wrapped && rows[index - 1].is_full(self.cols) && !row.is_blank();
            if index > 0 && !wraps_by_itself {
                out.push_str("\r\n");
            }
            row.draw(out);
            draw_time(row.ended, stamp, out);
        }
    }

    pub(super) fn draw_cursor(&self, out: &mut String) {
        let Cursor { col, row, style } = self.cursor;
        if col == self.cols && self.rows[row].is_full(self.cols) {
            // Only printing in the last column leaves a cursor waiting to wrap.
            let _ = write!(out, "\x1b[{};1H\x1b[0m", row + 1);
            self.rows[row].draw(out);
            style.write(out);
        } else {
            self.draw_cursor_at(self.cursor, out);
        }
    }

    fn draw_cursor_at(&self, cursor: Cursor, out: &mut String) {
        let _ = write!(out, "\x1b[{};{}H", cursor.row + 1, (cursor.col + 1).min(self.cols));
        cursor.style.write(out);
    }
}
