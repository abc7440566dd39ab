//! What the device's text looks like: to people, to a transfer that works out of their sight, and
//! with log messages taken out of the cursor's line.

pub mod clean_line;
pub mod kernel_clock;
mod messages;
mod receive;

use std::time::Instant;

use encoding_rs::UTF_8;

use super::Effect;
use crate::console::display::Display;
use crate::frames::block::Block;
use crate::term::decoding::Decoding;
use crate::term::{Event, Terminal};
use clean_line::CleanLine;

const LAST_LINE_BYTES: usize = 400;

/// The last `bytes` of `text`, or a few less.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

pub struct Screen {
    /// The one that the device's text goes to.
    pub display: Display,
    pub line: CleanLine,
    /// The ends of the last finished lines that held no log message, the latest first.
    pub last_lines: [String; 3],
    pub last_received: Instant,
    /// A transfer's data is passing, which is no text.
    pub is_binary: bool,
    /// Counts changes of size and removals of rows, after which viewers need a repaint.
    pub resizes: u64,
    pub effects: Vec<Effect>,
    pub decoding: Decoding,
    pub block: Block,
    /// The people's display, while a file transfer works on one of its own.
    set_aside: Option<Display>,
}

impl Screen {
    pub fn new(display: Display, now: Instant) -> Self {
        Self {
            display,
            line: CleanLine::new(now),
            last_lines: Default::default(),
            block: Block::default(),
            last_received: now,
            is_binary: false,
            resizes: 0,
            effects: Vec::new(),
            decoding: Decoding::new(UTF_8),
            set_aside: None,
        }
    }

    /// The display that people see, also during a transfer.
    pub fn shown(&self) -> &Display {
        self.set_aside.as_ref().unwrap_or(&self.display)
    }

    pub fn shown_mut(&mut self) -> &mut Display {
        self.set_aside.as_mut().unwrap_or(&mut self.display)
    }

    /// The terminal whose cursor line is free of log messages.
    pub fn clean(&self) -> &Terminal {
        self.line.terminal.as_ref().unwrap_or(&self.display.terminal)
    }

    pub fn is_hidden(&self) -> bool {
        self.set_aside.is_some()
    }

    pub fn keep_last_line(&mut self, line: &str) {
        self.last_lines.rotate_right(1);
        tail(line, LAST_LINE_BYTES).clone_into(&mut self.last_lines[0]);
    }

    pub fn resize(&mut self, cols: usize, rows: usize) {
        self.display.terminal.resize(cols, rows);
        self.resizes += 1;
    }

    /// They take `rows` on the screen, and began `from` this place of the transcript.
    pub fn remove_own_lines(&mut self, rows: usize, from: Option<u64>) {
        self.display.terminal.remove_rows_above(rows);
        self.display.label_own_lines(from.unwrap_or(u64::MAX));
        self.resizes += 1;
    }

    /// Adds a finished line of the device's to the transcript and the log.
    pub fn record(&mut self, line: String, carries_on: bool) {
        self.display.record(&line, carries_on);
        if self.set_aside.is_none() {
            self.effects.push(Effect::Log(line));
        }
    }

    /// Gives the device's terminal text of our own. Returns the lines that it finishes, which are recorded.
    pub fn draw(&mut self, text: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for event in self.display.feed(text) {
            if let Event::Line { text, carries_on } = event {
                lines.push(text.clone());
                self.record(text, carries_on);
            }
        }
        lines
    }

    /// Undoes the last few characters, which were ASCII.
    pub fn take_back(&mut self, count: usize) {
        let erasure = format!("\x1b[{count}D\x1b[{count}X");
        self.display.feed(&erasure);
        self.line.take_back(count, &erasure);
    }

    /// Draws text of our own where people see it. Lines that it finishes are logged.
    pub fn show(&mut self, text: &str) {
        let display = self.set_aside.as_mut().unwrap_or(&mut self.display);
        let open = display.terminal.take_open_sequence();
        for event in display.feed(text) {
            if let Event::Line { text, carries_on } = event {
                display.record(&text, carries_on);
                self.effects.push(Effect::Log(text));
            }
        }
        display.terminal.resume_sequence(open);
    }

    /// Keeps what follows off the screen and out of the log, but for log messages.
    pub fn hide(&mut self) {
        if self.set_aside.is_none() {
            let mut private = Display::new(self.display.terminal.size(), 0);
            private.feed(&self.display.terminal.before_cursor());
            private.terminal.resume_sequence(self.display.terminal.take_open_sequence());
            self.set_aside = Some(std::mem::replace(&mut self.display, private));
        }
    }

    /// Ends [`Screen::hide`], with the device's present line in place of whatever was shown meanwhile.
    /// The note above it is drawn, but is no part of the device's output.
    pub fn reveal(&mut self, note: Option<&str>) {
        let Some(mut shown) = self.set_aside.take() else { return };
        if let Some(note) = note {
            shown.feed(&format!("\r\x1b[K[uartist] {note}\r\n"));
        }
        let line = self.clean().before_cursor().into_owned();
        shown.terminal.resume_sequence(self.display.terminal.take_open_sequence());
        self.display = shown;
        self.show(&format!("\r\x1b[K{line}"));
    }
}
