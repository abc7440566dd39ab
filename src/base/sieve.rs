//! Rules out most texts that a regex can't match, at a fraction of its cost.
//!
//! Each line from each device meets patterns of a hundred alternatives, which is too many for the regex crate's own
//! shortcuts. Every alternative needs some pair of bytes, at the start of a line or anywhere, and a table has those.

use regex_syntax::hir::literal::Extractor;
use regex_syntax::hir::{Hir, HirKind, Look};

const LONGEST_LITERAL: usize = 8;
/// As many as there are capital letters.
const LARGEST_CLASS: usize = 26;

/// With no second byte, any may follow.
type Pair = (u8, Option<u8>);

/// It has a pair if the masks of its two bytes share a bit.
#[derive(Debug)]
struct PairSet {
    as_first: [u64; 256],
    as_second: [u64; 256],
}

/// In every second byte's mask.
const ANY: u64 = 1 << 63;

impl PairSet {
    fn of(pairs: &[Pair]) -> Option<Box<Self>> {
        if pairs.is_empty() {
            return None;
        }
        let (mut set, mut seconds) = (Self { as_first: [0; 256], as_second: [ANY; 256] }, Vec::new());
        for &(first, second) in pairs {
            let mut bit = ANY;
            if let Some(second) = second {
                if !seconds.contains(&second) {
                    seconds.push(second);
                }
                // Bytes that must share a bit only let a little more through.
                bit = 1 << (seconds.iter().take_while(|known| **known != second).count() % 63);
                set.as_second[usize::from(second)] |= bit;
            }
            set.as_first[usize::from(first)] |= bit;
        }
        Some(set.into())
    }

    fn is_in(&self, bytes: &[u8]) -> bool {
        // With no early exit, the lookups overlap.
        let (mut found, mut before) = (0, 0);
        for &byte in bytes {
            found |= before & self.as_second[usize::from(byte)];
            before = self.as_first[usize::from(byte)];
        }
        found | before & ANY != 0
    }

    fn begins(&self, bytes: &[u8]) -> bool {
        let Some((&first, rest)) = bytes.split_first() else { return false };
        self.as_first[usize::from(first)] & rest.first().map_or(ANY, |&second| self.as_second[usize::from(second)]) != 0
    }
}

#[derive(Debug)]
pub struct Sieve {
    at_start: Option<Box<PairSet>>,
    anywhere: Option<Box<PairSet>>,
}

impl Sieve {
    /// None if an alternative needs no particular byte. `^` is the start of any line.
    pub fn for_regex(source: &str) -> Option<Self> {
        let mut needs = Needs::default();
        needs.add(&regex_syntax::ParserBuilder::new().multi_line(true).build().parse(source).ok()?)?;
        Some(Self { at_start: PairSet::of(&needs.at_start), anywhere: PairSet::of(&needs.anywhere) })
    }

    pub fn lets_through(&self, text: &str) -> bool {
        let bytes = text.as_bytes();
        if let Some(pairs) = &self.at_start
            && (pairs.begins(bytes) || memchr::memchr_iter(b'\n', bytes).any(|end| pairs.begins(&bytes[end + 1..])))
        {
            return true;
        }
        self.anywhere.as_ref().is_some_and(|pairs| pairs.is_in(bytes))
    }
}

/// A match has one of these.
#[derive(Default)]
struct Needs {
    at_start: Vec<Pair>,
    anywhere: Vec<Pair>,
}

impl Needs {
    fn add(&mut self, pattern: &Hir) -> Option<()> {
        let parts = match pattern.kind() {
            HirKind::Alternation(alternatives) => return alternatives.iter().try_for_each(|each| self.add(each)),
            HirKind::Capture(group) => return self.add(&group.sub),
            HirKind::Concat(parts) => parts.as_slice(),
            _ => std::slice::from_ref(pattern),
        };
        if matches!(parts[0].kind(), HirKind::Look(Look::StartLF | Look::Start))
            && let Some(literals) = first_literals(parts)
        {
            self.at_start.extend(literals.iter().map(|literal| (literal[0], literal.get(1).copied())));
            return Some(());
        }
        let pairs_from = |first: usize| {
            let mut pairs: Vec<Pair> = first_literals(&parts[first..])?.iter().map(|each| rarest_pair(each)).collect();
            pairs.sort_unstable();
            pairs.dedup();
            Some(pairs)
        };
        let choices = (0..parts.len()).filter_map(pairs_from);
        self.anywhere.extend(choices.min_by_key(|pairs| pairs.iter().map(frequency).sum::<u32>())?);
        Some(())
    }
}

/// A match of these parts in a row begins with one of the literals, of which none is empty.
fn first_literals(parts: &[Hir]) -> Option<Vec<Vec<u8>>> {
    let start = Hir::concat(parts[..parts.len().min(LONGEST_LITERAL)].to_vec());
    let found = Extractor::new().limit_literal_len(LONGEST_LITERAL).limit_class(LARGEST_CLASS).extract(&start);
    let literals: Vec<Vec<u8>> = found.literals()?.iter().map(|literal| literal.as_bytes().to_vec()).collect();
    if literals.iter().any(Vec::is_empty) { None } else { Some(literals) }
}

fn rarest_pair(literal: &[u8]) -> Pair {
    literal.windows(2).map(|pair| (pair[0], Some(pair[1]))).min_by_key(frequency).unwrap_or((literal[0], None))
}

/// A rough guess of how often consoles print it, in millionths.
fn frequency(&(first, second): &Pair) -> u32 {
    let in_thousand = |byte: u8| match byte {
        b' ' => 130,
        b'e' | b't' | b'a' | b'o' | b'i' | b'n' | b's' | b'r' | b'0' => 45,
        b'a'..=b'z' | b'1'..=b'9' | b'.' | b',' | b':' | b'=' | b'-' | b'_' | b'/' => 12,
        _ => 3,
    };
    in_thousand(first) * second.map_or(1000, in_thousand)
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
    fn a_line_with_none_of_the_pairs_is_ruled_out() {
        let sieve = Sieve::for_regex(r"^(?:Oops|BUG): |[a-z]+fault: [0-9]+|\[[ 0-9.]+\] ").unwrap();
        for (text, may_match) in [("BUG: x", true), ("a\nOops: ", true), ("busfault: 1", true), ("no BUG: [1]", false)]
        {
            assert_eq!(sieve.lets_through(text), may_match, "{text}");
        }
        assert!(Sieve::for_regex("word|.+").is_none());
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
