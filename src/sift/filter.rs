//! `grep`, `exclude` and `context`, for lines that come in either direction.

use std::collections::VecDeque;

use regex::Regex;

use crate::base::error::{Error, Result};
use crate::base::pattern;

/// Stands between two hits whose contexts don't meet, as in grep.
pub const SEPARATOR: &str = "--";

#[derive(Clone, Default)]
pub struct Filter {
    grep: Option<Regex>,
    exclude: Option<Regex>,
    pub context: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Hit,
    /// It is shown only beside a hit.
    Miss,
    Excluded,
}

impl Filter {
    /// Clients send "" for a pattern that they have none of.
    pub fn new(grep: Option<&str>, exclude: Option<&str>, context: usize) -> Result<Self> {
        let compile = |argument, source: Option<&str>| {
            source.filter(|source| !source.is_empty()).map(|source| pattern::compile(argument, source)).transpose()
        };
        let filter = Self { grep: compile("grep", grep)?, exclude: compile("exclude", exclude)?, context };
        if context > 0 && filter.grep.is_none() {
            return Err(Error::invalid("`context` needs `grep`: it is the number of lines around each hit."));
        }
        Ok(filter)
    }

    pub fn hides_nothing(&self) -> bool {
        self.grep.is_none() && self.exclude.is_none()
    }

    /// `matches` says whether a pattern is in the line.
    pub fn judge(&self, matches: impl Fn(&Regex) -> bool) -> Verdict {
        if self.exclude.as_ref().is_some_and(&matches) {
            Verdict::Excluded
        } else if self.grep.as_ref().is_none_or(&matches) {
            Verdict::Hit
        } else {
            Verdict::Miss
        }
    }
}

/// Takes each line with its verdict, and gives back those to show.
pub struct Selection<T> {
    context: usize,
    /// The last misses, which the next hit would bring with it.
    held: VecDeque<T>,
    /// How many more misses belong to the last hit.
    owed: usize,
    /// None before the first hit. Then, whether a miss has been dropped since the last one.
    has_gap: Option<bool>,
    /// The lines that have not been given back.
    pub hidden: u64,
}

impl<T> Selection<T> {
    pub fn new(filter: &Filter) -> Self {
        Self { context: filter.context, held: VecDeque::new(), owed: 0, has_gap: None, hidden: 0 }
    }

    /// Whether the last hit still lacks some of its context.
    pub fn is_owed(&self) -> bool {
        self.owed > 0
    }

    /// None in the result stands for the [`SEPARATOR`]. Most lines of a search are never made.
    pub fn offer(&mut self, verdict: Verdict, line: impl FnOnce() -> T) -> Vec<Option<T>> {
        match verdict {
            Verdict::Hit => {
                let separator = (self.has_gap.replace(false) == Some(true)).then_some(None);
                (self.hidden, self.owed) = (self.hidden - self.held.len() as u64, self.context);
                return separator.into_iter().chain(self.held.drain(..).chain([line()]).map(Some)).collect();
            }
            Verdict::Miss if self.owed > 0 => {
                self.owed -= 1;
                return vec![Some(line())];
            }
            Verdict::Miss if self.context > 0 => {
                if self.held.len() == self.context {
                    self.held.pop_front();
                    self.has_gap = self.has_gap.and(Some(true));
                }
                self.held.push_back(line());
            }
            Verdict::Miss | Verdict::Excluded => {}
        }
        self.hidden += 1;
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn it_shows_what_is_near_a_hit_and_counts_the_rest(lines in "[hmmmx]{0,40}", context in 0..4usize) {
            let filter = Filter::new(Some("[hx]"), Some("x"), context).unwrap();
            let (mut selection, mut shown) = (Selection::new(&filter), Vec::new());
            for at in 0..lines.len() {
                shown.extend(selection.offer(filter.judge(|pattern| pattern.is_match(&lines[at..=at])), || at));
            }
            let kept: Vec<(usize, char)> = lines.char_indices().filter(|line| line.1 != 'x').collect();
            let is_near = |&at: &usize| (0..kept.len()).any(|hit| kept[hit].1 == 'h' && hit.abs_diff(at) <= context);
            let near: Vec<usize> = (0..kept.len()).filter(is_near).collect();
            let mut expected = Vec::new();
            for (index, &at) in near.iter().enumerate() {
                if context > 0 && index > 0 && near[index - 1] + 1 < at {
                    expected.push(None);
                }
                expected.push(Some(kept[at].0));
            }
            prop_assert_eq!((shown, selection.hidden as usize), (expected, lines.len() - near.len()));
        }
    }
}
