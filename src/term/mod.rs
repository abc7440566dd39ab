//! The terminal emulator: text in; a screen, finished lines and answers to queries out. Pure.

mod control;
pub mod decoding;
mod lines;
mod repaint;
mod row;
mod screen;
mod scrollback;
mod style;

use std::borrow::Cow;
use std::time::Instant;

use control::Interpreter;
use repaint::Stamp;
use screen::Screen;
use vte::Perform;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// A finished line, or with `carries_on` a piece of one too long to hold.
    Line { text: String, carries_on: bool },
    /// An invisible prompt mark, and the text left of it on its line.
    Mark { mark: Mark, before: String },
    /// The answer to a query, for the device.
    Reply(String),
    /// A line editor turns this on as it begins to read a line, and off once it has it. `before` stands left of the cursor.
    BracketedPaste { is_on: bool, before: String },
    /// BusyBox's editor does so after its prompt.
    AskedPosition,
    /// The cursor was sent to a row and column.
    Addressed,
    /// Text was then printed on another row than the text before it.
    Jumped,
    /// Inverse video was turned on.
    Highlighted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    CommandEnd(CommandEnd),
    /// With a count, it ends a prompt for more of the same command.
    PromptEnd {
        count: Option<u64>,
    },
}

/// The mark that begins a prompt. Ours name the shell's process, and count its prompts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CommandEnd {
    pub exit_code: Option<u32>,
    pub pid: Option<u32>,
    pub count: Option<u64>,
    /// The sum of the exit code and the count.
    pub check: Option<u64>,
}

pub struct Terminal {
    parser: vte::Parser,
    interpreter: Interpreter,
}

/// The start of an escape sequence whose rest is still to come.
pub struct OpenSequence(vte::Parser);

impl Terminal {
    pub fn new(cols: usize, rows: usize) -> Self {
        Self { parser: vte::Parser::new(), interpreter: Interpreter::new(Screen::new(cols, rows)) }
    }

