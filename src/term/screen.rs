//! The grid and its cursor. Where terminals differ, this does what xterm.js does.

use std::collections::{BTreeSet, VecDeque};
use std::time::Instant;

use super::lines::Lines;
use super::row::Row;
use super::scrollback::Scrollback;
use super::style::Style;

#[derive(Debug, Clone, Copy, Default)]
pub struct Cursor {
    /// Equals the width after the last column was printed in, until the next character wraps.
    pub col: usize,
    pub row: usize,
    pub style: Style,
}

pub struct Screen {
    pub cols: usize,
    pub rows: VecDeque<Row>,
    /// The normal screen, while the alternate one shows.
    pub covered: Option<(VecDeque<Row>, Cursor)>,
    pub scrollback: Scrollback,
    /// How many rows have ever gone there.
    pub rows_scrolled: usize,
    /// When the text that is being drawn arrived.
    pub now: Option<Instant>,
    /// When the cursor's line got its last text. Some firmware ends each line only when it prints the next.
    pub printed_at: Option<Instant>,
    /// The time of the last line that has ended.
    pub line_time: Option<Instant>,
    pub cursor: Cursor,
    pub saved: Cursor,
    /// The last column that a carriage return has left.
    pub returned_from: usize,
    /// The scrolling region's first and last row.
    pub region: (usize, usize),
    pub autowrap: bool,
    pub inserting: bool,
    /// Private modes that only a viewer's keyboard and cursor care about.
    pub viewer_modes: BTreeSet<u16>,
    pub lines: Lines,
}

impl Screen {
    pub fn new(cols: usize, rows: usize) -> Self {
        Self {
            cols,
            rows: vec![Row::default(); rows].into(),
            covered: None,
            scrollback: Scrollback::default(),
            rows_scrolled: 0,
            now: None,
            printed_at: None,
            line_time: None,
            cursor: Cursor::default(),
            saved: Cursor::default(),
            returned_from: 0,
            region: (0, rows - 1),
            autowrap: true,
            inserting: false,
            viewer_modes: BTreeSet::from([25]),
            lines: Lines::default(),
        }
    }

    #[inline]
    pub fn print(&mut self, glyph: char, width: usize) {
        if width == 0 {
            self.rows[self.cursor.row].add_mark(self.cursor.col, glyph);
            return self.lines.printed(glyph);
        }
        if self.cursor.col + width > self.cols {
            if self.autowrap {
                self.wrap();
            } else {
                // The screen loses the end of the line, but the line itself is reported whole.
                self.cursor.col = self.cols - width;
            }
        }
        let Cursor { col, row, style } = self.cursor;
        if self.inserting {
            self.rows[row].insert(col, width, style, self.cols);
        }
        self.rows[row].put(col, glyph, width, style);
        self.cursor.col += width;
        self.lines.printed(glyph);
    }

    /// As printing each of these printable characters, but a row at a time.
    pub fn print_ascii(&mut self, mut text: &str) {
        while !text.is_empty() {
            let Cursor { col, row, style } = self.cursor;
            let fitting = if self.inserting { 0 } else { text.len().min(self.cols - col) };
            let piece;
            (piece, text) = text.split_at(fitting.max(1));
            if fitting == 0 {
                self.print(piece.as_bytes()[0].into(), 1);
            } else {
                self.rows[row].put_ascii(col, piece, style);
                self.cursor.col += fitting;
                self.lines.printed_ascii(piece);
            }
        }
    }

    fn wrap(&mut self) {
        let Cursor { col, row, style } = self.cursor;
        self.rows[row].erase(col, self.cols, style, self.cols);
        let was_cut = self.cut_endless_line();
        self.cursor.col = 0;
        self.index();
        let next = &mut self.rows[self.cursor.row];
        next.wrapped = !was_cut;
        if !next.is_blank() {
            self.lines.edited();
        }
    }

    pub fn tab(&mut self) {
        let from = self.cursor.col;
        if from < self.cols {
            self.cursor.col = (from / 8 * 8 + 8).min(self.cols - 1);
            self.rows[self.cursor.row].mark_tab(from, self.cursor.col);
        }
        self.lines.printed('\t');
    }

    pub fn carriage_return(&mut self) {
        if self.cursor.col > 0 {
            self.returned_from = std::mem::take(&mut self.cursor.col);
        }
        self.lines.returned();
    }

    pub fn line_feed(&mut self) {
        self.finish_line();
        self.line_time = self.printed_at.take().or(self.now);
        self.rows[self.cursor.row].ended = self.line_time;
        self.index();
        self.cursor.col = self.cursor.col.min(self.cols - 1);
        let row = &mut self.rows[self.cursor.row];
        row.wrapped = false;
        self.lines.begin(self.cursor.col == 0 && row.is_blank());
    }

    fn index(&mut self) {
        if self.cursor.row == self.region.1 {
            self.scroll_up(self.region.0, 1, self.region.0 == 0);
        } else if self.cursor.row + 1 < self.rows.len() {
            self.cursor.row += 1;
        }
    }

