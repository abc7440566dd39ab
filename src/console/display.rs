//! What a person sees: the terminal, the stream that viewers follow, and the transcript of lines.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;
use std::time::Instant;

use super::capture::{Capture, Excerpt, fitting};
use crate::base::ring::Ring;
use crate::term::{Event, Terminal, between_sequences};

/// While nobody follows the stream. Most of a large bench's ports are only logged.
const DRAWN_BYTES: usize = 32 * 1024;
const FOLLOWED_DRAWN_BYTES: usize = 512 * 1024;
/// As many as the page keeps, so that a repaint takes none from it.
const PAGES_SCROLLBACK: usize = 10_000;
const TRANSCRIPT_BYTES: usize = 1024 * 1024;
const EDITOR_ENDS_KEPT: usize = 16;
const OWN_SPANS_KEPT: usize = 256;
/// It is white space, and ends no line.
pub const CURSOR_MOVED: char = '\r';

/// How far a caller has read the transcript.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Place {
    /// The start of the line that was unfinished then.
    pub offset: u64,
    /// How that line read. It is not counted in `offset`, because the device may yet rewrite it.
    pub seen: String,
}

/// Who reads what is drawn, and so has more of it kept from then on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Follower {
    Wait,
    Viewer,
}

/// Where a line editor let go of its line, so that nothing after it is echo.
#[derive(Clone, Copy)]
pub struct EditorEnd {
    pub drawn_offset: u64,
    pub line_offset: u64,
    /// The echo's last row was still to be ended.
    pub is_within_line: bool,
}

pub struct Display {
    pub terminal: Terminal,
    /// What viewers draw. Waits match on it too, so text that was overwritten at once still counts.
    pub drawn: Ring,
    pub transcript: Ring,
    /// The lines of the transcript that set the console up, the oldest first.
    pub own_spans: VecDeque<Range<u64>>,
    /// Kept once there has been a viewer. Each time is that of the lines which end from that offset of `drawn` on.
    pub line_times: Option<VecDeque<(u64, Instant)>>,
    scratch: String,
    editor_ends: VecDeque<EditorEnd>,
}

impl Display {
    /// The transcript begins at `offset`.
    pub(super) fn new((cols, rows): (usize, usize), offset: u64) -> Self {
        Self {
            terminal: Terminal::new(cols, rows),
            drawn: Ring::new(DRAWN_BYTES),
            transcript: Ring::starting_at(offset, TRANSCRIPT_BYTES),
            own_spans: VecDeque::new(),
            line_times: None,
            scratch: String::new(),
            editor_ends: VecDeque::new(),
        }
    }

    pub(super) fn keep_for(&mut self, follower: Follower) {
        self.drawn.grow_to(FOLLOWED_DRAWN_BYTES);
        if follower == Follower::Viewer {
            self.terminal.keep_scrollback(PAGES_SCROLLBACK);
            self.line_times.get_or_insert_default();
        }
    }

    pub(super) fn feed(&mut self, text: &str) -> Vec<Event> {
        self.scratch.clear();
        let was_within_line = self.terminal.is_editing() && !self.terminal.cursor_line().is_empty();
        let events = self.terminal.feed(text, &mut self.scratch);
        if let Some(length) = self.terminal.take_editors_end() {
            if self.editor_ends.len() == EDITOR_ENDS_KEPT {
                self.editor_ends.pop_front();
            }
            let has_printed = between_sequences(&self.scratch[..length]).any(|(_, text)| !text.trim().is_empty());
            self.editor_ends.push_back(EditorEnd {
                drawn_offset: self.drawn.end() + length as u64,
                line_offset: self.line_offset(),
                is_within_line: was_within_line || has_printed,
            });
        }
        if let (Some(times), Some(time)) = (&mut self.line_times, self.terminal.line_time())
            && times.back().is_none_or(|last| last.1 != time)
        {
            while times.pop_front_if(|oldest| oldest.0 < self.drawn.start()).is_some() {}
            times.push_back((self.drawn.end(), time));
        }
        self.drawn.push(self.scratch.as_bytes());
        events
    }

    pub(super) fn record(&mut self, line: &str, carries_on: bool) {
        self.transcript.push(line.as_bytes());
        if !carries_on {
            self.transcript.push(b"\n");
        }
    }

    pub fn knows_editor_ends_after(&self, drawn_offset: u64) -> bool {
        self.editor_ends.len() < EDITOR_ENDS_KEPT || self.editor_ends[0].drawn_offset < drawn_offset
    }

