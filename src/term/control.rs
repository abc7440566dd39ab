//! What each control sequence does to the screen, and what viewers are sent for it.
//!
//! Viewers get only sequences that were carried out here. So their screen stays the same as ours,
//! and queries, titles, links and clipboard requests never reach a browser.

use std::fmt::Write;

use unicode_width::UnicodeWidthChar;

use super::screen::{Cursor, Screen};
use super::{CommandEnd, Event, Mark};

/// DEC line drawing, for the characters from `_` to `~`.
const LINE_DRAWING: &str = " ◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·";

pub struct Interpreter {
    pub screen: Screen,
    /// What a viewer's terminal must be sent to keep up.
    pub drawn: String,
    pub line_feeds: u64,
    /// The parser may be in the middle of a sequence.
    pub is_in_sequence: bool,
    /// How much of `drawn` there was when a line editor first let go.
    pub editor_left_at: Option<usize>,
    /// A shell has marked its prompt's start itself, and will mark its command's start too.
    is_in_own_prompt: bool,
    /// Whether G0 and G1 hold the line-drawing set, and which of them is in use.
    draws_lines: [bool; 2],
    charset: usize,
    last_glyph: Option<char>,
    /// The row that the cursor left, if nothing was printed since it was sent to a row and column.
    addressed_from: Option<usize>,
}

impl Interpreter {
    pub fn new(screen: Screen) -> Self {
        Self {
            screen,
            drawn: String::new(),
            line_feeds: 0,
            is_in_sequence: false,
            editor_left_at: None,
            is_in_own_prompt: false,
            draws_lines: [false; 2],
            charset: 0,
            last_glyph: None,
            addressed_from: None,
        }
    }

    /// As printing each of these printable characters.
    pub fn print_ascii(&mut self, text: &str) {
        if self.is_drawing_lines() {
            return text.chars().for_each(|glyph| vte::Perform::print(self, glyph));
        }
        self.notice_jump();
        self.screen.print_ascii(text);
        self.drawn.push_str(text);
        self.last_glyph = text.chars().next_back();
    }

    pub fn is_drawing_lines(&self) -> bool {
        self.draws_lines[self.charset]
    }

    /// For the end of a plain line and the start of a prompt. Noise or a binary file must not leave the rest of the
    /// day's text as box corners.
    fn stop_drawing_lines(&mut self) {
        (self.charset, self.draws_lines[0]) = (0, false);
    }

    /// Some line editors place their cursor before each character, but keep to their row.
    fn notice_jump(&mut self) {
        if self.addressed_from.take().is_some_and(|row| row != self.screen.cursor.row) {
            self.emit(Event::Jumped);
        }
    }

    fn emit(&mut self, event: Event) {
        self.screen.lines.events.push(event);
    }

    fn line_feed(&mut self) {
        self.line_feeds += 1;
        if !self.screen.lines.is_edited() && self.screen.covered.is_none() {
            // Firmware often ends lines with a bare LF, and nobody wants the staircase. Full-screen
            // programs mean "down" by it, but they have moved the cursor about first.
            if self.screen.cursor.col != 0 {
                self.screen.carriage_return();
                self.drawn.push('\r');
            }
            self.stop_drawing_lines();
        }
        self.screen.line_feed();
        if let Some(row) = &mut self.addressed_from {
            *row = self.screen.cursor.row;
        }
        self.drawn.push('\n');
    }

    /// Whether a line editor has announced itself: by bracketed paste, by the cursor keys' mode, or by a mark.
    pub fn is_editing(&self) -> bool {
        self.is_in_own_prompt || [1, 2004].iter().any(|mode| self.screen.viewer_modes.contains(mode))
    }

    fn notice_editors_end(&mut self, was_editing: bool) {
        if was_editing && !self.is_editing() {
            self.editor_left_at.get_or_insert(self.drawn.len());
        }
    }

    fn set_private_mode(&mut self, mode: u16, on: bool) {
        let was_editing = self.is_editing();
        match mode {
            7 => self.screen.autowrap = on,
            47 | 1047 | 1049 => {
                if on != self.screen.covered.is_some() {
                    self.screen.use_alternate(on);
                    self.drawn.push_str(if on { "\x1b[?1049h\x1b[r" } else { "\x1b[?1049l\x1b[r" });
                    self.screen.draw_cursor(&mut self.drawn);
                }
                return;
            }
            1 | 25 | 2004 if on => _ = self.screen.viewer_modes.insert(mode),
            1 | 25 | 2004 => _ = self.screen.viewer_modes.remove(&mode),
            _ => return,
        }
        if mode == 2004 {
            self.stop_drawing_lines();
            self.emit(Event::BracketedPaste { is_on: on, before: self.screen.before_cursor().into_owned() });
        }
        let _ = write!(self.drawn, "\x1b[?{mode}{}", if on { 'h' } else { 'l' });
        self.notice_editors_end(was_editing);
    }

