//! The cursor's line as it would be if no log message had cut into it.
//!
//! The line's text is kept as received. When it turns out to end in a message, the part before the
//! message is played into a terminal of its own, which then gets the rest of the line too.

use std::time::Instant;

use crate::base::pattern::fixed;
use crate::term::{Event, Terminal};

const LONGEST_RAW: usize = 256 * 1024;
const LONGEST_REPLAY: usize = 4096;
/// Enough to reach back past a message that trickled in.
const ARRIVALS_KEPT: usize = 512;

pub struct CleanLine {
    pub raw: String,
    /// So much of `raw` came before a prompt that was believed, and so begins no message.
    pub settled: usize,
    /// The length of `raw` after each read, and that read's time.
    arrivals: Vec<(usize, Instant)>,
    pub terminal: Option<Terminal>,
    /// When anything but a log message last came.
    pub changed_at: Instant,
    pub began_at: Instant,
    /// The last message ended in LF, so a CR that follows is still part of it.
    pub return_may_follow: bool,
}

impl CleanLine {
    pub fn new(now: Instant) -> Self {
        Self {
            raw: String::new(),
            settled: 0,
            arrivals: Vec::new(),
            terminal: None,
            changed_at: now,
            began_at: now,
            return_may_follow: false,
        }
    }

    /// Returns its own terminal's events, while there is one.
    pub fn push(&mut self, segment: &str, now: Instant) -> Option<Vec<Event>> {
        if self.raw.len() > LONGEST_RAW {
            self.raw.drain(..self.raw.ceil_char_boundary(LONGEST_RAW / 2));
            self.settled = 0;
            self.arrivals.clear();
        }
        if self.arrivals.len() == ARRIVALS_KEPT {
            self.arrivals.drain(..ARRIVALS_KEPT / 2);
        }
        self.raw.push_str(segment);
        self.arrivals.push((self.raw.len(), now));
        self.changed_at = now;
        self.terminal.as_mut().map(|terminal| terminal.feed(segment, &mut String::new()))
    }

    /// Takes out the message that begins at byte `at`, and returns it as received.
    pub fn cut(&mut self, at: usize, (cols, rows): (usize, usize)) -> String {
        let message = self.raw.split_off(at);
        let kept = self.arrivals.partition_point(|arrival| arrival.0 < at);
        self.changed_at = self.arrivals.get(kept).filter(|_| at > 0).map_or(self.began_at, |arrival| arrival.1);
        self.drop_overwritten();
        self.arrivals = vec![(self.raw.len(), self.changed_at)];
        self.terminal = (at > 0).then(|| {
            let mut terminal = Terminal::new(cols, rows);
            terminal.feed(&self.raw, &mut String::new());
            terminal
        });
        message
    }

    /// A progress bar would otherwise be played from its start for each message. Its last few states make its line.
    fn drop_overwritten(&mut self) {
        if self.raw.len() <= LONGEST_REPLAY || fixed!(r"\x1b\[[0-9]*A").is_match(&self.raw) {
            return;
        }
        let older = &self.raw.as_bytes()[..self.raw.len() - LONGEST_REPLAY / 4];
        let returns = memchr::memchr_iter(b'\r', &self.raw.as_bytes()[older.len()..]).count();
        if let Some(start) = memchr::memrchr(b'\r', older).filter(|_| returns > 1) {
            self.raw.drain(..start);
            self.settled = 0;
        }
    }

    /// Drops the last `count` bytes, which `erasure` takes off a terminal.
    pub fn take_back(&mut self, count: usize, erasure: &str) {
        let length = self.raw.len() - count;
        self.raw.truncate(length);
        for (end, _) in self.arrivals.iter_mut().rev().take_while(|(end, _)| *end > length) {
            *end = length;
        }
        if let Some(terminal) = &mut self.terminal {
            terminal.feed(erasure, &mut String::new());
        }
    }

    /// Goes on as if the line were empty, whatever the display shows on it.
    pub fn begin_anew(&mut self, (cols, rows): (usize, usize)) {
        self.next_line(self.changed_at);
        self.terminal = Some(Terminal::new(cols, rows));
    }

    pub fn next_line(&mut self, now: Instant) {
        self.raw.clear();
        self.arrivals.clear();
        (self.terminal, self.settled, self.began_at) = (None, 0, now);
    }
}
