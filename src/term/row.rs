//! One row of the screen.

use std::borrow::Cow;
use std::time::Instant;

use super::style::Style;

/// A cell that nothing was printed in.
const EMPTY: char = '\0';
/// The right half of a wide character.
const WIDE_TAIL: char = '\x01';
/// The cells after the first that a tab skipped. The first holds `\t`.
const TAB_TAIL: char = '\x02';

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Cell {
    glyph: char,
    /// Combining marks; zero for none.
    marks: [u16; 2],
    style: Style,
}

impl Cell {
    pub fn erased(style: Style) -> Self {
        Self { style: style.for_erasing(), ..Self::default() }
    }

    fn of_ascii(byte: u8, style: Style) -> Self {
        Self { glyph: byte.into(), marks: [0; 2], style }
    }

    fn push_to(&self, out: &mut String) {
        match self.glyph {
            WIDE_TAIL => {}
            EMPTY | TAB_TAIL | '\t' => out.push(' '),
            glyph => out.push(glyph),
        }
        if self.marks[0] != 0 {
            out.extend(self.marks.iter().filter(|&&m| m != 0).filter_map(|&m| char::from_u32(m.into())));
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Row {
    /// All of a row that was printed from left to right in plain ASCII. Most are, and never need cells.
    plain: String,
    /// Empty while `plain` is not. Cells past the end are empty.
    cells: Vec<Cell>,
    /// Carries on the line of the row above.
    pub wrapped: bool,
    /// Printed in since it was last reported as a finished line.
    pub unreported: bool,
    /// The time of its line, once a line feed has left it.
    pub ended: Option<Instant>,
}

impl Row {
    pub fn clear(&mut self, style: Style, cols: usize) {
        self.plain.clear();
        self.cells.clear();
        if style != Style::default() {
            self.erase(0, cols, style, cols);
        }
        self.wrapped = false;
        self.unreported = false;
        self.ended = None;
    }

    pub fn is_blank(&self) -> bool {
        self.plain.bytes().all(|byte| byte == b' ') && self.cells.iter().all(|cell| cell.glyph <= ' ')
    }

    #[inline]
    pub fn put(&mut self, col: usize, glyph: char, width: usize, style: Style) {
        self.unreported = true;
        self.turn_into_cells();
        let cell = Cell { glyph, marks: [0; 2], style };
        if width == 1 && col == self.cells.len() {
            return self.cells.push(cell);
        }
        self.split_wide_at(col);
        self.split_wide_at(col + width);
        self.pad_to(col + width);
        self.cells[col] = cell;
        if width == 2 {
            self.cells[col + 1] = Cell { glyph: WIDE_TAIL, ..cell };
        }
    }

    pub fn put_ascii(&mut self, col: usize, text: &str, style: Style) {
        self.unreported = true;
        if self.cells.is_empty() && col == self.plain.len() && style == Style::default() {
            return self.plain.push_str(text);
        }
        self.turn_into_cells();
        self.split_wide_at(col);
        self.split_wide_at(col + text.len());
        self.pad_to(col);
        let (over, beyond) = text.as_bytes().split_at(text.len().min(self.cells.len() - col));
        for (cell, byte) in self.cells[col..].iter_mut().zip(over) {
            *cell = Cell::of_ascii(*byte, style);
        }
        self.cells.extend(beyond.iter().map(|byte| Cell::of_ascii(*byte, style)));
    }

    pub fn add_mark(&mut self, before_col: usize, mark: char) {
        let Ok(mark) = u16::try_from(u32::from(mark)) else { return };
        self.turn_into_cells();
        let end = before_col.min(self.cells.len());
        let base = self.cells[..end].iter_mut().rfind(|cell| cell.glyph != WIDE_TAIL);
        if let Some(slot) = base.and_then(|cell| cell.marks.iter_mut().find(|slot| **slot == 0)) {
            *slot = mark;
        }
    }

    /// Remembers that a tab skipped these cells, if nothing shows in them.
    pub fn mark_tab(&mut self, from: usize, to: usize) {
        self.turn_into_cells();
        self.pad_to(to);
        let skipped = &mut self.cells[from..to];
        if skipped.iter().all(|cell| cell.glyph == EMPTY) {
            for (index, cell) in skipped.iter_mut().enumerate() {
                cell.glyph = if index == 0 { '\t' } else { TAB_TAIL };
            }
        }
    }

    pub fn erase(&mut self, from: usize, to: usize, style: Style, cols: usize) {
        let to = to.min(cols);
        if from >= to {
            return;
        }
        self.turn_into_cells();
        self.split_wide_at(from);
        self.split_wide_at(to);
        let erased = Cell::erased(style);
        if erased == Cell::default() && to >= self.cells.len() {
            self.cells.truncate(from);
        } else {
            self.pad_to(to);
            self.cells[from..to].fill(erased);
        }
    }

    pub fn insert(&mut self, col: usize, count: usize, style: Style, cols: usize) {
        self.turn_into_cells();
        self.split_wide_at(col);
        self.pad_to(col);
        self.cells.splice(col..col, std::iter::repeat_n(Cell::erased(style), count.min(cols)));
        self.truncate(cols);
    }

    pub fn delete(&mut self, col: usize, count: usize) {
        self.turn_into_cells();
        self.split_wide_at(col);
        self.split_wide_at(col + count);
        let length = self.cells.len();
        self.cells.drain(col.min(length)..(col + count).min(length));
        self.unreported = true;
    }

    fn truncate(&mut self, cols: usize) {
        self.plain.truncate(cols);
        self.split_wide_at(cols);
        self.cells.truncate(cols);
    }

    /// The columns up to the last that shows something.
    fn used(&self) -> usize {
        let in_cells = self.cells.iter().rposition(|cell| cell.glyph > ' ' || cell.glyph == WIDE_TAIL);
        in_cells.map_or(self.plain.trim_end().len(), |last| last + 1)
    }

    /// Adds the row that carries its line on. Returns the column at which that now begins.
    pub fn join(&mut self, next: &Self) -> usize {
        self.turn_into_cells();
        let start = self.cells.iter().rposition(|cell| cell.glyph != EMPTY).map_or(0, |last| last + 1);
        self.cells.splice(start.., next.as_cells().iter().copied());
        (self.unreported, self.ended) = (self.unreported || next.unreported, next.ended);
        start
    }

    /// Cuts it into rows of `cols`, each with the column at which it began. They reach as far as `cursor` at least.
    pub fn wrap(mut self, cols: usize, cursor: Option<usize>) -> Vec<(usize, Self)> {
        let end = self.used().max(cursor.map_or(1, |col| col + 1));
        self.turn_into_cells();
        let (mut rows, mut start) = (Vec::new(), 0);
        while start < end {
            let splits_wide = self.cells.get(start + cols).is_some_and(|cell| cell.glyph == WIDE_TAIL);
            let next = start + cols - usize::from(splits_wide);
            let cells = self.cells.iter().take(next).skip(start).copied().collect();
            let (wrapped, ended) = (self.wrapped || start > 0, self.ended.filter(|_| next >= end));
            rows.push((start, Self { plain: String::new(), cells, wrapped, unreported: self.unreported, ended }));
            start = next;
        }
        rows
    }

    /// Appends the text, without the empty cells at its end.
    pub fn push_text(&self, out: &mut String) {
        let used = self.cells.iter().rposition(|cell| cell.glyph != EMPTY);
        self.push_text_to(used.map_or(self.plain.len(), |last| last + 1), out);
    }

    /// Appends the text left of `end`, with empty cells as spaces.
    pub fn push_text_to(&self, end: usize, out: &mut String) {
        let (plain, cells) = (&self.plain[..end.min(self.plain.len())], &self.cells[..end.min(self.cells.len())]);
        out.push_str(plain);
        let mut col = 0;
        while col < cells.len() {
            if cells[col].glyph == '\t' {
                let next = col + 1 + cells[col + 1..].iter().take_while(|c| c.glyph == TAB_TAIL).count();
                // A tab that was partly printed over no longer reaches its stop.
                if next % 8 == 0 {
                    out.push('\t');
                    col = next;
                    continue;
                }
            }
            cells[col].push_to(out);
            col += 1;
        }
        out.extend(std::iter::repeat_n(' ', end - plain.len() - cells.len()));
    }

    /// The text from `col` to the first two blanks, if it has the default style or its neighbour's.
    pub fn text_from(&self, col: usize) -> String {
        let cells = self.as_cells();
        let own_style = col.checked_sub(1).and_then(|left| cells.get(left)).map(|cell| cell.style);
        let mut text = String::new();
        for cell in cells.iter().skip(col) {
            if cell.style != Style::default() && Some(cell.style) != own_style || text.ends_with("  ") {
                break;
            }
            cell.push_to(&mut text);
        }
        text.truncate(text.trim_end().len());
        text
    }

    /// Appends what draws this row from its first column, ending in the default style.
    pub fn draw(&self, out: &mut String) {
        let mut style = Style::default();
        let used = self.cells.iter().rposition(|cell| *cell != Cell::default());
        out.push_str(&self.plain);
        for cell in &self.cells[..used.map_or(0, |last| last + 1)] {
            if cell.style != style {
                style = cell.style;
                style.write(out);
            }
            cell.push_to(out);
        }
        if style != Style::default() {
            Style::default().write(out);
        }
    }

    pub fn is_full(&self, cols: usize) -> bool {
        self.plain.len() >= cols || self.cells.get(cols - 1).is_some_and(|cell| *cell != Cell::default())
    }

    fn as_cells(&self) -> Cow<'_, [Cell]> {
        if self.plain.is_empty() {
            return Cow::Borrowed(&self.cells);
        }
        self.plain.bytes().map(|byte| Cell::of_ascii(byte, Style::default())).collect()
    }

    #[inline]
    fn turn_into_cells(&mut self) {
        if !self.plain.is_empty() {
            self.cells.extend(self.plain.bytes().map(|byte| Cell::of_ascii(byte, Style::default())));
            self.plain.clear();
        }
    }

    fn pad_to(&mut self, length: usize) {
        if self.cells.len() < length {
            self.cells.resize(length, Cell::default());
        }
    }

    /// Half a wide character can't be shown, so a cut through one erases both halves.
    fn split_wide_at(&mut self, col: usize) {
        if col > 0 && self.cells.get(col).is_some_and(|cell| cell.glyph == WIDE_TAIL) {
            let erased = Cell::erased(self.cells[col].style);
            self.cells[col - 1..=col].fill(erased);
        }
    }
}