    pub fn reverse_index(&mut self) {
        if self.cursor.row == self.region.0 {
            self.scroll_down(self.region.0, 1);
            self.move_to(self.cursor.col, self.cursor.row);
        } else {
            self.move_to(self.cursor.col, self.cursor.row.saturating_sub(1));
        }
    }

    pub fn move_to(&mut self, col: usize, row: usize) {
        self.cursor.col = col.min(self.cols - 1);
        self.cursor.row = row.min(self.rows.len() - 1);
        self.lines.edited();
    }

    /// Moves the rows from `top` to the region's end up; `keep` sends those that leave to history.
    pub fn scroll_up(&mut self, top: usize, count: usize, keep: bool) {
        for _ in 0..count.min(self.region.1 + 1 - top) {
            let Some(mut row) = (if top == 0 { self.rows.pop_front() } else { self.rows.remove(top) }) else { return };
            if keep && self.covered.is_none() {
                let carries_on = self.rows.front().is_some_and(|next| next.wrapped);
                self.lines.scrolled_off(&row, carries_on);
                self.scrollback.push(&row, carries_on);
                self.rows_scrolled += 1;
            }
            row.clear(self.cursor.style, self.cols);
            if self.region.1 == self.rows.len() {
                self.rows.push_back(row)
            } else {
                self.rows.insert(self.region.1, row)
            }
        }
    }

    pub fn is_laid_out(&self) -> bool {
        self.covered.is_some() || self.region != (0, self.rows.len() - 1)
    }

    /// Takes rows from above the cursor's line out of the screen, and then out of the scrollback.
    pub fn remove_rows_above(&mut self, count: usize) {
        let (height, first) = (self.rows.len(), self.first_row_of_line(self.cursor.row));
        if self.is_laid_out() {
            return;
        }
        let on_screen = count.min(first);
        self.rows.drain(first - on_screen..first);
        self.rows.resize(height, Row::default());
        self.cursor.row -= on_screen;
        self.scrollback.remove_last(count - on_screen);
    }

    pub fn scroll_down(&mut self, top: usize, count: usize) {
        for _ in 0..count.min(self.region.1 + 1 - top) {
            let Some(mut row) = self.rows.remove(self.region.1) else { return };
            row.clear(self.cursor.style, self.cols);
            self.rows.insert(top, row);
        }
    }

    pub fn erase_in_row(&mut self, from: usize, to: usize) {
        let Cursor { col, row, style } = self.cursor;
        self.rows[row].erase(from, to, style, self.cols);
        if from < col || self.lines.is_returned() {
            self.lines.edited();
        }
    }

    pub fn erase_rows(&mut self, rows: std::ops::Range<usize>) {
        for row in self.rows.range_mut(rows) {
            row.clear(self.cursor.style, self.cols);
        }
    }

    pub fn use_alternate(&mut self, wanted: bool) {
        match self.covered.take() {
            None if wanted => {
                let blank = vec![Row::default(); self.rows.len()].into();
                self.covered = Some((std::mem::replace(&mut self.rows, blank), self.cursor));
            }
            Some((rows, cursor)) if !wanted => (self.rows, self.cursor) = (rows, cursor),
            unchanged => self.covered = unchanged,
        }
        self.region = (0, self.rows.len() - 1);
        self.lines.edited();
    }

    /// Wraps each line anew for fewer columns, so that none loses its end. There may then be more rows.
    fn narrow_to(&mut self, cols: usize) {
        assert!(cols >= 2, "a row must have room for a wide character");
        let (mut old, cursor) = (std::mem::take(&mut self.rows).into_iter().enumerate().peekable(), self.cursor);
        while let Some((index, mut row)) = old.next() {
            let mut cursor_col = (index == cursor.row).then_some(cursor.col);
            while let Some((index, next)) = old.next_if(|(_, next)| next.wrapped) {
                let start = row.join(&next);
                cursor_col = cursor_col.or((index == cursor.row).then_some(start + cursor.col));
            }
            for (start, piece) in row.wrap(cols, cursor_col) {
                if let Some(col) = cursor_col.and_then(|col| col.checked_sub(start)) {
                    (self.cursor.col, self.cursor.row) = (col, self.rows.len());
                }
                self.rows.push_back(piece);
            }
        }
        self.region = (0, self.rows.len() - 1);
    }

    /// It happens at an idle prompt. More columns leave the lines wrapped as they are.
    pub fn resize(&mut self, cols: usize, rows: usize) {
        let keeps_cursor = cols == self.cols && self.cursor.row < rows;
        self.use_alternate(false);
        if cols < self.cols {
            self.narrow_to(cols);
        }
        let excess = (self.cursor.row + 1).saturating_sub(rows);
        self.scroll_up(0, excess, true);
        self.rows.resize(rows, Row::default());
        self.cols = cols;
        self.region = (0, rows - 1);
        if !keeps_cursor {
            self.move_to(self.cursor.col, self.cursor.row - excess);
        }
    }
}
