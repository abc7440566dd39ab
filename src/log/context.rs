//! Adds the lines around each hit to a page of the log.

use std::collections::BTreeMap;
use std::path::Path;

use super::reader::{self, LogLine, Page, Position, Query};
use crate::base::error::Result;

/// Gives each line of the page `context` neighbours on both sides. Two pages may then share some lines.
///
/// Returns, for the place of the first line of each hit's context, that of the line before it. Blocks.
pub fn add_context(
    folder: &Path,
    query: &Query,
    page: &mut Page,
    context: usize,
) -> Result<BTreeMap<Position, Position>> {
    let unfiltered = Query { exclude: query.exclude.clone(), budget: query.budget, ..Query::default() };
    let (mut lines, mut previous) = (Vec::<LogLine>::new(), BTreeMap::new());
    let mut used = 0;
    for hit in std::mem::take(&mut page.lines) {
        // Only a log of very long lines gets here, and its hits come first.
        let context = if used > query.budget { 0 } else { context };
        let before = Query { before: Some(hit.at), lines: context + 1, ..unfiltered.clone() };
        let after = Query { after: Some(hit.end()), lines: context, first: true, ..unfiltered.clone() };
        let (mut before, after) = (reader::read(folder, &before)?.lines, reader::read(folder, &after)?);
        if before.len() > context {
            previous.insert(before.get(1).unwrap_or(&hit).at, before.remove(0).at);
        }
        // The rest of its context is yet to be logged, so the next page must find it again.
        if after.lines.len() < context && !after.is_full {
            page.newer = page.newer.min(hit.at);
        }
        used += before.iter().chain(&after.lines).map(|line| line.raw.len()).sum::<usize>();
        let last = lines.last().map(|line| line.at);
        lines.extend(before.into_iter().chain([hit]).chain(after.lines).filter(|line| Some(line.at) > last));
    }
    page.lines = lines;
    Ok(previous)
}
