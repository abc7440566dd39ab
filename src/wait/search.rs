//! One search for a wait's patterns. One that could be slow runs on a thread of its own, so that it holds up no port.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::thread::JoinHandle;

use regex::Regex;

use super::Cues;

/// A pattern's parts times the text's bytes. At worst, this takes a third of a millisecond.
const MOST_WORK_AT_ONCE: usize = 50_000;

pub struct Search<'a> {
    /// Shared, since a copy of a pattern would have to learn its states anew.
    pub cues: Arc<Cues>,
    /// All that was printed, also what was overwritten at once.
    pub text: Cow<'a, str>,
    /// The finished lines as the terminal shows them, if edits may have made other text of them.
    pub edited_lines: Cow<'a, str>,
    /// The cursor's line.
    pub line: Cow<'a, str>,
}

#[derive(Default)]
pub struct Matches {
    pub wanted: Option<Range<usize>>,
    pub failure: Option<Range<usize>>,
}

#[derive(Default)]
pub struct Found {
    pub in_text: Matches,
    pub in_edited_lines: Matches,
    pub is_on_line: bool,
}

pub enum Begun {
    Done(Found),
    Running(JoinHandle<Found>),
}

pub fn is_quick(parts: usize, bytes: usize) -> bool {
    parts.saturating_mul(bytes) <= MOST_WORK_AT_ONCE
}

impl Search<'_> {
    /// `parts` are those of both patterns.
    pub fn begin(self, parts: usize) -> Begun {
        if is_quick(parts, self.text.len() + self.edited_lines.len() + self.line.len()) {
            return Begun::Done(self.run());
        }
        let [text, edited_lines, line] = [self.text, self.edited_lines, self.line].map(|text| text.into_owned().into());
        let search = Search { cues: self.cues, text, edited_lines, line };
        Begun::Running(std::thread::spawn(|| search.run()))
    }

    fn run(self) -> Found {
        let find = |pattern: &Option<Regex>, text: &str| Some(pattern.as_ref()?.find(text)?.range());
        let matches_in =
            |text| Matches { wanted: find(&self.cues.wanted, text), failure: find(&self.cues.failure, text) };
        Found {
            in_text: matches_in(&self.text),
            in_edited_lines: if self.edited_lines.is_empty() {
                Matches::default()
            } else {
                matches_in(&self.edited_lines)
            },
            is_on_line: self.cues.wanted.as_ref().is_some_and(|wanted| wanted.is_match(&self.line)),
        }
    }
}
