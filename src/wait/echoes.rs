//! Blots out the echo of what was sent, so that a wait does not take it for the device's own words.

use std::borrow::Cow;
use std::ops::Range;

use crate::console::Observer;
use crate::console::display::CURSOR_MOVED;
use crate::console::observer::SentLine;

/// Shorter text turns up by chance, so it is an echo only where it has a line to itself.
const DISTINCTIVE: usize = 6;
/// Log messages may land in an echo, each with its line ending.
const MOST_BREAKS: usize = 3;
/// A shorter line does not reach the margin, even after a long prompt.
const SHORTEST_SCROLLED: usize = 32;
/// An editor that scrolls sideways shows at least twice this many keys in a row.
const FRAGMENT: usize = 12;
const LONGEST_PROMPT: usize = 400;

/// `text`, with a NUL for each byte that echoes a line which was sent at `place` or later. The lines with
/// the numbers in `passed` have no echo there.
pub fn without_echoes<'a>(mut text: Cow<'a, str>, observer: &Observer, place: u64, passed: &[u64]) -> Cow<'a, str> {
    for sent in observer.sent_lines.since(place).filter(|sent| !passed.contains(&sent.number)) {
        for piece in echoes_of(sent, &text, observer) {
            text.to_mut().replace_range(piece.clone(), &"\0".repeat(piece.len()));
        }
    }
    text
}

fn echoes_of(sent: &SentLine, text: &str, observer: &Observer) -> Vec<Range<usize>> {
    // An editor adds spaces and line breaks at the margin.
    let typed = sent.keys.text();
    let keys = typed.chars().filter(|key| !key.is_whitespace());
    let Some(first) = keys.clone().next() else { return Vec::new() };
    let may_hold_fragment = typed.len() >= SHORTEST_SCROLLED && text.len() >= FRAGMENT;
    if !may_hold_fragment && !text.contains(first) {
        return Vec::new();
    }
    let keys: Vec<char> = keys.collect();
    let is_distinctive = keys.len() >= DISTINCTIVE;
    if !is_distinctive && observer.echoes() == Some(false) {
        return Vec::new();
    }
    let may_be_anywhere = is_distinctive && (observer.echoes() == Some(true) || observer.is_shell());
    let (mut echoes, mut line_start, mut scanned) = (Vec::<Range<usize>>::new(), 0, 0);
    for (start, _) in text.match_indices(first) {
        if let Some(at) = text[scanned..start].rfind('\n') {
            line_start = scanned + at + 1;
        }
        scanned = start;
        if echoes.last().is_some_and(|last| start < last.end) {
            continue;
        }
        let mut before = Cow::from(&text[line_start..start]);
        // No prompt is so long, and a copy for each key would take quadratic time.
        if before.len() <= LONGEST_PROMPT && before.contains(CURSOR_MOVED) {
            before = before.replace(CURSOR_MOVED, "").into();
        }
        // A line that was typed ahead is shown again at the next prompt.
        let is_at_prompt = !before.is_empty() && observer.is_prompt(&before);
        let is_at_cursor = sent.shown_before.ends_with(&*before);
        if !(is_at_prompt || echoes.is_empty() && (is_at_cursor || may_be_anywhere)) {
            continue;
        }
        let Some(mut pieces) = pieces_from(text, start, &keys) else { continue };
        let last = pieces.len() - 1;
        let rest = text[pieces[last].end..].split('\n').next().unwrap_or_default();
        if is_distinctive && observer.is_shell() {
            // Its editor may draw parts of the line again, in colour.
            pieces[last].end += rest.len();
        } else if !may_be_anywhere && !rest.trim().is_empty() {
            // A device that does not echo may begin its answer with the command's own words.
            continue;
        }
        echoes.extend(pieces);
    }
    let is_spelled = echoes.iter().map(Range::len).sum::<usize>() >= keys.len();
    if !is_spelled && may_be_anywhere && observer.echoes() != Some(false) && keys.len() >= SHORTEST_SCROLLED {
        echoes.extend(first_line_with_fragment(text, &typed));
    }
    echoes
}

/// An editor that scrolls sideways never shows a long line whole.
fn first_line_with_fragment(text: &str, sent: &str) -> Option<Range<usize>> {
    let fragments = sent.as_bytes().chunks_exact(FRAGMENT);
    let at = fragments.filter_map(|fragment| memchr::memmem::find(text.as_bytes(), fragment)).min()?;
    let (before, after) = text.as_bytes().split_at(at);
    let start = memchr::memrchr(b'\n', before).map_or(0, |end| end + 1);
    Some(start..at + memchr::memchr(b'\n', after).unwrap_or(after.len()))
}

/// The pieces of `text` from `start` on that spell `keys`, or as many of them as have been echoed so far.
fn pieces_from(text: &str, start: usize, keys: &[char]) -> Option<Vec<Range<usize>>> {
    let (mut pieces, mut piece, mut at, mut spelled) = (Vec::new(), start..start, start, 0);
    while spelled < keys.len() {
        let Some(next) = text[at..].chars().next() else { break };
        if next == keys[spelled] {
            spelled += 1;
            at += next.len_utf8();
            piece.end = at;
        } else if next.is_whitespace() || spelled >= DISTINCTIVE && next == keys[spelled - 1] {
            // To make the terminal wrap, readline prints the first key of a row, returns, and prints it again.
            at += next.len_utf8();
        } else if pieces.len() < MOST_BREAKS && keys.len() >= DISTINCTIVE {
            at += text[at..].find('\n')? + 1;
            pieces.push(std::mem::replace(&mut piece, at..at));
        } else {
            return None;
        }
    }
    let is_under_way =
        !piece.is_empty() && !text[piece.end..].contains('\n') && (pieces.is_empty() || spelled >= DISTINCTIVE);
    pieces.push(piece);
    if spelled == keys.len() || is_under_way { Some(pieces) } else { None }
}
