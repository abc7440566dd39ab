//! The input line: the text that the device holds, and that the next Enter would run.
//!
//! It is worked out from what was sent. Output never empties it, since any program can print over
//! it. The screen is asked only about keys whose effect can't be known, such as Tab.

use std::borrow::Cow;
use std::time::Instant;

use encoding_rs::UTF_8;

use crate::console::timing::{KEY_EFFECT, SHORT};
use crate::journal::event::Author;

const LONGEST_TEXT: usize = 4096;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

#[derive(Default)]
enum Content {
    #[default]
    Empty,
    /// Part of a line that a conversation was typing.
    Command {
        length: usize,
    },
    Keys(Keys),
    Unknown,
}

/// What someone has typed since the last Enter.
struct Keys {
    by: Author,
    text: Vec<u8>,
    effect: Effect,
    /// The cursor may have left the end of the text, so that erase keys spare some of it.
    has_moved: bool,
    /// The cursor's line before the first key.
    anchor: String,
    /// A key completed, recalled or changed something, so the line may not be `text`.
    is_edited: bool,
    /// The last key, or the prompt that followed it.
    at: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    /// They were typed at a prompt, or have shown after one.
    OnLine,
    /// They went to a running program, which may have read them or left them for the shell.
    Offered { was_echoed: bool, has_prompted: bool },
}

/// Whose text is on the line, as far as can be told.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Holder {
    Nobody,
    Command { length: usize },
    Keys { by: Author, length: usize },
    Unknown,
}

pub(super) enum Action {
    /// With the line, if that is known.
    Entered(Option<String>),
    Interrupted,
    /// Ctrl+D on an empty line.
    EndedInput,
}

/// What the device shows, and what that is worth.
pub(super) struct Sight<'a> {
    pub line: &'a str,
    pub prompt: Option<&'a str>,
    /// A prompt is waiting, so keys go to its line.
    pub is_at_prompt: bool,
    /// Nothing that is typed shows.
    pub is_blind: bool,
    /// A shell without an editor does not show again what was typed before its prompt.
    pub hides_type_ahead: bool,
    pub last_received: Instant,
}

impl Keys {
    fn is_bare(&self, sight: &Sight) -> bool {
        let line = sight.line.trim_end();
        let is_prompt = sight.prompt.is_some_and(|prompt| line == prompt.trim_end() || sight.line == prompt);
        // Keys on the heels of Enter found the last command on the line, and may recall just that.
        let is_last_command =
            self.effect != Effect::OnLine && sight.prompt.is_some_and(|prompt| self.anchor.starts_with(prompt));
        is_prompt || line == self.anchor.trim_end() && !line.is_empty() && !is_last_command
    }

    fn are_there(&self, sight: &Sight, now: Instant) -> bool {
        match self.effect {
            Effect::OnLine if !self.is_edited => true,
            Effect::OnLine => {
                let has_shown = now >= self.at + if sight.last_received > self.at { SHORT } else { KEY_EFFECT };
                sight.is_blind || !has_shown || !self.is_bare(sight)
            }
            Effect::Offered { was_echoed, has_prompted } => {
                // After a prompt, what stands before it is no sign of them.
                let ends_in_prompt = has_prompted && sight.prompt.is_some_and(|prompt| sight.line.ends_with(prompt));
                let is_shown = !sight.line.is_empty() && !self.is_bare(sight) && !ends_in_prompt;
                let is_waiting = was_echoed && (!has_prompted || sight.hides_type_ahead);
                is_shown || is_waiting || sight.is_blind && !has_prompted || now < self.at + KEY_EFFECT
            }
        }
    }

    fn text(&self) -> Cow<'_, str> {
        UTF_8.decode_without_bom_handling(&self.text).0
    }

    fn erase_character(&mut self) {
        while self.text.pop().is_some_and(|byte| byte & 0xC0 == 0x80) {}
    }

    fn erase_word(&mut self) {
        let end = self.text.trim_ascii_end().len();
        let start = self.text[..end].iter().rposition(|&byte| byte == b' ').map_or(0, |space| space + 1);
        // Editors differ on where a word with a slash or a dot in it begins.
        if !self.text[start..end].iter().all(u8::is_ascii_alphanumeric) {
            self.is_edited = true;
        }
        self.text.truncate(start);
    }
}

#[derive(Default)]
pub(super) struct InputLine {
    content: Content,
    /// The start of a key's escape sequence.
    escape: Vec<u8>,
    /// Between the brackets of a paste, Enter is text.
    is_pasting: bool,
    follows_return: bool,
}

