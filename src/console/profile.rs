//! Device profiles: how one family of consoles wants to be typed at, and what its words mean.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::timing::LATE_ANSWER;
use crate::base::error::{Error, Result};
use crate::base::pattern::Pattern;
use crate::journal::event::Side;

/// A profile as written in TOML: only what differs from its `base`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProfileSpec {
    base: Option<String>,
    kind: Option<Kind>,
    shell: Option<bool>,
    detect: Option<bool>,
    identify: Option<Pattern>,
    says: Option<Pattern>,
    commands: Option<Pattern>,
    line_ending: Option<String>,
    received_line_ending: Option<String>,
    line_limit: Option<std::num::NonZeroU32>,
    prompt: Option<Pattern>,
    above_prompt: Option<Pattern>,
    answer_silence_ms: Option<std::num::NonZeroU16>,
    acknowledgement: Option<Pattern>,
    optional_reply: Option<Pattern>,
    header: Option<Pattern>,
    message_breaks_line: Option<bool>,
    reads_log: Option<Pattern>,
    fault: Option<Pattern>,
    risky: Option<Pattern>,
    refuse: Option<Pattern>,
    completes_words: Option<bool>,
    suggests: Option<bool>,
    language: Option<Language>,
    end: Option<Pattern>,
    no_reply: Option<Pattern>,
    log: Option<Pattern>,
    message: Option<Pattern>,
    pager: Option<Pattern>,
    question: Option<Pattern>,
    activation: Option<Pattern>,
    countdown: Option<Pattern>,
    boot: Option<Pattern>,
    farewell: Option<Pattern>,
    handover: Option<Pattern>,
    wake: Option<Pattern>,
    crash: Option<Pattern>,
    error: Option<Pattern>,
    on_error: Option<OnError>,
    echo: Option<bool>,
    interrupt: Option<String>,
    erase: Option<String>,
    instant_keys: Option<String>,
    chunk_bytes: Option<std::num::NonZeroU16>,
    char_delay_ms: Option<u16>,
    line_delay_ms: Option<u16>,
    late_answer_ms: Option<u16>,
    startup_ms: Option<u16>,
    prompt_key: Option<String>,
    blocks: Option<bool>,
    setup: Option<Vec<String>>,
    exit_code_command: Option<String>,
    ascii_only: Option<bool>,
    empty_line_repeats: Option<bool>,
    paste: Option<Paste>,
}

/// What kind of program it is, where that is neither a Unix shell nor a plain command line.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Bootloader,
    Repl,
}

/// How text that can't be typed may be spelled with escapes, where that is not as in a POSIX shell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Fish,
    Python,
}

/// What becomes of a block's later lines after one has failed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnError {
    #[default]
    Continue,
    Stop,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Paste {
    /// Paste mode is tried only at this prompt.
    pub prompt: String,
    pub start: String,
    pub end: String,
}

/// A profile with all that it inherits. docs/devices.md explains the fields.
#[derive(Debug, Clone)]
pub struct Profile {
    pub name: String,
    /// `Unknown` only for `auto` and what is based on it.
    pub side: Side,
    pub detects: bool,
    /// How many profiles it is based on.
    pub depth: usize,
    pub identify: Option<Pattern>,
    pub says: Option<Pattern>,
    pub commands: Option<Pattern>,
    pub line_ending: String,
    pub ends_lines_with_return: bool,
    pub line_limit: Option<usize>,
    pub prompt: Option<Pattern>,
    pub above_prompt: Option<Pattern>,
    pub answer_silence: Option<Duration>,
    pub acknowledgement: Option<Pattern>,
    pub optional_reply: Option<Pattern>,
    pub header: Option<Pattern>,
    pub message_breaks_line: bool,
    pub reads_log: Option<Pattern>,
    pub fault: Option<Pattern>,
    pub risky: Option<Pattern>,
    pub refuse: Option<Pattern>,
    pub completes_words: bool,
    pub suggests: bool,
    pub language: Option<Language>,
    pub end: Option<Pattern>,
    pub no_reply: Option<Pattern>,
    pub log: Option<Pattern>,
    pub message: Option<Pattern>,
    pub pager: Option<Pattern>,
    pub question: Option<Pattern>,
    pub activation: Option<Pattern>,
    pub countdown: Option<Pattern>,
    pub boot: Option<Pattern>,
    pub farewell: Option<Pattern>,
    pub handover: Option<Pattern>,
    pub wake: Option<Pattern>,
    pub crash: Option<Pattern>,
    pub error: Option<Pattern>,
    pub on_error: OnError,
    pub echo: bool,
    pub interrupt: String,
    pub erase: String,
    pub instant_keys: String,
    pub chunk: usize,
    pub char_delay: Duration,
    pub line_delay: Duration,
    pub late_answer: Duration,
    pub startup: Duration,
    pub prompt_key: Option<String>,
    pub has_blocks: bool,
    pub setup: Vec<String>,
    pub exit_code_command: Option<String>,
    pub ascii_only: bool,
    pub empty_line_repeats: bool,
    pub paste: Option<Paste>,
}

