//! Counts lines by their kind, in bounded memory, and ranks the kinds by how much they are worth reading.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::level::Level;
use super::mask::Mask;

const MOST_KINDS: usize = 4096;
/// When the table is full it keeps so many each of the errors, the rare kinds and the commonest.
const KEPT_OF_EACH: usize = 512;
const LONGEST_EXAMPLE: usize = 160;
const MOST_WORDS: usize = 32;
/// A kind of so few lines is rare however many others there are.
const FEW_LINES: u64 = 3;
/// So many rare kinds that differ in one word are one, and that word is a name.
const LEAST_NAMES: usize = 16;

/// `P` is the place of a line.
pub struct Kind<P> {
    pub count: u64,
    pub level: Level,
    /// The first line that was added, and its place.
    pub example: String,
    pub place: P,
    /// How many lines were added before that one.
    pub order: u64,
    id: u64,
    /// As hashes.
    words: Vec<u16>,
}

pub struct Kinds<P> {
    table: HashMap<u64, Kind<P>>,
    mask: Mask,
    pub lines: u64,
    pub error_lines: u64,
    /// Kinds were dropped for room. One of them that came again was counted anew.
    pub has_overflowed: bool,
}

pub struct Ranked<'a, P> {
    pub kind: &'a Kind<P>,
    /// How common its words are among all lines. Where most kinds are rare, only this tells the odd one.
    pub familiarity: u32,
}

/// Each kind is in one list, and each list has its most telling kind first.
pub struct Ranking<'a, P> {
    pub errors: Vec<Ranked<'a, P>>,
    pub rare: Vec<Ranked<'a, P>>,
    pub common: Vec<Ranked<'a, P>>,
}