impl InputLine {
    pub fn holder(&self, sight: &Sight, now: Instant) -> Holder {
        match &self.content {
            Content::Empty => Holder::Nobody,
            Content::Command { length } => Holder::Command { length: *length },
            Content::Keys(keys) if keys.are_there(sight, now) => Holder::Keys { by: keys.by, length: keys.text.len() },
            Content::Keys(_) | Content::Unknown => Holder::Unknown,
        }
    }

    /// When [`InputLine::holder`] may change with nothing else happening.
    pub fn next_change(&self, now: Instant) -> Option<Instant> {
        let Content::Keys(keys) = &self.content else { return None };
        [keys.at + SHORT, keys.at + KEY_EFFECT].into_iter().find(|&due| due > now)
    }

    pub fn is_empty(&self) -> bool {
        matches!(self.content, Content::Empty)
    }

    pub fn has_keys(&self) -> bool {
        matches!(self.content, Content::Keys(_))
    }

    pub fn has_editing_keys(&self) -> bool {
        matches!(&self.content, Content::Keys(keys) if keys.is_edited)
    }

    /// Whether keys were typed at a prompt, and so explain what follows it.
    pub fn has_keys_at_prompt(&self) -> bool {
        matches!(&self.content, Content::Keys(keys) if !matches!(keys.effect, Effect::Offered { .. }))
    }

    /// Whether `author` has sent keys to a running program, and no prompt has shown them since.
    pub fn has_keys_offered_by(&self, author: Author) -> bool {
        matches!(&self.content, Content::Keys(keys) if keys.by == author && keys.effect != Effect::OnLine)
    }

    pub fn has_text_at_prompt(&self) -> bool {
        self.has_keys_at_prompt() || matches!(self.content, Content::Command { .. })
    }