/// Profiles by name, as in `config.toml`.
pub type Profiles = BTreeMap<String, ProfileSpec>;

static BUILT_IN: LazyLock<Profiles> =
    LazyLock::new(|| toml::from_str(include_str!("profiles.toml")).expect("the built-in profiles are valid"));

pub fn names(custom: &Profiles) -> Vec<String> {
    let added = custom.keys().filter(|name| !BUILT_IN.contains_key(&name.to_lowercase()));
    BUILT_IN.keys().chain(added).cloned().collect()
}

/// Whether there is a pattern, and it matches.
pub fn matches(pattern: &Option<Pattern>, text: &str) -> bool {
    pattern.as_ref().is_some_and(|pattern| pattern.is_match(text))
}

/// One of the specs that make up a profile.
struct Layer<'a> {
    spec: &'a ProfileSpec,
    is_custom: bool,
    /// 0 for the profile's own, 1 for its base's, and so on.
    depth: usize,
}

/// The layers of `name`, nearest first. A custom profile with a built-in's name extends it.
fn layers<'a>(name: &str, custom: &'a Profiles) -> Result<Vec<Layer<'a>>> {
    let find = |profiles: &'a Profiles, name: &str, is_custom, depth| {
        let (_, spec) = profiles.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(Layer { spec, is_custom, depth })
    };
    let mut layers: Vec<Layer> = Vec::new();
    let mut next = Some(name);
    while let Some(current) = next {
        let depth = layers.last().map_or(0, |last| last.depth + 1);
        let found = [find(custom, current, true, depth), find(&BUILT_IN, current, false, depth)];
        let found: Vec<_> = found.into_iter().flatten().collect();
        if found.is_empty() {
            let known = names(custom).join(", ");
            return Err(Error::invalid(format!("Unknown device profile \"{current}\". Use one of: {known}.")));
        }
        if layers.iter().any(|seen| std::ptr::eq(seen.spec, found[0].spec)) {
            return Err(Error::invalid(format!("The profile \"{current}\" is its own `base`.")));
        }
        next = found.iter().find_map(|layer| layer.spec.base.as_deref());
        layers.extend(found);
    }
    Ok(layers)
}

fn line_ending_of(key: &str, spelled: &str) -> Result<&'static str> {
    match spelled.to_lowercase().as_str() {
        "\r" | "\\r" | "cr" => Ok("\r"),
        "\n" | "\\n" | "lf" => Ok("\n"),
        "\r\n" | "\\r\\n" | "crlf" => Ok("\r\n"),
        _ => Err(Error::invalid(format!("`{key}` is {spelled:?}; use cr, lf or crlf."))),
    }
}

impl Profile {
    pub fn named(name: &str, custom: &Profiles) -> Result<Self> {
        Self::of(name, &layers(name, custom)?)
    }

    /// The profile of `family`, for a device that was found under `chosen`. What the user wrote for
    /// `chosen` still holds.
    pub(super) fn found_under(chosen: &str, family: &str, custom: &Profiles) -> Result<Self> {
        let mut own = layers(chosen, custom)?;
        own.retain(|layer| layer.is_custom);
        own.extend(layers(family, custom)?);
        let Self { side, depth, identify, says, commands, .. } = Self::named(family, custom)?;
        Ok(Self { side, depth, identify, says, commands, ..Self::of(family, &own)? })
    }

    /// Its answers end in a line such as `OK`, or in silence.
    pub fn is_promptless(&self) -> bool {
        self.end.is_some() || self.answer_silence.is_some()
    }

    pub fn is_risky(&self, command: &str) -> bool {
        command.replace("\r\n", "\n").replace("\\\n", "").split(['\r', '\n']).any(|line| matches(&self.risky, line))
    }

    pub fn is_fish(&self) -> bool {
        self.language == Some(Language::Fish)
    }

