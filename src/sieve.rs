//! Rules out most texts that a regex can't match, at a fraction of its cost.
//!
//! Each line from each device meets patterns of a hundred alternatives, which is too many for the regex crate's own
//! shortcuts. Every alternative must have some literal at the start of the line, or somewhere in it.

use std::cmp::Reverse;

use regex_automata::util::prefilter::Prefilter;
use regex_automata::{MatchKind, Span};
use regex_syntax::hir::literal::Extractor;
use regex_syntax::hir::{Hir, HirKind, Look};

/// The vectorised search takes up to 64 literals, and tells them apart by their first four bytes.
const TELLING_BYTES: usize = 4;
const LONGEST_LITERAL: usize = 8;
const MOST_LITERALS_EACH: usize = 16;

#[derive(Debug)]
pub struct Sieve {
    at_start: Option<Prefilter>,
    anywhere: Option<Prefilter>,
}

/// A match has one of these.
#[derive(Default)]
struct Literals {
    at_start: Vec<Vec<u8>>,
    anywhere: Vec<Vec<u8>>,
}

impl Sieve {
    /// None if an alternative needs no literal. `^` is the start of any line.
    pub fn for_regex(source: &str) -> Option<Self> {
        let mut literals = Literals::default();
        literals.add(&regex_syntax::ParserBuilder::new().multi_line(true).build().parse(source).ok()?)?;
        let search_for = |mut literals: Vec<Vec<u8>>| {
            literals.sort();
            literals.dedup_by(|longer, shorter| longer.starts_with(shorter));
            if literals.is_empty() { Some(None) } else { Prefilter::new(MatchKind::LeftmostFirst, &literals).map(Some) }
        };
        Some(Self { at_start: search_for(literals.at_start)?, anywhere: search_for(literals.anywhere)? })
    }

    pub fn lets_through(&self, text: &str) -> bool {
        let bytes = text.as_bytes();
        let from = |start| Span { start, end: bytes.len() };
        if let Some(literals) = &self.at_start {
            let mut starts = std::iter::once(0).chain(memchr::memchr_iter(b'\n', bytes).map(|end| end + 1));
            if starts.any(|start| literals.prefix(bytes, from(start)).is_some()) {
                return true;
            }
        }
        self.anywhere.as_ref().is_some_and(|literals| literals.find(bytes, from(0)).is_some())
    }
}

impl Literals {
    fn add(&mut self, pattern: &Hir) -> Option<()> {
        let parts = match pattern.kind() {
            HirKind::Alternation(alternatives) => return alternatives.iter().try_for_each(|each| self.add(each)),
            HirKind::Capture(group) => return self.add(&group.sub),
            HirKind::Concat(parts) => parts.as_slice(),
            _ => std::slice::from_ref(pattern),
        };
        if matches!(parts[0].kind(), HirKind::Look(Look::StartLF | Look::Start))
            && let Some(literals) = first_literals(parts, usize::from(u8::MAX))
        {
            self.at_start.extend(literals);
            return Some(());
        }
        let choices = (0..parts.len()).filter_map(|first| first_literals(&parts[first..], MOST_LITERALS_EACH));
        let rarity = |literals: &Vec<Vec<u8>>| {
            let shortest = literals.iter().map(Vec::len).min().unwrap_or(LONGEST_LITERAL);
            (shortest.min(TELLING_BYTES), Reverse(literals.len()), shortest)
        };
        self.anywhere.extend(choices.max_by_key(rarity)?);
        Some(())
    }
}

/// A match of these parts in a row begins with one of the literals.
fn first_literals(parts: &[Hir], most: usize) -> Option<Vec<Vec<u8>>> {
    let start = Hir::concat(parts[..parts.len().min(LONGEST_LITERAL)].to_vec());
    let found = Extractor::new().limit_literal_len(LONGEST_LITERAL).limit_total(most).extract(&start);
    let literals: Vec<Vec<u8>> = found.literals()?.iter().map(|literal| literal.as_bytes().to_vec()).collect();
    if literals.iter().any(Vec::is_empty) { None } else { Some(literals) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn pattern() -> impl Strategy<Value = String> {
        r"[abé]{1,3}|\[ab\]|\[\^a\]|[.^$]|\\n|\\b|\\A".prop_recursive(4, 24, 4, |inner| {
            prop_oneof![
                3 => prop::collection::vec(inner.clone(), 2..5).prop_map(|parts| parts.concat()),
                2 => prop::collection::vec(inner.clone(), 2..4).prop_map(|parts| format!("(?:{})", parts.join("|"))),
                1 => (r"|\?i:", inner, r"|[?*+]|\{2\}").prop_map(|(flag, part, times)| format!("({flag}{part}){times}")),
            ]
        })
    }

    #[test]
    fn a_line_with_none_of_the_literals_is_ruled_out() {
        let sieve = Sieve::for_regex(r"^(?:Oops|BUG): |[a-z]+fault: [0-9]+|\[[ 0-9.]+\] ").unwrap();
        for (text, may_match) in [("BUG: x", true), ("a\nOops: ", true), ("busfault: 1", true), ("no BUG: [1]", false)]
        {
            assert_eq!(sieve.lets_through(text), may_match, "{text}");
        }
        assert!(Sieve::for_regex("word|[a-z]+").is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]
        #[test]
        fn no_match_is_ruled_out(source in pattern(), texts in prop::collection::vec(r"[abéA \n]{0,8}(x{40})?", 20)) {
            let regex = regex::RegexBuilder::new(&source).multi_line(true).build().unwrap();
            if let Some(sieve) = Sieve::for_regex(&source) {
                for text in texts {
                    prop_assert!(sieve.lets_through(&text) || !regex.is_match(&text), "{text:?}");
                }
            }
        }
    }
}
