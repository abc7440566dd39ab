//! The rows that have left the top of the screen, for a page that is opened later.

use std::collections::VecDeque;
use std::time::Instant;

use super::row::Row;

const USUAL_ROWS: usize = 2000;
/// So many show how long the rows are.
const TELLING_ROWS: usize = 50;

pub struct PastRow {
    /// Of the text that draws it.
    length: u32,
    /// Its line goes on in the row below.
    pub carries_on: bool,
    pub ended: Option<Instant>,
}

pub struct Scrollback {
    pub most_rows: usize,
    rows: VecDeque<PastRow>,
    /// All rows' drawings in one piece, since a string for each would be out of the cache by the time of its reuse.
    drawings: VecDeque<u8>,
    scratch: String,
}

impl Default for Scrollback {
    fn default() -> Self {
        Self { most_rows: USUAL_ROWS, rows: VecDeque::new(), drawings: VecDeque::new(), scratch: String::new() }
    }
}

impl Scrollback {
    pub fn push(&mut self, row: &Row, carries_on: bool) {
        if self.rows.len() >= self.most_rows
            && let Some(oldest) = self.rows.pop_front()
        {
            self.drawings.drain(..oldest.length as usize);
        }
        self.scratch.clear();
        row.draw(&mut self.scratch);
        if self.drawings.len() + self.scratch.len() > self.drawings.capacity() {
            self.make_room();
        }
        self.drawings.extend(self.scratch.as_bytes());
        self.rows.push_back(PastRow { length: self.scratch.len() as u32, carries_on, ended: row.ended });
    }

    /// Each step leaves a hole in the heap, and a ring uses all its room in time. So it guesses the final size.
    fn make_room(&mut self) {
        if self.rows.len() < TELLING_ROWS {
            return;
        }
        let expected = self.drawings.len().div_ceil(self.rows.len()) * self.most_rows.max(self.rows.len());
        self.drawings.reserve_exact(expected + expected / 16 + self.scratch.len() - self.drawings.len());
        self.rows.reserve_exact(self.most_rows.saturating_sub(self.rows.len()));
    }

    pub fn remove_last(&mut self, count: usize) {
        let removed = self.rows.drain(self.rows.len().saturating_sub(count)..);
        let bytes: usize = removed.map(|row| row.length as usize).sum();
        self.drawings.truncate(self.drawings.len() - bytes);
    }

    /// Each with the text that draws it, the oldest first.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = (&PastRow, String)> {
        let mut end = 0;
        self.rows.iter().map(move |row| {
            let start = end;
            end += row.length as usize;
            let bytes = self.drawings.range(start..end).copied().collect();
            (row, String::from_utf8(bytes).expect("it was pushed as text"))
        })
    }
}