    /// The text of the keys, which an editor shows after its next prompt if they were typed ahead.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        let Content::Keys(keys) = &self.content else { return None };
        Some(keys.text())
    }

    /// Keeps what the screen shows now, before more output covers it.
    pub fn look(&mut self, sight: &Sight, now: Instant) {
        let Content::Keys(keys) = &mut self.content else { return };
        if let Effect::Offered { was_echoed, has_prompted } = &mut keys.effect {
            // One letter may well be output, or a key that promptless firmware acts on at once.
            let is_telling = keys.text.len() >= if sight.prompt.is_some() { 1 } else { 2 };
            let tail = &keys.text[keys.text.len().saturating_sub(3)..];
            let is_shown = is_telling && sight.line.as_bytes().ends_with(tail) && !sight.is_blind;
            // Output may follow the echo in the same read, which matters where nothing will show the keys again.
            let output = sight.prompt.and_then(|prompt| sight.line.strip_suffix(prompt));
            let is_within = sight.hides_type_ahead
                && !sight.is_blind
                && !tail.is_empty()
                && memchr::memmem::find(output.unwrap_or(sight.line).as_bytes(), tail).is_some();
            *was_echoed |= if *has_prompted { is_within && output.is_some() } else { is_shown || is_within };
            let is_after_prompt =
                sight.prompt.is_some_and(|prompt| sight.line.len() > prompt.len() && sight.line.starts_with(prompt));
            // An editor's suggestion may follow them.
            let follows_prompt = is_after_prompt
                && is_telling
                && sight.line.as_bytes()[sight.prompt.map_or(0, str::len)..].starts_with(&keys.text);
            if *has_prompted
                && (is_shown || follows_prompt || keys.is_edited && is_after_prompt)
                && !keys.is_bare(sight)
            {
                keys.effect = Effect::OnLine;
                keys.anchor.clear();
            }
        } else if !keys.are_there(sight, now) {
            self.content = Content::Unknown;
        }
    }

    pub fn saw_prompt(&mut self, now: Instant) {
        if let Content::Keys(keys) = &mut self.content
            && let Effect::Offered { has_prompted, .. } = &mut keys.effect
        {
            (*has_prompted, keys.at) = (true, now);
        }
    }

    /// A finished line had this text behind its prompt.
    pub fn saw_after_prompt(&mut self, text: &str) {
        if let Content::Keys(keys) = &mut self.content
            && !keys.text.is_empty()
            && text.len() > keys.text.len()
            && text.as_bytes().starts_with(&keys.text)
        {
            keys.effect = Effect::OnLine;
            keys.anchor.clear();
        }
    }

    pub fn type_command(&mut self, length: usize) {
        let before = if let Content::Command { length } = self.content { length } else { 0 };
        *self = Self { content: Content::Command { length: before + length }, ..Self::default() };
    }

    pub fn empty(&mut self) {
        *self = Self::default();
    }

    /// Something may have been added. What we know to be there is still there.
    pub fn doubt(&mut self) {
        if matches!(self.content, Content::Empty) {
            self.content = Content::Unknown;
        }
    }

    /// The program that held the text has gone.
    pub fn forget(&mut self) {
        if !matches!(self.content, Content::Empty) {
            *self = Self { content: Content::Unknown, ..Self::default() };
        }
    }

    pub fn press(&mut self, key: u8, by: Author, sight: &Sight, now: Instant) -> Option<Action> {
        let follows_return = std::mem::replace(&mut self.follows_return, key == b'\r');
        match key {
            0x03 => {
                self.empty();
                return Some(Action::Interrupted);
            }
            b'\n' if follows_return => return None,
            b'\r' | b'\n' if !self.is_pasting => {
                let line = match std::mem::take(&mut self.content) {
                    Content::Empty => Some(String::new()),
                    Content::Keys(keys) if !keys.is_edited => Some(keys.text().into_owned()),
                    _ => None,
                };
                self.escape.clear();
                return Some(Action::Entered(line));
            }
            0x04 if matches!(self.content, Content::Empty) => return Some(Action::EndedInput),
            _ => {}
        }
        let mut keys = self.keys_of(by, sight, now);
        if key == 0x1B || !self.escape.is_empty() {
            self.take_sequence(key, &mut keys);
        } else if sight.is_blind && key < b' ' && !b"\x08\x15\t".contains(&key) {
            // Such as Ctrl+Z after a text message. No screen will ever tell more.
            (keys.text, keys.is_edited) = (Vec::new(), false);
        } else {
            edit(&mut keys, key, self.is_pasting);
        }
        // An erase key may have been lost, so an erased line is not known to be empty.
        let is_erased = keys.text.is_empty() && !keys.is_edited;
        self.content = if is_erased { Content::Unknown } else { Content::Keys(keys) };
        None
    }

    /// Takes the keys that are on the line, to add one of `by`'s.
    fn keys_of(&mut self, by: Author, sight: &Sight, now: Instant) -> Keys {
        let offered = Effect::Offered { was_echoed: false, has_prompted: false };
        let mut keys = match std::mem::take(&mut self.content) {
            Content::Keys(keys) if keys.are_there(sight, now) => keys,
            other => {
                let effect = if sight.is_at_prompt { Effect::OnLine } else { offered };
                let is_edited = matches!(other, Content::Command { .. }) && !sight.is_blind;
                Keys {
                    by,
                    text: Vec::new(),
                    effect,
                    has_moved: false,
                    anchor: sight.line.to_owned(),
                    is_edited,
                    at: now,
                }
            }
        };
        if let Effect::Offered { was_echoed, .. } = keys.effect
            && sight.is_at_prompt
        {
            // Unless they are known to be waiting, the program may have read the earlier keys.
            keys.is_edited |= !(was_echoed && sight.hides_type_ahead || sight.line.as_bytes().ends_with(&keys.text));
            keys.effect = Effect::OnLine;
        }
        if by == Author::Person {
            keys.by = by;
        }
        keys.at = now;
        keys
    }

    fn take_sequence(&mut self, key: u8, keys: &mut Keys) {
        self.escape.push(key);
        let is_whole = match self.escape[..] {
            [_] | [_, b'[' | b'O'] => false,
            [_, b'[', .., last] => !matches!(last, b'0'..=b'?') || self.escape.len() > 16,
            _ => true,
        };
        if !is_whole {
            return;
        }
        match &std::mem::take(&mut self.escape)[..] {
            PASTE_START => self.is_pasting = true,
            PASTE_END => self.is_pasting = false,
            // Left, Right, Home, End and Delete add no text.
            [_, _, b'C' | b'D' | b'F' | b'H'] | [_, _, b'1' | b'3' | b'4', b'~'] => move_cursor(keys),
            _ => keys.is_edited = true,
        }
    }
}

fn move_cursor(keys: &mut Keys) {
    if !keys.text.is_empty() || keys.is_edited {
        keys.has_moved = true;
        keys.is_edited = true;
    }
}

fn edit(keys: &mut Keys, key: u8, is_pasting: bool) {
    match key {
        0x08 | 0x7F => keys.erase_character(),
        0x17 => keys.erase_word(),
        0x15 if !keys.has_moved => (keys.text, keys.is_edited) = (Vec::new(), false),
        0x01 | 0x02 | 0x05 | 0x06 => move_cursor(keys),
        // They redraw, pause, resume or suspend, and leave the text alone.
        0x00 | 0x0C | 0x11 | 0x13 | 0x1A | 0x1C => {}
        _ if keys.text.len() >= LONGEST_TEXT => keys.is_edited = true,
        b' '.. => keys.text.push(key),
        _ if is_pasting => keys.text.push(key),
        _ => keys.is_edited = true,
    }
}