    /// Returns what happened, and appends what viewers must draw to `drawn`.
    pub fn feed(&mut self, text: &str, drawn: &mut String) -> Vec<Event> {
        std::mem::swap(&mut self.interpreter.drawn, drawn);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text.as_bytes()) {
            self.advance(&text[start..end]);
            self.end_line();
            start = end + 1;
        }
        self.advance(&text[start..]);
        std::mem::swap(&mut self.interpreter.drawn, drawn);
        std::mem::take(&mut self.interpreter.screen.lines.events)
    }

    fn end_line(&mut self) {
        let line_feeds = self.interpreter.line_feeds;
        self.advance("\n");
        // No sequence outlives its line: one that noise began would swallow all that follows.
        self.end_sequence();
        if self.interpreter.line_feeds == line_feeds {
            self.interpreter.execute(b'\r');
            self.interpreter.execute(b'\n');
        }
    }

    pub fn is_in_sequence(&self) -> bool {
        self.interpreter.is_in_sequence
    }

    /// Drops the start of a sequence whose end will not come.
    pub fn end_sequence(&mut self) {
        self.take_open_sequence();
    }

    /// Takes the start of a sequence out, so that other text can be drawn before its rest comes.
    pub fn take_open_sequence(&mut self) -> Option<OpenSequence> {
        if std::mem::take(&mut self.interpreter.is_in_sequence) {
            return Some(OpenSequence(std::mem::take(&mut self.parser)));
        }
        None
    }

    pub fn resume_sequence(&mut self, open: Option<OpenSequence>) {
        if let Some(OpenSequence(parser)) = open {
            (self.parser, self.interpreter.is_in_sequence) = (parser, true);
        }
    }

    /// Only sequences go through the parser, which would hand over text a character at a time.
    fn advance(&mut self, mut text: &str) {
        let Self { parser, interpreter } = self;
        if !matches!(text, "" | "\r" | "\n") {
            interpreter.screen.printed_at = interpreter.screen.now;
        }
        while let Some(first) = text.chars().next() {
            interpreter.is_in_sequence |= first == '\x1b';
            let taken = match first {
                _ if interpreter.is_in_sequence => parser.advance_until_terminated(interpreter, text.as_bytes()),
                ' '..='~' => {
                    let length = printable_ascii_length(text.as_bytes());
                    interpreter.print_ascii(&text[..length]);
                    length
                }
                '\0'..='\x1f' => {
                    interpreter.execute(first as u8);
                    1
                }
                _ => {
                    interpreter.print(first);
                    first.len_utf8()
                }
            };
            text = &text[taken..];
        }
    }

    /// Whether a line editor has announced itself, and has not let go since.
    pub fn is_editing(&self) -> bool {
        self.interpreter.is_editing()
    }

    /// If a line editor let go in the last [`Terminal::feed`], the length of what had been drawn by then.
    pub fn take_editors_end(&mut self) -> Option<usize> {
        self.interpreter.editor_left_at.take()
    }

    /// The cursor's line, up to the cursor: where a prompt is looked for.
    pub fn before_cursor(&self) -> Cow<'_, str> {
        self.interpreter.screen.before_cursor()
    }

    /// The whole unfinished line.
    pub fn cursor_line(&self) -> Cow<'_, str> {
        self.interpreter.screen.cursor_line()
    }

    /// The text that goes on right of the cursor, up to a gap. A suggestion, which is drawn in
    /// another style than the text before it, is left out.
    pub fn after_cursor(&self) -> String {
        let screen = &self.interpreter.screen;
        screen.rows[screen.cursor.row].text_from(screen.cursor.col)
    }

    /// The column in which the cursor stood before its last carriage return.
    pub fn returned_from(&self) -> usize {
        self.interpreter.screen.returned_from
    }

    /// Whether the cursor's line has filled the rows above, and has nothing in the cursor's own.
    pub fn is_below_full_row(&self) -> bool {
        let screen = &self.interpreter.screen;
        let row = &screen.rows[screen.cursor.row];
        screen.cursor.col == 0 && screen.cursor.row > 0 && row.wrapped && row.is_blank()
    }

    /// The sequences that undo what a dead program would spoil later output with: its modes, and the
    /// rest of its picture, which shorter lines would not cover.
    pub fn undoing_modes(&self) -> String {
        let screen = &self.interpreter.screen;
        let modes = [
            (!screen.autowrap, "\x1b[?7h"),
            (screen.inserting, "\x1b[4l"),
            (self.interpreter.is_drawing_lines(), "\x0f\x1b(B"),
            (screen.region != (0, screen.rows.len() - 1), "\x1b7\x1b[r\x1b8"),
            (!screen.viewer_modes.contains(&25), "\x1b[?25h"),
            (
                !self.after_cursor().is_empty()
                    || screen.rows.range(screen.cursor.row + 1..).any(|row| !row.is_blank()),
                "\x1b[J",
            ),
        ];
        modes.iter().filter(|(is_on, _)| *is_on).map(|(_, undoing)| *undoing).collect()
    }

    /// The lines of the screen above the cursor's own, with wrapped rows joined.
    pub fn lines_above_cursor(&self) -> Vec<String> {
        self.interpreter.screen.lines_above_cursor()
    }

    /// Each row down to the cursor's, and that one up to the cursor. Spaces that were printed are kept.
    pub fn rows_to_cursor(&self) -> Vec<String> {
        let screen = &self.interpreter.screen;
        let mut rows = vec![String::new(); screen.cursor.row + 1];
        for (index, text) in rows.iter_mut().enumerate() {
            if index < screen.cursor.row {
                screen.rows[index].push_text(text);
            } else {
                screen.rows[index].push_text_to(screen.cursor.col, text);
            }
        }
        rows
    }

    /// Whether a program has asked for pasted text to come in brackets.
    pub fn wants_bracketed_paste(&self) -> bool {
        self.interpreter.screen.viewer_modes.contains(&2004)
    }

    /// Columns and rows.
    pub fn size(&self) -> (usize, usize) {
        (self.interpreter.screen.cols, self.interpreter.screen.rows.len())
    }

    /// Column and row, from 0.
    pub fn cursor(&self) -> (usize, usize) {
        let screen = &self.interpreter.screen;
        (screen.cursor.col.min(screen.cols - 1), screen.cursor.row)
    }

    pub fn is_alternate(&self) -> bool {
        self.interpreter.screen.covered.is_some()
    }

    /// Whether a program has the alternate screen or a scrolling region, and so counts on the rows as they are.
    pub fn is_laid_out(&self) -> bool {
        self.interpreter.screen.is_laid_out()
    }

    pub fn resize(&mut self, cols: usize, rows: usize) {
        self.interpreter.screen.resize(cols, rows);
    }

    /// Each row's text as it shows, with tabs as the spaces they skipped.
    pub fn rows(&self) -> Vec<String> {
        let text_of = |row: &row::Row| {
            let mut drawing = String::new();
            row.draw(&mut drawing);
            without_sequences(&drawing).trim_end().to_owned()
        };
        self.interpreter.screen.rows.iter().map(text_of).collect()
    }

    /// The rows down to the cursor, for a terminal of another size, where a repaint would not fit.
    pub fn lines_so_far(&self) -> String {
        let screen = &self.interpreter.screen;
        if screen.covered.is_some() {
            return screen.repaint(None);
        }
        let mut drawing = String::new();
        for row in screen.rows.range(..=screen.cursor.row) {
            drawing.push_str("\r\n");
            row.draw(&mut drawing);
        }
        format!("{drawing}\x1b[{}G", screen.cursor.col + 1)
    }

    pub fn repaint(&self) -> String {
        self.interpreter.screen.repaint(None)
    }

    /// A repaint for the page, which can show when each line came.
    pub fn repaint_with_times(&self, stamp: Stamp) -> String {
        self.interpreter.screen.repaint(Some(stamp))
    }

    /// When the last line that has ended got its last text.
    pub fn line_time(&self) -> Option<Instant> {
        self.interpreter.screen.line_time
    }

    /// Lines that end from here on have ended at `now`.
    pub fn set_time(&mut self, now: Instant) {
        self.interpreter.screen.now = Some(now);
    }

    /// Counts the rows above the cursor's line, those that have scrolled off included.
    pub fn rows_above_line(&self) -> usize {
        let screen = &self.interpreter.screen;
        screen.rows_scrolled + screen.first_row_of_line(screen.cursor.row)
    }

    pub fn keep_scrollback(&mut self, rows: usize) {
        self.interpreter.screen.scrollback.most_rows = rows;
    }

    pub fn remove_rows_above(&mut self, count: usize) {
        self.interpreter.screen.remove_rows_above(count);
    }
}

