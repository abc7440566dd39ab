//! Rewrites the less usual ways to print readings into those that the line's parser knows.

use std::borrow::Cow;

use regex::{Captures, Regex};

use crate::base::pattern::fixed;

pub fn plain(text: &str) -> Cow<'_, str> {
    let text = without_frame(text);
    let text = grouped().replace_all(text, |found: &Captures| {
        let number: String = found[2].chars().filter(|sign| !matches!(sign, ',' | '.' | '\'')).collect();
        let (whole, fraction) = number.split_at(number.len() - found[2].rsplit([',', '.']).next().map_or(0, str::len));
        format!("{}{whole}.{fraction}{}", &found[1], &found[3])
    });
    with_spaced_indexes(&text).map_or(text, Cow::Owned)
}

/// A named number with both a mark of thousands and a decimal one: `12,345.6` or `12.345,6`.
pub fn grouped() -> &'static Regex {
    fixed!(
        r"([:=] *[-+]?)([1-9][0-9]{0,2}(?:(?:[,'][0-9]{3})+\.|(?:\.[0-9]{3})+,)[0-9]+)",
        r"($|[^,.0-9]|,[^-.0-9 ]|, +[^-.0-9 ])"
    )
}

/// Plotters want a row between signs of their own: `$1,2;`, `<1,2>`, `/*1,2*/`, or `S1.5,2E`.
fn without_frame(text: &str) -> &str {
    let Some(start) = fixed!(r"^(?:(?:[$<{!@*&~^]|/\*) ?[-+]?\.?[0-9]|[A-Z]-?[0-9]+\.[0-9]+[,;])").find(text) else {
        return text;
    };
    text[if start.as_str().starts_with('/') { 2 } else { 1 }..]
        .trim_end_matches(['>', '}', '*', '/', '#', '$', '!', ';'])
}

/// `Probe 1:512` as `Probe 1: 512`. None if there is no such name, or it may be a time of day.
fn with_spaced_indexes(text: &str) -> Option<String> {
    let indexed = fixed!(r"(\pL [0-9]{1,2})(?::| ?= ?)([-+.0-9])");
    let is_time = match indexed.find_iter(text).count() {
        0 => return None,
        1 => fixed!(r"\pL (?:[0-9]{2}:[0-5][0-9](?:$|[^.0-9])|[0-9]{1,2}:[0-9]{2}:)").is_match(text),
        _ => fixed!(r"[0-9]:[0-9]{2}:[0-9]").is_match(text),
    };
    if is_time { None } else { Some(indexed.replace_all(text, "$1: $2").into_owned()) }
}
