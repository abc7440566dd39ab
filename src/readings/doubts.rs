//! The lines of a capture that were left out or may be misread, and the words for them.

use std::collections::BTreeMap;

use super::{Row, prefix, respell, restarts};
use crate::base::pattern::fixed;
use crate::sift::mask::Mask;

const QUOTED_BYTES: usize = 60;
const MOST_QUOTED: usize = 2;

/// Lines of one sort: how many, and the first of a few kinds.
#[derive(Default)]
struct Lines {
    count: u64,
    quoted: Vec<(u64, String)>,
}

impl Lines {
    fn add(&mut self, line: &str) {
        self.count += 1;
        if self.quoted.len() < MOST_QUOTED {
            let (mut mask, text) = (Mask::default(), prefix::split(line).1);
            mask.read(text);
            if self.quoted.iter().all(|(kind, _)| *kind != mask.id()) {
                let text = text[..text.floor_char_boundary(QUOTED_BYTES)].replace(char::is_control, " ");
                self.quoted.push((mask.id(), format!("`{text}`")));
            }
        }
    }

    fn remark(&self, what: &str) -> Option<String> {
        let quoted: Vec<&str> = self.quoted.iter().map(|(_, text)| text.as_str()).collect();
        (self.count > 0).then(|| format!("{what} ({}): {}.", self.count, quoted.join(", ")))
    }
}

#[derive(Default)]
pub struct Doubts {
    /// Left out, though they begin with a number or give one a name.
    near_readings: Lines,
    /// Left out, with a number somewhere.
    messages: Lines,
    cut: Lines,
    with_other_words: Lines,
    grouped: Lines,
    maybe_grouped: Lines,
    /// By their kind of row, of which there are few.
    columns: BTreeMap<usize, Lines>,
    has_decimal_comma: bool,
    rows: u64,
    /// Rows such as `21,5`, which may as well be one number.
    integer_pairs: u64,
}

impl Doubts {
    pub fn add_unread(&mut self, line: &str) {
        let (module, text) = prefix::split(line);
        if restarts::is_banner(module, text) || restarts::is_restart(line) {
            return;
        }
        if fixed!(r"^[^\pL\pN]{0,3}[0-9]|\pL ?[:=] *[-+]?\.?[0-9]").is_match(text) {
            self.near_readings.add(line);
        } else if fixed!(r" [-+]?[0-9]").is_match(text) {
            self.messages.add(line);
        }
    }

    pub fn add_cut(&mut self, line: &str) {
        self.cut.add(line);
    }

    pub fn add_row(&mut self, row: &Row, line: &str) {
        self.rows += 1;
        self.has_decimal_comma |= row.has_decimal_comma;
        if row.has_other_words {
            self.with_other_words.add(line);
        }
        if respell::grouped().is_match(line) {
            self.grouped.add(line);
        } else if fixed!(r"[:=] *[1-9][0-9]{0,2}(?:,[0-9]{3}){2,}(?:$|[^,.0-9]|,[^0-9])").is_match(line) {
            self.maybe_grouped.add(line);
        }
        if let Some(shape) = row.shape {
            let lines = self.columns.entry(shape).or_default();
            // One example will do, and the usual row must cost little.
            if lines.count == 0 {
                lines.add(line)
            } else {
                lines.count += 1
            }
            self.integer_pairs += u64::from(fixed!(r"(?:^| )-?[0-9]+,[0-9]+$").is_match(line));
        }
    }

    /// `is_stray` says whether a kind of row was left out.
    pub fn remarks(self, is_stray: impl Fn(usize) -> bool) -> Vec<String> {
        let mut unread = self.near_readings;
        let strays = self.columns.into_iter().filter(|(shape, _)| is_stray(*shape)).map(|(_, lines)| lines);
        for lines in strays.chain([self.messages]) {
            unread.count += lines.count;
            unread.quoted.extend(lines.quoted);
        }
        unread.quoted.truncate(MOST_QUOTED + 1);
        let comma = if self.has_decimal_comma {
            Some("A comma between digits was read as a decimal comma: 21,5 as 21.5.")
        } else if self.integer_pairs * 2 > self.rows {
            Some("The comma was read as a separator, not as a decimal comma: 21,5 as 21 and 5.")
        } else {
            None
        };
        let remarks = [
            self.with_other_words.remark("Readings with other words beside them were counted"),
            self.cut.remark("Lines that a restart seems to have cut short were left out"),
            unread.remark("Lines with numbers in another form were left out"),
            self.grouped.remark("Digits in groups of three were read as one number"),
            self.maybe_grouped.remark("Digits in groups of three were read as several numbers"),
            comma.map(String::from),
        ];
        remarks.into_iter().flatten().collect()
    }
}
