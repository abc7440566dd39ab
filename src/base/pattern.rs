//! Regular expressions: callers' ones, within limits, and our own.

use std::sync::{Arc, OnceLock};

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Hir, HirKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::arguments::BACKSLASH_ADVICE;
use crate::base::error::{Code, Error, Result};
use crate::base::sieve::Sieve;

const LONGEST_PATTERN: usize = 4096;
const LARGEST_PROGRAM: usize = 2 << 20;
/// With its repetitions written out. A search may take a step for each part and byte.
const MOST_PARTS: usize = 512;

const PATTERNS_PREPARED: usize = 4;

/// The latest first.
static PREPARED: parking_lot::Mutex<Vec<(String, Regex)>> = parking_lot::Mutex::new(Vec::new());

/// A fixed pattern of ours, compiled on first use.
macro_rules! fixed {
    ($($part:literal),+ $(,)?) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new(concat!($($part),+)).expect("a valid pattern"));
        &*PATTERN
    }};
}
pub(crate) use fixed;

/// As [`fixed`], for a pattern that the end of every read meets and few match. Its sieve spares most of them the regex.
macro_rules! sieved {
    ($($part:literal),+ $(,)?) => {{
        static PATTERN: std::sync::LazyLock<$crate::base::pattern::Pattern> =
            std::sync::LazyLock::new(|| String::from(concat!("(?-m)", $($part),+)).into());
        &*PATTERN
    }};
}
pub(crate) use sieved;

/// Compiles what was given as `argument`. `^` and `$` match at each line.
pub fn compile(argument: &str, source: &str) -> Result<Regex> {
    check_length(argument, source)?;
    // The terminal shows neither, so such a pattern would never match.
    if let Some(control) = source.chars().find(|character| matches!(character, '\x08' | '\x0c')) {
        let escape = if control == '\x08' { r"\b" } else { r"\f" };
        return Err(Error::invalid(format!(
            "`{argument}` holds the control character that {escape} stands for. {BACKSLASH_ADVICE}."
        )));
    }
    if let Some((_, prepared)) = PREPARED.lock().iter().find(|(known, _)| known == source) {
        return Ok(prepared.clone());
    }
    let too_complex = || Code::TooLarge.error(format!("`{argument}` is too complex a pattern."));
    if regex_syntax::parse(source).is_ok_and(|pattern| parts(&pattern) > MOST_PARTS) {
        return Err(too_complex());
    }
    RegexBuilder::new(source).multi_line(true).size_limit(LARGEST_PROGRAM).build().map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => too_complex(),
        error => Error::invalid(format!("`{argument}` is not a regular expression: {error}")),
    })
}

/// Compiles a pattern ahead of [`compile`], on a thread that has the milliseconds which that may take.
pub fn prepare(source: &str) {
    if let Ok(pattern) = compile("", source) {
        let mut prepared = PREPARED.lock();
        prepared.retain(|(known, _)| known != source);
        prepared.truncate(PATTERNS_PREPARED - 1);
        prepared.insert(0, (source.into(), pattern));
    }
}

/// A search may take a step for each part and byte.
pub fn parts_of(pattern: &Regex) -> usize {
    // Folding a class's letter case would cost as much as compiling it did.
    let parsed = regex_syntax::parse(&pattern.as_str().replace("(?i)", ""));
    parsed.map_or(MOST_PARTS, |pattern| parts(&pattern))
}

fn parts(pattern: &Hir) -> usize {
    let inner = pattern.kind().subs().iter().map(parts).fold(0, usize::saturating_add).max(1);
    match pattern.kind() {
        HirKind::Repetition(times) => inner.saturating_mul(times.max.unwrap_or(times.min).max(1) as usize),
        _ => inner,
    }
}

/// As [`compile`], but plain text unless `is_regex`.
pub fn text_or_regex(argument: &str, source: &str, is_regex: bool) -> Result<Regex> {
    if source.is_empty() {
        return Err(Error::invalid(format!("`{argument}` is empty, and would match at once.")));
    }
    check_length(argument, source)?;
    // Patterns meet text as the terminal shows it, where a line ends in \n alone.
    let source = source.replace("\r\n", "\n");
    compile(argument, &if is_regex { source } else { regex::escape(&source) })
}

fn check_length(argument: &str, source: &str) -> Result<()> {
    if source.len() > LONGEST_PATTERN {
        return Err(Code::TooLarge.error(format!("`{argument}` is longer than {LONGEST_PATTERN} bytes.")));
    }
    Ok(())
}

/// A profile's regex, or one of ours. Most are never needed, so each is compiled on first use.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Pattern(Arc<Forms>);

#[derive(Debug, Default)]
struct Forms {
    source: String,
    sieve: OnceLock<Option<Sieve>>,
    regex: OnceLock<Option<Regex>>,
}

impl Pattern {
    /// One that matches whatever any of these does.
    pub fn any_of<'a>(patterns: impl Iterator<Item = &'a Self>) -> Option<Self> {
        let mut distinct: Vec<&Self> = Vec::new();
        for pattern in patterns {
            if distinct.iter().all(|seen| seen.source() != pattern.source()) {
                distinct.push(pattern);
            }
        }
        match distinct[..] {
            [] => None,
            [only] => Some(only.clone()),
            _ => {
                let groups: Vec<String> = distinct.iter().map(|pattern| pattern.as_group()).collect();
                Some(groups.join("|").into())
            }
        }
    }

    /// Without its groups' names, which must not come twice in one regex.
    fn as_group(&self) -> String {
        format!("(?:{})", fixed!(r"(^|[^\\])\(\?P?<[A-Za-z_0-9]+>").replace_all(self.source(), "$1(?:"))
    }

    fn source(&self) -> &str {
        &self.0.source
    }

    /// Refuses a user's pattern, given as `key`, that is wrong or past the limits.
    pub fn check(&self, key: &str) -> Result<()> {
        if self.0.regex.get().is_none() {
            let _ = self.0.regex.set(Some(compile(key, self.source())?));
        }
        Ok(())
    }

    /// None if it can't match `text`.
    fn regex_for(&self, text: &str) -> Option<&Regex> {
        if let Some(sieve) = self.0.sieve.get_or_init(|| Sieve::for_regex(self.source()))
            && !sieve.lets_through(text)
        {
            return None;
        }
        self.0.regex.get_or_init(|| RegexBuilder::new(self.source()).multi_line(true).build().ok()).as_ref()
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex_for(text).is_some_and(|regex| regex.is_match(text))
    }

    pub fn find_iter<'a>(&'a self, text: &'a str) -> impl Iterator<Item = regex::Match<'a>> {
        self.regex_for(text).into_iter().flat_map(move |regex| regex.find_iter(text))
    }
}

impl From<String> for Pattern {
    fn from(source: String) -> Self {
        Self(Arc::new(Forms { source, ..Forms::default() }))
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.source().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_judged_with_its_repetitions_written_out() {
        assert!(
            compile("grep", r"^\w+ (a|b){200}.*$").is_ok() && text_or_regex("text", &"a.".repeat(999), false).is_ok()
        );
        for source in ["a[ab]{20000}", "([ab]{30}){30}"] {
            assert_eq!(compile("grep", source).unwrap_err().code, Code::TooLarge);
        }
    }
}