    fn of(name: &str, layers: &[Layer]) -> Result<Self> {
        macro_rules! nearest {
            ($key:ident) => {
                layers.iter().find_map(|layer| layer.spec.$key.clone())
            };
        }
        // Ours are known to be sound, and are compiled only once they are needed.
        macro_rules! patterns {
            ($key:ident) => {{
                for pattern in layers.iter().filter(|layer| layer.is_custom).flat_map(|layer| &layer.spec.$key) {
                    pattern.check(stringify!($key))?;
                }
                layers.iter().flat_map(|layer| &layer.spec.$key)
            }};
        }
        // What tells a family from all others is not handed down.
        macro_rules! own_patterns {
            ($key:ident) => {{
                let _checked = patterns!($key);
                Pattern::any_of(layers.iter().filter(|layer| layer.depth == 0).flat_map(|layer| &layer.spec.$key))
            }};
        }
        let milliseconds = |value: Option<u16>| Duration::from_millis(value.unwrap_or(0).into());
        let line_ending = line_ending_of("line_ending", nearest!(line_ending).as_deref().unwrap_or("cr"))?;
        let received_ending =
            line_ending_of("received_line_ending", nearest!(received_line_ending).as_deref().unwrap_or("lf"))?;
        let (is_shell, detects) = (nearest!(shell) == Some(true), nearest!(detect) == Some(true));
        let empty_line_repeats = nearest!(empty_line_repeats) == Some(true);
        let side = match nearest!(kind) {
            _ if is_shell => Side::Shell,
            Some(Kind::Repl) => Side::Repl,
            Some(Kind::Bootloader) => Side::Bootloader,
            None if empty_line_repeats => Side::Bootloader,
            None if detects => Side::Unknown,
            None => Side::Cli,
        };
        Ok(Self {
            name: name.to_lowercase(),
            side,
            detects,
            depth: layers.last().map_or(0, |last| last.depth),
            identify: own_patterns!(identify),
            says: own_patterns!(says),
            commands: own_patterns!(commands),
            line_ending: line_ending.into(),
            ends_lines_with_return: received_ending == "\r",
            line_limit: nearest!(line_limit).map(|limit| limit.get() as usize),
            above_prompt: patterns!(above_prompt).next().cloned(),
            answer_silence: nearest!(answer_silence_ms).map(|time| Duration::from_millis(time.get().into())),
            acknowledgement: patterns!(acknowledgement).next().cloned(),
            optional_reply: patterns!(optional_reply).next().cloned(),
            header: patterns!(header).next().cloned(),
            refuse: patterns!(refuse).next().cloned(),
            message_breaks_line: nearest!(message_breaks_line).unwrap_or(false),
            completes_words: nearest!(completes_words).unwrap_or(false),
            suggests: nearest!(suggests).unwrap_or(false),
            language: nearest!(language),
            reads_log: Pattern::any_of(patterns!(reads_log)),
            fault: Pattern::any_of(patterns!(fault)),
            risky: Pattern::any_of(patterns!(risky)),
            prompt: patterns!(prompt).next().cloned(),
            end: patterns!(end).next().cloned(),
            no_reply: patterns!(no_reply).next().cloned(),
            log: patterns!(log).next().cloned(),
            pager: patterns!(pager).next().cloned(),
            question: patterns!(question).next().cloned(),
            activation: patterns!(activation).next().cloned(),
            message: Pattern::any_of(patterns!(message)),
            countdown: Pattern::any_of(patterns!(countdown)),
            boot: Pattern::any_of(patterns!(boot)),
            farewell: Pattern::any_of(patterns!(farewell)),
            handover: Pattern::any_of(patterns!(handover)),
            wake: Pattern::any_of(patterns!(wake)),
            crash: Pattern::any_of(patterns!(crash)),
            error: Pattern::any_of(patterns!(error)),
            on_error: nearest!(on_error).unwrap_or_default(),
            echo: nearest!(echo).unwrap_or(true),
            interrupt: nearest!(interrupt).unwrap_or_else(|| "\x03".into()),
            erase: nearest!(erase).unwrap_or_else(|| "\x15".into()),
            instant_keys: nearest!(instant_keys).unwrap_or_default(),
            chunk: nearest!(chunk_bytes).map_or(256, |chunk| chunk.get().into()),
            char_delay: milliseconds(nearest!(char_delay_ms)),
            line_delay: milliseconds(nearest!(line_delay_ms)),
            late_answer: nearest!(late_answer_ms).map_or(LATE_ANSWER, |time| Duration::from_millis(time.into())),
            startup: milliseconds(nearest!(startup_ms)),
            prompt_key: nearest!(prompt_key),
            has_blocks: nearest!(blocks).unwrap_or(false),
            setup: nearest!(setup).unwrap_or_default(),
            exit_code_command: nearest!(exit_code_command),
            ascii_only: nearest!(ascii_only).unwrap_or(false),
            empty_line_repeats,
            paste: nearest!(paste),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_profile_resolves_and_its_patterns_are_sound() {
        // As custom ones, their patterns are checked.
        for name in names(&Profiles::new()) {
            assert_eq!(Profile::named(&name, &BUILT_IN).unwrap().name, name);
        }
    }

    #[test]
    fn a_custom_profile_extends_its_base_or_its_namesake() {
        let custom = toml::from_str("[modem]\nbase='AT'\nline_ending='CRLF'\n[at]\nchunk_bytes=4").unwrap();
        let modem = Profile::named("Modem", &custom).unwrap();
        assert_eq!((modem.line_ending.as_str(), modem.chunk, modem.echo), ("\r\n", 4, false));
    }

    #[test]
    fn what_the_user_wrote_for_auto_holds_for_the_family_that_is_found() {
        let custom = toml::from_str("[auto]\nchar_delay_ms=7").unwrap();
        let found = Profile::found_under("auto", "uboot", &custom).unwrap();
        assert_eq!((found.char_delay.as_millis(), found.chunk, found.side), (7, 16, Side::Bootloader));
    }

    #[test]
    fn a_circle_of_bases_is_refused() {
        let custom = toml::from_str("[a]\nbase='b'\n[b]\nbase='a'").unwrap();
        assert!(Profile::named("a", &custom).unwrap_err().message.contains("its own `base`"));
    }
}
