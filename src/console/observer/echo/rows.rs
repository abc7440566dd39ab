//! Reads a line back from the rows that an editor has drawn it on.
//!
//! An editor that repaints counts on its own idea of the width, which may not be ours. So its echo is
//! also played into a terminal of each likely width.

use unicode_width::UnicodeWidthStr;

use crate::base::pattern::fixed;
use crate::term::{Terminal, without_sequences};

pub const USUAL_WIDTH: usize = 80;
/// An editor may go up to repaint a prompt of several lines.
const ROWS_ABOVE: usize = 4;
const MOST_ROWS: usize = 120;
/// A shorter row was not ended by a margin.
const NARROWEST: usize = 32;

pub struct EchoRows {
    terminals: Vec<Terminal>,
}

impl EchoRows {
    /// `heard` is the echo so far, of a line that will be `length` long.
    pub fn new(anchor: &str, heard: &str, length: usize, cols: usize) -> Self {
        let anchor = if anchor.is_empty() { " ".repeat(unseen_prompt_width(heard)) } else { anchor.to_owned() };
        let start = format!("{}{anchor}", "\r\n".repeat(ROWS_ABOVE));
        let rows = (length / NARROWEST + 3 * ROWS_ABOVE).min(MOST_ROWS);
        let widths = if cols == USUAL_WIDTH { vec![cols] } else { vec![cols, USUAL_WIDTH] };
        let mut echo = Self { terminals: widths.into_iter().map(|width| Terminal::new(width, rows)).collect() };
        echo.feed(&start);
        echo.feed(heard);
        echo
    }

    pub fn feed(&mut self, text: &str) {
        for terminal in &mut self.terminals {
            terminal.feed(text, &mut String::new());
        }
    }

    /// Whether the rows down to the cursor are a prompt and then `typed`.
    pub fn spell(&self, typed: &str, rules: &Rules) -> bool {
        self.terminals.iter().any(|terminal| {
            let rows = terminal.rows_to_cursor();
            let Some((last, above)) = rows.split_last() else { return false };
            let right = terminal.after_cursor();
            (right.is_empty() || rules.suggests) && ends_with_row(typed, last, above, terminal.size().0, rules)
        })
    }
}

pub struct Rules<'a> {
    pub is_prompt: &'a dyn Fn(&str) -> bool,
    /// At a shell, a row that ends short of the margin may be a line that has begun to run.
    pub is_shell: bool,
    /// What stands right of the cursor is no part of the line.
    pub suggests: bool,
}

fn ends_with_row(typed: &str, row: &str, above: &[String], width: usize, rules: &Rules) -> bool {
    if row.strip_suffix(typed).is_some_and(rules.is_prompt) {
        return true;
    }
    let (Some(rest), Some((previous, above))) = (typed.strip_suffix(row), above.split_last()) else { return false };
    let used = previous.width();
    // An editor may move over spaces instead of printing them, or end a row in a backslash.
    let padded = format!("{previous}{}", " ".repeat(width.saturating_sub(used)));
    let is_at_margin = [width, USUAL_WIDTH].iter().any(|margin| (margin - 2..=*margin).contains(&used))
        || !rules.is_shell && used >= NARROWEST;
    let readings = [
        Some(previous.as_str()).filter(|_| is_at_margin),
        previous.strip_suffix('\\').filter(|_| is_at_margin),
        Some(padded.as_str()).filter(|_| used < width && used >= NARROWEST),
    ];
    readings.into_iter().flatten().any(|row| ends_with_row(rest, row, above, width, rules))
}

/// The prompt came before we listened. An editor that places its cursor gives its width away.
fn unseen_prompt_width(heard: &str) -> usize {
    let Some(found) = fixed!(r"^([^\r\n]*)\r\x1b\[([0-9]{1,3})C").captures(heard) else { return 0 };
    found[2].parse::<usize>().unwrap_or(0).saturating_sub(without_sequences(&found[1]).width())
}
