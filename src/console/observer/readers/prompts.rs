//! The prompts that a device has shown, and how sure we can be that a line is one.

use regex::Regex;

use crate::base::error::Result;
use crate::base::pattern::{self, fixed};
use crate::console::profile::{self, Profile};
use crate::console::wording;
use crate::journal::event::Known;

const PROMPTS_KEPT: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    Certain,
    /// Believed after a short silence.
    Likely,
    /// Believed after a long silence, and the result says so.
    Doubtful,
}

/// A prompt that begins `at` this byte of the line. What precedes it is output.
#[derive(Debug, Clone, Copy)]
pub struct Candidate {
    pub at: usize,
    pub confidence: Confidence,
}

/// What is known beside the line itself.
#[derive(Default, Clone, Copy)]
pub struct Clues {
    /// A line editor announced itself.
    pub editor: bool,
    /// Any prompt may come now: after a login, a boot, Ctrl+C, `su`.
    pub anything_goes: bool,
    /// The same shell, but its prompt may differ: after `cd`.
    pub may_change: bool,
    /// The command starts a shell or sets the prompt, and so leaves no unfinished output.
    pub is_new_shell: bool,
    /// Some family is known by just this prompt.
    pub is_famous: bool,
}

#[derive(Default)]
pub struct Prompts {
    /// The latest first.
    pub known: Vec<String>,
    /// The caller's `prompt_regex`, and whether it spells the whole prompt.
    pub fixed: Option<(Regex, bool)>,
    /// Whether the latest prompt came with a line editor's announcement.
    pub announced: bool,
    /// The furthest column up to which its editor has shown a line whole.
    pub widest_echo: usize,
    /// What the prompt shows above its last line. None until a blank line has shown it.
    pub upper_lines: Option<Vec<String>>,
}

impl Prompts {
    pub fn knowing(known: &Known) -> Self {
        Self {
            known: known.prompts.clone(),
            announced: known.has_editor,
            upper_lines: known.above_prompt.clone(),
            ..Self::default()
        }
    }

    /// Whether none was seen, and the caller has described none.
    pub fn is_empty(&self) -> bool {
        self.known.is_empty() && self.fixed.is_none()
    }

    pub fn compile_override(source: &str) -> Result<(Regex, bool)> {
        pattern::compile("prompt_regex", source)?;
        let literal = source.trim_end_matches('$').replace('\\', "");
        let is_whole = !fixed!(r"[\[\](){}|*+?^.]|\\[A-Za-z]").is_match(source) && literal.trim().len() >= 3;
        Ok((pattern::compile("prompt_regex", &format!("(?:{source}) *\\z"))?, is_whole))
    }

    pub fn current(&self) -> Option<&str> {
        self.known.first().map(String::as_str)
    }

    pub fn is_known(&self, line: &str) -> bool {
        self.known.iter().any(|prompt| prompt == line)
    }

    pub fn ends(&self, line: &str) -> bool {
        self.known.iter().any(|prompt| line.ends_with(prompt))
    }

    /// Whether it is the latest prompt, in another mode or folder.
    pub fn is_variant(&self, line: &str) -> bool {
        let is_relative = |current| relative(current, line, Clues::default()) == Some(0);
        wording::is_prompt_shaped(line) && self.current().is_none_or(is_relative)
    }

    pub fn learn(&mut self, prompt: &str) {
        if !prompt.trim().is_empty() && self.current() != Some(prompt) {
            self.known.retain(|known| known != prompt);
            self.known.insert(0, prompt.to_owned());
            self.known.truncate(PROMPTS_KEPT);
        }
    }

    pub fn forget(&mut self) {
        self.known.clear();
        (self.announced, self.upper_lines) = (false, None);
    }

    /// A prompt that we have seen or been told of, alone on the line.
    pub fn exact(&self, line: &str, profile: &Profile, clues: Clues) -> Option<Candidate> {
        if let Some((pattern, is_whole)) = &self.fixed {
            let found = pattern.find(line).filter(|_| !line.is_empty())?;
            let learned = self.glued(line, clues).filter(|_| !self.is_known(line)).map(|candidate| candidate.at);
            let at = learned.unwrap_or(if *is_whole { found.start() } else { 0 });
            return Some(Candidate { at, confidence: Confidence::Certain });
        }
        let is_listed = || profile::matches(&profile.prompt, line) && !self.ends(line);
        // A prompt that is usually announced is a look-alike until it is, or nothing else comes.
        let confidence = if self.announced && !clues.editor { Confidence::Likely } else { Confidence::Certain };
        (self.is_known(line) || is_listed()).then_some(Candidate { at: 0, confidence })
    }

    /// A prompt after output that had no final newline, or one not seen before.
    pub fn guess(&self, line: &str, clues: Clues) -> Option<Candidate> {
        if self.fixed.is_some() || line.trim().is_empty() {
            return None;
        }
        if clues.is_famous && !self.ends(line) {
            return Some(Candidate { at: 0, confidence: Confidence::Likely });
        }
        self.glued(line, clues).or_else(|| self.unfamiliar(line, clues))
    }

