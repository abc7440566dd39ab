//! One search for a wait's patterns. One that could be slow runs on a thread of its own, so that it holds up no port.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::thread::JoinHandle;

use regex::Regex;

use super::wait::Cues;
use crate::scheduling::make_way_for_ports;

/// A pattern's parts times the text's bytes. At worst, this takes a third of a millisecond.
const MOST_WORK_AT_ONCE: usize = 50_000;

pub struct Search<'a> {
    /// Shared, since a copy of a pattern would have to learn its states anew.
    pub cues: Arc<Cues>,
    pub text: Cow<'a, str>,
    /// The cursor's line.
    pub line: Cow<'a, str>,
}

#[derive(Default)]
pub struct Found {
    pub wanted: Option<Range<usize>>,
    pub failure: Option<Range<usize>>,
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
        if is_quick(parts, self.text.len() + self.line.len()) {
            return Begun::Done(self.run());
        }
        let search =
            Search { cues: self.cues, text: self.text.into_owned().into(), line: self.line.into_owned().into() };
        Begun::Running(std::thread::spawn(|| {
            make_way_for_ports();
            search.run()
        }))
    }

    fn run(self) -> Found {
        let find = |pattern: &Option<Regex>, text: &str| Some(pattern.as_ref()?.find(text)?.range());
        Found {
            wanted: find(&self.cues.wanted, &self.text),
            failure: find(&self.cues.failure, &self.text),
            is_on_line: self.cues.wanted.as_ref().is_some_and(|wanted| wanted.is_match(&self.line)),
        }
    }
}