    fn answer(&mut self, action: char, request: usize) {
        let Screen { cursor, cols, rows, .. } = &self.screen;
        let reply = match (action, request) {
            ('n', 5) => "\x1b[0n".to_owned(),
            // BusyBox takes `ESC[1;5R` and `ESC[1;3R` for the start of Ctrl+Right or Alt+Right, and then drops ten keys.
            ('n', 6) if cursor.row == 0 && matches!(cursor.col + 1, 3 | 5) => format!("\x1b[01;{}R", cursor.col + 1),
            ('n', 6) => format!("\x1b[{};{}R", cursor.row + 1, (cursor.col + 1).min(*cols)),
            ('c', 0) => "\x1b[?1;2c".to_owned(),
            ('t', 18) => format!("\x1b[8;{};{cols}t", rows.len()),
            _ => return,
        };
        self.emit(Event::Reply(reply));
        if request == 6 {
            self.emit(Event::AskedPosition);
        }
    }

    /// Carries out a sequence that takes up to two numbers; false if it is not one we know.
    fn edit(&mut self, action: char, first: usize, second: usize) -> bool {
        let screen = &mut self.screen;
        let (cols, height, count) = (screen.cols, screen.rows.len(), first.max(1));
        let (top, bottom) = screen.region;
        let Cursor { col: unclamped, row, style } = screen.cursor;
        let col = unclamped.min(cols - 1);
        let above = row.saturating_sub(count).max(if row >= top { top } else { 0 });
        let below = (row + count).min(if row <= bottom { bottom } else { height });
        match (action, first) {
            ('A', _) => screen.move_to(col, above),
            ('B', _) => screen.move_to(col, below),
            ('C' | 'a', _) => screen.move_to(col + count, row),
            ('D', _) => screen.move_to(col.saturating_sub(count), row),
            ('E', _) => screen.move_to(0, below),
            ('F', _) => screen.move_to(0, above),
            ('G' | '`', _) => screen.move_to(count - 1, row),
            ('d', _) => screen.move_to(col, count - 1),
            ('H' | 'f', _) => {
                screen.move_to(second.max(1) - 1, count - 1);
                screen.lines.events.push(Event::Addressed);
                self.addressed_from.get_or_insert(row);
            }
            ('J', 0) => {
                // From the home position this clears the screen; after a return it is an editor's repaint.
                if (col, row) == (0, 0) && self.addressed_from.is_some() {
                    screen.report_rows(height);
                }
                screen.erase_in_row(unclamped, cols);
                screen.erase_rows(row + 1..height);
            }
            ('J', 1) => {
                screen.erase_in_row(0, col + 1);
                screen.erase_rows(0..row);
            }
            ('J', 2) => {
                screen.report_rows(height);
                screen.erase_rows(0..height);
                screen.lines.edited();
            }
            ('K', 0) => screen.erase_in_row(unclamped, cols),
            ('K', 1) => screen.erase_in_row(0, unclamped + 1),
            ('K', 2) => screen.erase_in_row(0, cols),
            ('X' | '@' | 'P', _) => {
                screen.move_to(col, row);
                match action {
                    'X' => screen.erase_in_row(col, col + count),
                    '@' => screen.rows[row].insert(col, count, style, cols),
                    _ => screen.rows[row].delete(col, count),
                }
            }
            ('L' | 'M', _) if (top..=bottom).contains(&row) => {
                // Some switches scroll by deleting the top row, in place of a line feed.
                if action == 'M' && row == 0 {
                    screen.report_rows(height);
                }
                match action {
                    'L' => screen.scroll_down(row, count),
                    _ => screen.scroll_up(row, count, false),
                }
                screen.move_to(0, row);
            }
            ('S' | 'T', _) => {
                match action {
                    'S' => screen.scroll_up(top, count, false),
                    _ => screen.scroll_down(top, count),
                }
                screen.lines.edited();
            }
            ('r', _) => {
                let last = if second == 0 { height } else { second.min(height) };
                if last > count {
                    screen.region = (count - 1, last - 1);
                    screen.move_to(0, 0);
                }
            }
            ('h' | 'l', 4) => screen.inserting = action == 'h',
            _ => return false,
        }
        true
    }

    fn restore_cursor(&mut self) {
        let saved = self.screen.saved;
        self.screen.move_to(saved.col, saved.row);
        self.screen.cursor.style = saved.style;
        // Spelled out, because a viewer that came after the save has nothing to restore.
        self.screen.draw_cursor(&mut self.drawn);
    }

    fn reset(&mut self) {
        let old = &mut self.screen;
        old.report_rows(old.rows.len());
        let mut screen = Screen::new(old.cols, old.rows.len());
        screen.lines.events = std::mem::take(&mut old.lines.events);
        screen.scrollback = std::mem::take(&mut old.scrollback);
        (screen.rows_scrolled, screen.now) = (old.rows_scrolled, old.now);
        self.screen = screen;
        (self.charset, self.draws_lines, self.is_in_own_prompt) = (0, [false; 2], false);
        // A soft reset and a clear: a real reset would take the person's scrollback with it.
        self.drawn.push_str("\x1b[?1049l\x1b[!p\x1b[H\x1b[2J");
    }
}