    fn glued(&self, line: &str, clues: Clues) -> Option<Candidate> {
        let prompt = self.known.iter().filter(|prompt| line.ends_with(*prompt)).max_by_key(|prompt| prompt.len())?;
        let at = line.len() - prompt.len();
        let previous = line[..at].chars().next_back()?;
        // A virtual environment puts its name before the prompt.
        let is_longer = clues.anything_goes && fixed!(r"^\([!-(*-~]+\) $").is_match(&line[..at]);
        if is_longer || clues.is_new_shell && line.len() <= 160 {
            return Some(Candidate { at: 0, confidence: Confidence::Likely });
        }
        let is_tiny = prompt.trim().len() <= 2;
        // After `cd /var/tmp`, "/var/tmp # " is not "/var" and the old "/tmp # ".
        let may_be_longer = if is_tiny { clues.anything_goes } else { clues.may_change && is_path(line) };
        if may_be_longer && line.len() <= 160 && !line[..at].trim_end().contains(' ') && previous != '\x03' {
            return line[..at].ends_with("^C").then_some(Candidate { at, confidence: Confidence::Likely });
        }
        let confidence = match previous {
            _ if !is_tiny || clues.editor => Confidence::Likely,
            // U-Boot's "==> " before a checksum.
            _ if prompt.starts_with(previous) => return None,
            _ if !previous.is_whitespace() => Confidence::Likely,
            _ => Confidence::Doubtful,
        };
        Some(Candidate { at, confidence })
    }

    fn unfamiliar(&self, line: &str, clues: Clues) -> Option<Candidate> {
        let is_shaped = wording::is_prompt_shaped(line);
        // Text that was typed ahead follows an editor's announcement too.
        let clues = Clues { editor: clues.editor && (is_shaped || line.ends_with([' ', ':'])), ..clues };
        let Some(current) = self.current() else {
            // "user@host:~ $ " is one prompt; "abc~ # " is not.
            let glued = ["~ # ", "~ $ ", "uart:~$ ", "nsh> ", ">>> ", "sqlite> "]
                .into_iter()
                .find_map(|prompt| line.strip_suffix(prompt));
            let at = glued.filter(|before| before.ends_with(|c: char| c.is_ascii_alphanumeric())).map_or(0, str::len);
            let confidence = if is_shaped || clues.editor { Confidence::Likely } else { Confidence::Doubtful };
            // XMODEM's receiver calls with a `C`. A prompt that ends in a letter is learned from an echo behind it.
            let is_open = line.ends_with(['.', '=', '#']) || line.ends_with(char::is_alphanumeric) && !clues.editor;
            return (line.len() <= 160 && !is_open || is_shaped).then_some(Candidate { at, confidence });
        };
        if is_shaped && let Some(at) = relative(current, line, clues) {
            // Another shell may begin its prompt in any way, and prints its greeting on lines of its own.
            let is_whole = clues.anything_goes && !line[..at].ends_with("^C");
            return Some(Candidate { at: if is_whole { 0 } else { at }, confidence: Confidence::Likely });
        }
        let confidence = match () {
            _ if clues.editor => Confidence::Likely,
            _ if is_shaped && (clues.anything_goes || clues.may_change) => Confidence::Likely,
            _ if is_shaped || clues.anything_goes && line.len() <= 80 && line.ends_with(' ') => Confidence::Doubtful,
            _ => return None,
        };
        Some(Candidate { at: 0, confidence })
    }
}

fn is_path(prompt: &str) -> bool {
    prompt.starts_with(['/', '~'])
}

/// Where a variant of `current` begins in `line`: the same host name, or another folder.
fn relative(current: &str, line: &str, clues: Clues) -> Option<usize> {
    let is_bracket = |c| matches!(c, '[' | '<' | '(');
    if is_path(current) {
        let ending = current.rfind(' ').and_then(|last| current[..last].rfind(' ')).map_or("", |at| &current[at..]);
        let at = line.find(['/', '~']).filter(|&at| at == 0 || clues.may_change && !clues.anything_goes)?;
        return line.ends_with(ending).then_some(at);
    }
    let name = current.trim_start_matches(is_bracket);
    let name = &name[..name.find(|c: char| !c.is_alphanumeric() && !"@._".contains(c)).unwrap_or(name.len())];
    if name.is_empty() {
        return None;
    }
    let rest = line.trim_start_matches(is_bracket).trim_start_matches(['~', '*']);
    if rest.strip_prefix(name).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric)) {
        return Some(0);
    }
    // Only a long name is unlikely to turn up in output by chance.
    let head = &current[..current.find(name)? + name.len()];
    line.rfind(head).filter(|_| name.len() >= 4)
}
