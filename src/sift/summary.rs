//! The kinds that a result has room for, and a count of the rest.

use schemars::JsonSchema;
use serde::Serialize;

use super::kinds::{Kind, Kinds, Ranking};
use super::level::Level;

/// With the other fields, a result stays under 2 KB.
pub const SUMMARY_BUDGET: usize = 1500;
const OVERFLOWED: &str = "There are too many kinds to count them all, so a `count` may be too low.";

#[derive(Serialize, JsonSchema)]
pub struct Entry<W> {
    count: u64,
    /// `error` or `warning`.
    #[serde(skip_serializing_if = "Option::is_none")]
    level: Option<&'static str>,
    example: String,
    /// Where to read the example among its neighbours.
    #[serde(flatten)]
    whereabouts: W,
}

/// What a result says of the lines that it has looked at and does not show.
#[derive(Serialize, JsonSchema)]
pub struct Sifted<W> {
    /// With `summary`: errors, then rare kinds, then the commonest.
    #[serde(skip_serializing_if = "Option::is_none")]
    kinds: Option<Vec<Entry<W>>>,
    /// Lines that `grep` or `exclude` left out, or whose kind is not listed.
    #[serde(skip_serializing_if = "crate::is_default", default)]
    pub hidden: u64,
    /// Errors whose kind is not listed.
    #[serde(skip_serializing_if = "crate::is_default", default)]
    hidden_errors: u64,
    #[serde(skip)]
    pub warning: Option<&'static str>,
}

impl<W> Sifted<W> {
    pub fn hiding(hidden: u64) -> Self {
        Self { kinds: None, hidden, hidden_errors: 0, warning: None }
    }
}

/// Up to `most` kinds in `budget` bytes of JSON, though always one. `locate` gives a kind's example and where it is.
pub fn summarize<P, W: Serialize>(
    kinds: &Kinds<P>,
    (most, budget): (usize, usize),
    locate: impl Fn(&Kind<P>) -> (String, W),
) -> Sifted<W> {
    let Ranking { errors, rare, common } = kinds.ranking();
    let (lists, mut chosen) = ([errors, rare, common], [Vec::new(), Vec::new(), Vec::new()]);
    let (mut used, mut count) = (0, 0);
    // Each list first gets its share, so that many errors hide no odd line, and neither hides what the flood is made of.
    for percentages in [[50, 75, 100], [100; 3]] {
        for ((list, entries), percentage) in lists.iter().zip(&mut chosen).zip(percentages) {
            for ranked in &list[entries.len()..] {
                let entry = Entry::of(ranked.kind, locate(ranked.kind));
                let size = serde_json::json!(entry).to_string().len() + 1;
                if count > 0 && (used + size > budget * percentage / 100 || count >= most * percentage / 100) {
                    break;
                }
                (used, count) = (used + size, count + 1);
                entries.push(entry);
            }
        }
    }
    let lines_in = |entries: &[Entry<W>]| entries.iter().map(|entry| entry.count).sum::<u64>();
    let hidden_errors = kinds.error_lines - lines_in(&chosen[0]);
    let entries: Vec<Entry<W>> = chosen.into_iter().flatten().collect();
    Sifted {
        hidden: kinds.lines - lines_in(&entries),
        hidden_errors,
        kinds: Some(entries),
        warning: kinds.has_overflowed.then_some(OVERFLOWED),
    }
}

impl<W> Entry<W> {
    fn of<P>(kind: &Kind<P>, (example, whereabouts): (String, W)) -> Self {
        let level = match kind.level {
            Level::Error | Level::LikelyError => Some("error"),
            Level::Warning => Some("warning"),
            Level::Suspect | Level::Plain => None,
        };
        Self { count: kind.count, level, example, whereabouts }
    }
}