impl vte::Perform for Interpreter {
    #[inline]
    fn print(&mut self, mut glyph: char) {
        if self.is_drawing_lines() && ('_'..='~').contains(&glyph) {
            glyph = LINE_DRAWING.chars().nth(glyph as usize - '_' as usize).unwrap_or(glyph);
        }
        let Some(width) = glyph.width() else { return };
        self.notice_jump();
        self.screen.print(glyph, width.min(2));
        self.drawn.push(glyph);
        self.last_glyph = Some(glyph);
    }

    fn terminated(&self) -> bool {
        !self.is_in_sequence
    }

    fn execute(&mut self, byte: u8) {
        let Cursor { col, row, .. } = self.screen.cursor;
        match byte {
            b'\x08' => self.screen.move_to(col.min(self.screen.cols - 1).saturating_sub(1), row),
            b'\t' => self.screen.tab(),
            b'\r' => self.screen.carriage_return(),
            b'\n' | b'\x0b' | b'\x0c' => return self.line_feed(),
            b'\x0e' | b'\x0f' => return self.charset = usize::from(byte == b'\x0e'),
            _ => return,
        }
        self.drawn.push(byte.into());
    }

    fn csi_dispatch(&mut self, params: &vte::Params, prefix: &[u8], overflowed: bool, action: char) {
        self.is_in_sequence = false;
        let mut numbers = params.iter().map(|param| usize::from(param[0]));
        let (first, second) = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        match (prefix, action) {
            _ if overflowed => {}
            (b"", 'm') => {
                self.screen.cursor.style.apply(params);
                self.screen.cursor.style.write(&mut self.drawn);
                if self.screen.cursor.style.is_inverse() {
                    self.emit(Event::Highlighted);
                }
            }
            (b"?", 'h' | 'l') => params.iter().for_each(|mode| self.set_private_mode(mode[0], action == 'h')),
            (b"", 'n' | 'c' | 't') => self.answer(action, first),
            (b"", 's') => self.screen.saved = self.screen.cursor,
            (b"", 'u') => self.restore_cursor(),
            (b"", 'b') => {
                let repeated = self.last_glyph.into_iter().cycle().take(first.clamp(1, self.screen.cols));
                repeated.for_each(|glyph| self.print(glyph));
            }
            (b"", _) if self.edit(action, first, second) => {
                let _ = match action {
                    'H' | 'f' | 'r' => write!(self.drawn, "\x1b[{first};{second}{action}"),
                    _ => write!(self.drawn, "\x1b[{first}{action}"),
                };
            }
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, prefix: &[u8], _overflowed: bool, action: u8) {
        self.is_in_sequence = false;
        match (prefix, action) {
            (b"(", _) => self.draws_lines[0] = action == b'0',
            (b")", _) => self.draws_lines[1] = action == b'0',
            (b"", b'7') => self.screen.saved = self.screen.cursor,
            (b"", b'8') => self.restore_cursor(),
            (b"", b'D') => {
                self.screen.lines.edited();
                self.line_feed();
            }
            (b"", b'E') => {
                self.execute(b'\r');
                self.line_feed();
            }
            (b"", b'M') => {
                self.screen.reverse_index();
                self.drawn.push_str("\x1bM");
            }
            (b"", b'c') => self.reset(),
            _ => {}
        }
    }

    fn osc_dispatch(&mut self, params: &[&[u8]], _ended_by_bell: bool) {
        let [b"133", letter, options @ ..] = params else { return };
        if matches!(*letter, b"A" | b"C") {
            let was_editing = self.is_editing();
            self.is_in_own_prompt = *letter == b"A";
            return self.notice_editors_end(was_editing);
        }
        // A prompt's definition, as `set` prints it, has `$?` and the like where the numbers belong.
        if options.iter().any(|option| option.contains(&b'$') || option.contains(&b'%')) {
            return;
        }
        let number = |text: &[u8]| std::str::from_utf8(text).ok()?.parse::<u64>().ok();
        let named = |name: &[u8]| options.iter().find_map(|option| number(option.strip_prefix(name)?));
        let mark = match *letter {
            b"D" => Mark::CommandEnd(CommandEnd {
                exit_code: options.first().and_then(|code| number(code)?.try_into().ok()),
                pid: named(b"aid=").and_then(|pid| pid.try_into().ok()),
                count: named(b"n="),
                check: named(b"c="),
            }),
            b"B" => Mark::PromptEnd { count: named(b"n=") },
            _ => return,
        };
        self.stop_drawing_lines();
        let before = self.screen.before_cursor().into_owned();
        self.emit(Event::Mark { mark, before });
    }
}