/// FNV-1a, folded. Words that share a hash only seem a little commoner.
fn hash_of(word: &[u8]) -> u16 {
    let hash = word.iter().fold(0x811C_9DC5, |hash: u32, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    (hash ^ hash >> 16) as u16
}

fn abridged(line: &str) -> String {
    let cut = line.floor_char_boundary(LONGEST_EXAMPLE);
    [&line[..cut], if cut < line.len() { "…" } else { "" }].concat()
}

impl<P> Default for Kinds<P> {
    fn default() -> Self {
        Self { table: HashMap::new(), mask: Mask::default(), lines: 0, error_lines: 0, has_overflowed: false }
    }
}

impl<P> Kinds<P> {
    pub fn add(&mut self, line: &str, place: P) {
        if self.table.len() == MOST_KINDS {
            self.make_room();
        }
        self.mask.read(line);
        let id = self.mask.id();
        let kind = self.table.entry(id).or_insert_with(|| Kind {
            count: 0,
            level: Level::of(line),
            example: abridged(line.trim_end()),
            place,
            order: self.lines,
            id,
            words: self.mask.words().take(MOST_WORDS).map(hash_of).collect(),
        });
        kind.count += 1;
        self.lines += 1;
        self.error_lines += u64::from(kind.level.is_error());
    }

    /// How many lines have each word.
    fn uses(&self) -> Vec<u64> {
        let mut uses = vec![0; 1 << u16::BITS];
        for kind in self.table.values() {
            kind.words.iter().for_each(|&word| uses[usize::from(word)] += kind.count);
        }
        uses
    }

    /// Makes one kind of `user ann left`, `user bob left` and so on.
    fn join_names(&mut self) {
        let (uses, mut groups) = (self.uses(), HashMap::<u64, Vec<u64>>::new());
        for Kind { words, level, id, .. } in self.table.values().filter(|kind| kind.count <= FEW_LINES) {
            if let Some(name) =
                (0..words.len()).min_by_key(|&at| uses[usize::from(words[at])]).filter(|_| words.len() > 1)
            {
                let frame = (&words[..name], &words[name + 1..], *level as u8);
                groups.entry(BuildHasherDefault::<DefaultHasher>::default().hash_one(frame)).or_default().push(*id);
            }
        }
        groups.retain(|id, members| members.len() >= LEAST_NAMES || self.table.contains_key(id));
        for (id, members) in groups {
            let members: Vec<Kind<P>> = members.iter().chain([&id]).filter_map(|id| self.table.remove(id)).collect();
            let count = members.iter().map(|kind| kind.count).sum();
            let first = members.into_iter().min_by_key(|kind| kind.order);
            self.table.extend(first.map(|first| (id, Kind { id, count, ..first })));
        }
    }

    fn make_room(&mut self) {
        self.join_names();
        if self.table.len() <= MOST_KINDS / 2 {
            return;
        }
        let Ranking { errors, rare, .. } = self.ranking();
        let mut commonest: Vec<&Kind<P>> = self.table.values().collect();
        commonest.select_nth_unstable_by_key(KEPT_OF_EACH, |kind| (Reverse(kind.count), kind.order));
        let telling = [errors, rare].into_iter().flat_map(|list| list.into_iter().take(KEPT_OF_EACH));
        let kept = telling.map(|ranked| ranked.kind).chain(commonest.into_iter().take(KEPT_OF_EACH));
        let kept: HashSet<u64> = kept.map(|kind| kind.id).collect();
        self.table.retain(|id, _| kept.contains(id));
        self.has_overflowed = true;
    }

    /// Up to three lines or one in a thousand, if there are enough others for that to stand out.
    fn is_rare(&self, kind: &Kind<P>) -> bool {
        kind.count <= (self.lines / 1000).max(FEW_LINES) && kind.count * 10 <= self.lines && !kind.example.is_empty()
    }

    /// For when all lines have been added.
    pub fn rank(&mut self) -> Ranking<'_, P> {
        self.join_names();
        self.ranking()
    }

    fn ranking(&self) -> Ranking<'_, P> {
        let uses = self.uses();
        let mut ranking = Ranking { errors: Vec::new(), rare: Vec::new(), common: Vec::new() };
        for kind in self.table.values() {
            let magnitudes: u32 = kind.words.iter().map(|&word| uses[usize::from(word)].ilog2()).sum();
            let list = match kind.level.is_error() {
                true => &mut ranking.errors,
                false if self.is_rare(kind) => &mut ranking.rare,
                false => &mut ranking.common,
            };
            list.push(Ranked { kind, familiarity: magnitudes * 4 / kind.words.len() as u32 });
        }
        for list in [&mut ranking.errors, &mut ranking.rare] {
            list.sort_by_cached_key(|&Ranked { kind, familiarity }| {
                (!self.is_rare(kind), kind.level, kind.count.ilog2(), familiarity, kind.order)
            });
        }
        ranking.common.sort_by_key(|ranked| (Reverse(ranked.kind.count), ranked.kind.order));
        ranking
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_kinds_push_out_neither_an_error_nor_an_odd_line_nor_a_count() {
        let (mut kinds, mut random) = (Kinds::default(), fastrand::Rng::with_seed(1));
        for number in 0..30_000 {
            let [name, host] = [9, 8].map(|length| (0..length).map(|_| random.char('g'..='z')).collect::<String>());
            let line = match number {
                5000 => "the disk has failed".into(),
                6000 => "pump stuck, giving up".into(),
                _ if number % 3 == 1 => format!("tick {number}"),
                _ if number % 3 == 2 => format!("user {name} has logged out"),
                _ => format!("user {name} has logged in from {host}"),
            };
            kinds.add(&line, number);
            assert!(kinds.table.len() <= MOST_KINDS);
        }
        let Ranking { errors, rare, common } = kinds.rank();
        assert_eq!((errors[0].kind.place, rare[0].kind.place, common[0].kind.count), (5000, 6000, 10_000));
        assert!(common[1].kind.example.ends_with("out") && common[1].kind.count > 9900);
        assert!(kinds.has_overflowed);
    }
}
