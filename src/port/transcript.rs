//! A copy of a console's lines from some place on, to be worked through off the hub's thread.

use std::ops::Range;
use std::time::Instant;

use super::Port;
use super::line_times::LineTimes;
use crate::console::display::Place;

#[derive(Default)]
pub struct Transcript {
    /// The finished lines.
    text: String,
    /// Its `offset` is that of their end.
    pub end: Place,
    /// The bytes that were asked for, and are no longer held.
    pub lost: u64,
    pub prompt: Option<String>,
    /// What the caller has seen of the first line.
    seen: String,
    /// The lines with which we set the console up.
    own_spans: Vec<Range<u64>>,
    times: LineTimes,
}

impl Port {
    /// Empty unless the port is a console.
    pub fn transcript_since(&self, place: &Place) -> Transcript {
        self.look(|shared| {
            let Some(observer) = shared.observed.observer() else { return Transcript::default() };
            let display = observer.shown();
            let mut text = display.lines_since(place.offset);
            let mut lost = display.transcript.start().saturating_sub(place.offset);
            if lost > 0 {
                // The end of a line would pass for a line of a rare kind.
                text.drain(..text.find('\n').map_or(0, |end| end + 1));
                lost = (display.line_offset() - place.offset).saturating_sub(text.len() as u64);
            }
            Transcript {
                text,
                end: display.place(),
                lost,
                prompt: observer.prompt().map(String::from),
                seen: if lost > 0 { String::new() } else { place.seen.clone() },
                own_spans: display.own_spans.iter().filter(|span| span.end > place.offset).cloned().collect(),
                times: shared.line_times.since(place.offset.saturating_sub(1)),
            }
        })
    }
}

impl Transcript {
    /// Leaves out what came after `place`.
    pub fn until(mut self, place: &Place) -> Self {
        let later = self.end.offset.saturating_sub(place.offset) as usize;
        self.text.truncate(self.text.floor_char_boundary(self.text.len().saturating_sub(later)));
        Self { end: place.clone(), ..self }
    }

    /// The finished lines that are news, each with its offset. One that has grown since it was seen comes whole.
    pub fn lines(&self) -> impl Iterator<Item = (u64, &str)> {
        // Counted from the end, since a place within a character has made the start longer.
        let mut left = self.text.len() as u64;
        let with_offsets = self.text.split_inclusive('\n').map(move |line| {
            let offset = self.end.offset.saturating_sub(left);
            left -= line.len() as u64;
            (offset, line.trim_end_matches('\n'))
        });
        let is_seen = |line: &str| !self.seen.is_empty() && line.trim_end() == self.seen.trim_end();
        with_offsets
            .skip(usize::from(self.text.lines().next().is_some_and(is_seen)))
            .filter(|(offset, _)| !self.own_spans.iter().any(|span| span.contains(offset)))
    }

    /// The cursor's line, if it is news.
    pub fn unfinished(&self) -> Option<(u64, &str)> {
        let is_seen = self.text.is_empty() && self.end.seen == self.seen;
        if is_seen || self.end.seen.is_empty() { None } else { Some((self.end.offset, &self.end.seen)) }
    }

    pub fn time_of(&self, offset: u64) -> Option<Instant> {
        self.times.at(offset)
    }
}
