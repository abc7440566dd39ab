//! The arguments by which `serial_read` and `serial_log` choose what to show, and what a read then shows.

use std::time::{Duration, Instant, SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::control::refuse_strays;
use crate::base::error::Result;
use crate::port::transcript::Transcript;
use crate::sift::filter::{Filter, Verdict};
use crate::sift::kinds::Kinds;
use crate::sift::rows::{Layout, Line, Output};
use crate::sift::summary::{SUMMARY_BUDGET, Sifted, summarize};

const INCOMPLETE: &str = "The oldest lines are no longer in memory. serial_log with `summary` covers them too.";

#[derive(Deserialize, JsonSchema)]
pub struct Sifting {
    grep: Option<String>,
    exclude: Option<String>,
    #[schemars(range(max = 100))]
    context: Option<usize>,
    summary: Option<bool>,
}

impl Sifting {
    pub fn wants_summary(&self) -> bool {
        self.summary == Some(true)
    }

    pub fn filter(&self) -> Result<Filter> {
        let filter = Filter::new(self.grep.as_deref(), self.exclude.as_deref(), self.context.unwrap_or(0))?;
        refuse_strays("`summary`", &[("context", self.wants_summary() && filter.context > 0)], &[])?;
        Ok(filter)
    }

    pub fn given(&self) -> [(&'static str, bool); 3] {
        let is_given = |pattern: &Option<String>| pattern.as_ref().is_some_and(|pattern| !pattern.is_empty());
        [("grep", is_given(&self.grep)), ("exclude", is_given(&self.exclude)), ("summary", self.wants_summary())]
    }
}

#[derive(Serialize, JsonSchema)]
pub struct From {
    /// With this, `serial_read` gives the lines from the example on.
    from: u64,
}

/// How a read shows its lines, if not as they are.
pub enum View {
    Lines(Layout),
    /// With its budget, if the caller gave one.
    Summary(Filter, Option<usize>),
}

impl View {
    /// `transcripts` are in the order of the layout's ports. A megabyte takes milliseconds, and far more with a costly pattern.
    pub fn show(&self, transcripts: &[Transcript]) -> (Output, Sifted<From>) {
        match self {
            Self::Lines(layout) => {
                let (lines, earlier) = in_order_of_time(transcripts);
                let output = layout.lay_out(&lines, earlier);
                let sifted = Sifted::hiding(output.hidden);
                (output, sifted)
            }
            Self::Summary(filter, budget) => summary_of(&transcripts[0], filter, budget.unwrap_or(SUMMARY_BUDGET)),
        }
    }
}

/// Also returns the time of the last line before them.
fn in_order_of_time(transcripts: &[Transcript]) -> (Vec<Line<'_>>, Option<Duration>) {
    // One reading of the clock serves all lines, so that setting it changes no gap.
    let (now, since_epoch) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    let (mut lines, mut earlier) = (Vec::new(), None);
    for (port, transcript) in transcripts.iter().enumerate() {
        let time_of = |offset| since_epoch.checked_sub(now - transcript.time_of(offset)?);
        let (first, own) = (lines.len(), transcript.lines().chain(transcript.unfinished()));
        lines.extend(own.map(|(offset, text)| Line { text, port, offset, time: time_of(offset) }));
        let start = lines.get(first).map_or(transcript.end.offset, |line: &Line| line.offset);
        earlier = earlier.max(start.checked_sub(1).and_then(time_of));
    }
    lines.sort_by_key(|line| line.time);
    (lines, earlier)
}

fn summary_of(transcript: &Transcript, filter: &Filter, budget: usize) -> (Output, Sifted<From>) {
    let is_wanted = |line: &str| filter.judge(|pattern| pattern.is_match(line)) == Verdict::Hit;
    let (mut kinds, mut filtered) = (Kinds::default(), 0);
    for (offset, line) in transcript.lines() {
        if is_wanted(line) { kinds.add(line, offset) } else { filtered += 1 }
    }
    let mut sifted =
        summarize(kinds, (usize::MAX / 100, budget), |kind| (kind.example.clone(), From { from: kind.place }));
    sifted.hidden += filtered;
    if transcript.lost > 0 {
        sifted.warning = Some(INCOMPLETE);
    }
    // Half a line would pass for a rare kind, yet it may be a question, or the last words before a hang.
    let unfinished = transcript.unfinished().map_or("", |(_, line)| line);
    let text = if is_wanted(unfinished) { crate::port::activity::abridged(unfinished) } else { String::new() };
    (Output { text, ..Output::default() }, sifted)
}
