//! The kinds that a result has room for, and a count of the rest.

use std::cmp::Reverse;
use std::collections::HashMap;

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
    mut kinds: Kinds<P>,
    (most, budget): (usize, usize),
    locate: impl Fn(&Kind<P>) -> (String, W),
) -> Sifted<W> {
    let mut sifted = Sifted::hiding(kinds.lines);
    (sifted.hidden_errors, sifted.warning) = (kinds.error_lines, kinds.has_overflowed.then_some(OVERFLOWED));
    let Ranking { errors, rare, common } = kinds.rank();
    let [errors, rare, common] =
        [errors, rare, common].map(|list| Vec::from_iter(list.iter().map(|ranked| ranked.kind)));
    let mut commonest = [&common[..], &errors].concat();
    commonest.sort_by_key(|kind| Reverse(kind.count));
    let (mut chosen, mut used) = (HashMap::new(), 0);
    // Each list first gets its share, so that many errors hide no odd line, and neither hides what the flood is made of.
    for percentages in [[50, 75, 100], [100; 3]] {
        for (list, percentage) in [&errors, &rare, &commonest].into_iter().zip(percentages) {
            for kind in list {
                if chosen.contains_key(&kind.order) {
                    continue;
                }
                let entry = Entry::of(kind, locate(kind));
                let size = serde_json::json!(entry).to_string().len() + 1;
                let is_full = used + size > budget * percentage / 100 || chosen.len() >= most * percentage / 100;
                if is_full && !chosen.is_empty() {
                    break;
                }
                used += size;
                sifted.hidden -= kind.count;
                sifted.hidden_errors -= if kind.level.is_error() { kind.count } else { 0 };
                chosen.insert(kind.order, entry);
            }
        }
    }
    let in_order = [errors, rare, common].into_iter().flatten().filter_map(|kind| chosen.remove(&kind.order));
    Sifted { kinds: Some(in_order.collect()), ..sifted }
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
