//! The few lines that a shortened result should not have left out.

use super::kinds::{Kinds, Ranked, Ranking};
use super::level::Level;

const MOST_NOTABLE: usize = 5;

/// One line for each of the most telling kinds among those `left_out`, in their order. The `shown` ones count too
/// for what is rare.
pub fn notable<'a>(left_out: impl Iterator<Item = &'a str>, shown: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut kinds = Kinds::default();
    left_out.for_each(|line| kinds.add(line, true));
    shown.for_each(|line| kinds.add(line, false));
    let lines = kinds.lines;
    let Ranking { mut errors, mut rare, common } = kinds.rank();
    // In prose or a listing nearly every line is one of a kind, and only one with strange words stands out.
    if common.iter().chain(&errors).map(|ranked| ranked.kind.count).sum::<u64>() * 2 < lines {
        let mean = rare.iter().map(|ranked| ranked.familiarity).sum::<u32>() / rare.len().max(1) as u32;
        rare.retain(|ranked| ranked.kind.level != Level::Plain || ranked.familiarity * 3 < mean * 2);
    }
    for list in [&mut errors, &mut rare] {
        list.retain(|ranked| ranked.kind.place);
    }
    // An error that comes all the time is less news than a line that came once.
    errors.truncate(MOST_NOTABLE - rare.len().min(1));
    let mut chosen: Vec<Ranked<bool>> = errors.into_iter().chain(rare).take(MOST_NOTABLE).collect();
    chosen.sort_by_key(|ranked| ranked.kind.order);
    chosen.into_iter().map(|ranked| ranked.kind.example.clone()).collect()
}