    /// The first since that much had been drawn.
    pub fn editor_end_after(&self, drawn_offset: u64) -> Option<EditorEnd> {
        self.editor_ends.iter().find(|end| end.drawn_offset >= drawn_offset).copied()
    }

    pub fn line_offset(&self) -> u64 {
        self.transcript.end()
    }

    pub fn unfinished(&self) -> Cow<'_, str> {
        if self.terminal.is_alternate() { "".into() } else { self.terminal.cursor_line() }
    }

    pub fn place(&self) -> Place {
        Place { offset: self.transcript.end(), seen: self.unfinished().into_owned() }
    }

    /// Everything after `place`, and how many bytes of it are no longer held.
    pub fn since(&self, place: &Place) -> (String, u64) {
        self.with_unfinished(self.lines_since(place.offset), place)
    }

    /// As [`Display::since`], without the lines with which we set the console up.
    pub fn news_since(&self, place: &Place) -> (String, u64) {
        let (mut lines, mut from) = (Vec::new(), place.offset.max(self.transcript.start()));
        for span in &self.own_spans {
            lines.extend(self.transcript.read(from, span.start.saturating_sub(from) as usize));
            from = from.max(span.end);
        }
        lines.extend(self.transcript.since(from).iter());
        self.with_unfinished(String::from_utf8_lossy(&lines).into_owned(), place)
    }

    pub(super) fn label_own_lines(&mut self, from: u64) {
        if self.own_spans.len() == OWN_SPANS_KEPT {
            self.own_spans.pop_front();
        }
        self.own_spans.push_back(from.min(self.line_offset())..self.line_offset());
    }

    fn with_unfinished(&self, mut text: String, place: &Place) -> (String, u64) {
        let lost = self.transcript.start().saturating_sub(place.offset);
        text.push_str(&self.unfinished());
        // An edited line is recorded without its trailing spaces.
        let seen = [place.seen.as_str(), place.seen.trim_end()].into_iter().find(|seen| text.starts_with(seen));
        if let Some(seen) = seen.filter(|seen| !seen.is_empty() && lost == 0) {
            text.drain(..seen.len() + usize::from(text[seen.len()..].starts_with('\n')));
        }
        (text, lost)
    }

    /// The head and tail of `text`, which began at `offset`, without its final newline.
    pub fn excerpt(text: &str, offset: u64, budget: usize) -> Excerpt {
        let mut capture = Capture::new(budget, offset);
        capture.push(text.strip_suffix('\n').unwrap_or(text));
        capture.take(0)
    }

    /// As much as fits from `offset` on, and the offset at which the next page starts.
    pub fn page(&self, offset: u64, budget: usize) -> (String, u64) {
        let offset = offset.clamp(self.transcript.start(), self.transcript.end());
        let bytes = self.transcript.read(offset, budget + 4);
        let partial = bytes.iter().take_while(|&&byte| byte & 0xC0 == 0x80).count();
        let text = bytes[partial..].utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let mut text = &text[..fitting(text.chars(), budget)];
        let start = offset + partial as u64;
        if start + (text.len() as u64) < self.transcript.end() {
            text = text.rfind('\n').map_or(text, |end| &text[..=end]);
        }
        (text.to_owned(), start + text.len() as u64)
    }

    /// Adds the characters printed from `offset` of the drawn stream on, with a [`CURSOR_MOVED`] between those that
    /// are no neighbours on the screen. Returns whether the finished lines may read otherwise.
    pub fn push_printed_since(&self, offset: u64, text: &mut String) -> bool {
        let drawn = self.drawn.since(offset);
        let (drawn, mut is_edited) = (String::from_utf8_lossy(&drawn), false);
        for (action, piece) in between_sequences(&drawn) {
            is_edited |= action.is_some_and(|action| action != b'm');
            // Not at a move to a row and column, by which some firmware places each letter of a word.
            if matches!(action, Some(b'A'..=b'D' | b'G')) {
                push_move(text);
            }
            for (index, part) in piece.split(['\r', '\x08']).enumerate() {
                if part.starts_with('\n') {
                    text.truncate(text.trim_end_matches(CURSOR_MOVED).len());
                } else if index > 0 {
                    is_edited = true;
                    push_move(text);
                }
                text.push_str(part);
            }
        }
        is_edited
    }

    /// The finished lines from `offset` on.
    pub fn lines_since(&self, offset: u64) -> String {
        String::from_utf8_lossy(&self.transcript.since(offset)).into_owned()
    }
}

fn push_move(text: &mut String) {
    if !text.is_empty() && !text.ends_with(['\n', CURSOR_MOVED]) {
        text.push(CURSOR_MOVED);
    }
}
