//! Goes back through a port's log for the lines that a filter wants, or for a summary of them.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::reader::{self, LogLine, Position};
use crate::base::error::Result;
use crate::sift::filter::{Filter, SEPARATOR, Selection, Verdict};
use crate::sift::kinds::{Kind, Kinds};
use crate::sift::summary::{Sifted, summarize};

/// The patience is asked again after so many bytes.
const BYTES_BETWEEN_LOOKS: usize = 64 * 1024;

pub struct Search<'a> {
    pub folder: &'a Path,
    pub before: Option<Position>,
    pub filter: Filter,
    /// Of hits, or of kinds.
    pub most: usize,
    /// In bytes.
    pub budget: usize,
    pub has_patience: &'a dyn Fn() -> bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Before {
    /// With this, `serial_log` gives the lines up to the example.
    before: String,
}

pub struct Found {
    pub lines: Vec<String>,
    pub sifted: Sifted<Before>,
    /// Where to go on, if there is more before.
    pub older: Option<Position>,
    /// Its patience ended with lines left that it would have looked at.
    pub has_stopped_early: bool,
}

impl Search<'_> {
    /// Offers each line until `take` refuses one. Returns where that one ends, and whether the patience had ended instead.
    fn walk(&self, mut take: impl FnMut(&LogLine<&str>, Verdict) -> bool) -> Result<(Option<Position>, bool)> {
        let (mut unasked, mut has_stopped_early) = (0, false);
        let older = reader::walk_back(self.folder, self.before, |line| {
            if unasked > BYTES_BETWEEN_LOOKS {
                (unasked, has_stopped_early) = (0, !(self.has_patience)());
            }
            unasked += line.raw.len() + 1;
            !has_stopped_early && take(line, self.filter.judge(|pattern| line.has(pattern)))
        })?;
        Ok((older, has_stopped_early))
    }

    /// The last hits, with their context. Blocks.
    pub fn lines(&self) -> Result<Found> {
        let (mut selection, mut lines) = (Selection::new(&self.filter), Vec::new());
        let (mut hits, mut used, mut unshown) = (0, 0, None);
        let (older, has_stopped_early) = self.walk(|line, verdict| {
            if hits == self.most && (verdict == Verdict::Hit || !selection.is_owed()) {
                return false;
            }
            let hidden = selection.hidden;
            let more = selection.offer(verdict, || (line.end(), self.shortened(line.raw)));
            used += more.iter().flatten().map(|(_, text)| text.len() + 3).sum::<usize>();
            if used > self.budget && hits > 0 {
                // The next page has this hit, and so needs the context that follows it.
                unshown = more.iter().flatten().next().map(|(end, _)| *end);
                selection.hidden = selection.hidden.min(hidden);
                return false;
            }
            hits += usize::from(verdict == Verdict::Hit);
            lines.extend(more.into_iter().map(|shown| shown.map_or(SEPARATOR.into(), |(_, text)| text)));
            true
        })?;
        lines.reverse();
        Ok(Found { lines, sifted: Sifted::hiding(selection.hidden), older: unshown.or(older), has_stopped_early })
    }

    fn shortened(&self, line: &str) -> String {
        match line.floor_char_boundary(self.budget) {
            cut if cut < line.len() => format!("{}[... {} bytes more in the file]", &line[..cut], line.len() - cut),
            _ => line.into(),
        }
    }

    /// Each kind's example is its latest line. Blocks.
    pub fn summary(&self) -> Result<Found> {
        let (mut kinds, mut filtered) = (Kinds::default(), 0);
        let (older, has_stopped_early) = self.walk(|line, verdict| {
            match verdict {
                Verdict::Hit => kinds.add(line.body(), (line.end(), line.stamp())),
                _ => filtered += 1,
            }
            true
        })?;
        let locate = |Kind { example, place: (end, stamp), .. }: &Kind<(Position, reader::Stamp)>| {
            (format!("{}  {example}", String::from_utf8_lossy(stamp)), Before { before: end.to_string() })
        };
        let mut sifted = summarize(kinds, (self.most, self.budget), locate);
        sifted.hidden += filtered;
        Ok(Found { lines: Vec::new(), sifted, older, has_stopped_early })
    }
}