fn printable_ascii_length(bytes: &[u8]) -> usize {
    let is_printable = |byte: &u8| matches!(byte, b' '..=b'~');
    // A test of a whole block, with no early exit, compiles to a few vector instructions.
    let is_whole = |block: &&[u8; 16]| block.iter().fold(true, |all, byte| all & is_printable(byte));
    let in_blocks = bytes.as_chunks().0.iter().take_while(is_whole).count() * 16;
    in_blocks + bytes[in_blocks..].iter().take_while(|byte| is_printable(byte)).count()
}

/// Text without its escape sequences, and without the effect that they would have.
pub fn without_sequences(drawn: &str) -> String {
    between_sequences(drawn).map(|(_, text)| text).collect()
}

/// The pieces of [`without_sequences`], each with the last character of the sequence before it.
pub fn between_sequences(drawn: &str) -> impl Iterator<Item = (Option<u8>, &str)> {
    let mut pieces = drawn.split('\x1b');
    let first = pieces.next().map(|text| (None, text));
    first.into_iter().chain(pieces.map(|piece| {
        let sequence = piece.strip_prefix('[').unwrap_or(piece);
        let end = if piece.starts_with(']') { piece.find('\x07') } else { sequence.find(|c| ('@'..='~').contains(&c)) };
        end.map_or((None, ""), |end| (Some(sequence.as_bytes()[end]), &sequence[end + 1..]))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const OUTPUT: &str = concat!(
        r"([ -~]{1,30}|[中é\u{301}\u{85}\x7f\r\t\x08\x0e\x0f\x18\x07]|\x1b(\[[0-9;?]{0,4}[A-Za-z@]?|\([0B]|[78DEMc])",
        r"|\x1b\[(4h|4l|\?7l|41m)|\x1b\]133;B){0,40}",
    );

    #[test]
    fn no_report_of_the_cursor_begins_as_a_key_does_that_busybox_knows() {
        for (prompt, report) in [("# ", "01;3"), ("~ # ", "01;5"), ("ab$ x", "1;6"), ("\n~ # ", "2;5")] {
            let events = Terminal::new(20, 5).feed(&format!("{prompt}\x1b[6n"), &mut String::new());
            assert!(events.contains(&Event::Reply(format!("\x1b[{report}R"))), "{events:?}");
        }
    }

    #[test]
    fn a_line_feed_ends_an_open_sequence_whatever_came_before_it() {
        assert_eq!(Terminal::new(20, 5).feed("a\x0bb\x1b]\n", &mut String::new()).len(), 2);
    }

    proptest! {
        #[test]
        fn fewer_columns_draw_as_if_the_text_had_been_printed_for_them(
            text in r"([a-z中]{0,45}\r\n){0,4}[a-z中]{0,45}",
            cols in 4..20usize,
        ) {
            let (mut narrowed, mut narrow) = (Terminal::new(20, 200), Terminal::new(cols, 200));
            narrowed.feed(&text, &mut String::new());
            narrowed.resize(cols, 200);
            narrowed.feed("x", &mut String::new());
            narrow.feed(&format!("{text}x"), &mut String::new());
            prop_assert_eq!((narrowed.rows(), narrowed.cursor()), (narrow.rows(), narrow.cursor()));
            prop_assert_eq!(narrowed.cursor_line(), narrow.cursor_line());
        }

        #[test]
        fn runs_of_text_draw_as_the_parser_alone_would(text in OUTPUT, size in 1..50usize) {
            let (mut plain, mut quick) = (Terminal::new(12, 4), Terminal::new(12, 4));
            plain.parser.advance(&mut plain.interpreter, text.as_bytes());
            let (mut drawn, mut events) = (String::new(), Vec::new());
            for chunk in text.chars().collect::<Vec<_>>().chunks(size) {
                events.extend(quick.feed(&String::from_iter(chunk), &mut drawn));
            }
            prop_assert_eq!(&drawn, &plain.interpreter.drawn);
            prop_assert_eq!(&events, &plain.interpreter.screen.lines.events);
            prop_assert_eq!((quick.repaint(), quick.cursor_line()), (plain.repaint(), plain.cursor_line()));
        }
    }
}
