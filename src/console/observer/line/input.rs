//! The input line: the text that the device holds, and that the next Enter would run.
//!
//! It is worked out from what was sent. Output never empties it, since any program can print over
//! it. The screen is asked only about keys whose effect can't be known, such as Tab.

use std::borrow::Cow;
use std::time::Instant;

use super::keys::{Key, KeyParser, KeyText};
use crate::console::timing::{KEY_EFFECT, SHORT};
use crate::journal::event::Author;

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
    line: KeyText,
    effect: Effect,
    /// The cursor's line before the first key.
    anchor: String,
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
pub enum Holder {
    Nobody,
    Command { length: usize },
    Keys { by: Author, length: usize },
    Unknown,
}

pub enum Action {
    /// With the line, if that is known.
    Entered(Option<String>),
    Interrupted,
    /// Ctrl+D on an empty line.
    EndedInput,
}

/// What the device shows, and what that is worth.
pub struct Sight<'a> {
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
            Effect::OnLine if !self.line.is_edited => true,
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
}

#[derive(Default)]
pub struct InputLine {
    content: Content,
    parser: KeyParser,
}

impl InputLine {
    pub fn holder(&self, sight: &Sight, now: Instant) -> Holder {
        match &self.content {
            Content::Empty => Holder::Nobody,
            Content::Command { length } => Holder::Command { length: *length },
            Content::Keys(keys) if keys.are_there(sight, now) => {
                Holder::Keys { by: keys.by, length: keys.line.bytes.len() }
            }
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
        matches!(&self.content, Content::Keys(keys) if keys.line.is_edited)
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
        Some(keys.line.text())
    }

    /// Keeps what the screen shows now, before more output covers it.
    pub fn look(&mut self, sight: &Sight, now: Instant) {
        let Content::Keys(keys) = &mut self.content else { return };
        if let Effect::Offered { was_echoed, has_prompted } = &mut keys.effect {
            // One letter may well be output, or a key that promptless firmware acts on at once.
            let is_telling = keys.line.bytes.len() >= if sight.prompt.is_some() { 1 } else { 2 };
            let end = &keys.line.bytes[keys.line.bytes.len().saturating_sub(3)..];
            let is_shown = is_telling && sight.line.as_bytes().ends_with(end) && !sight.is_blind;
            // Output may follow the echo in the same read, which matters where nothing will show the keys again.
            let output = sight.prompt.and_then(|prompt| sight.line.strip_suffix(prompt));
            let is_within = sight.hides_type_ahead
                && !sight.is_blind
                && !end.is_empty()
                && memchr::memmem::find(output.unwrap_or(sight.line).as_bytes(), end).is_some();
            *was_echoed |= if *has_prompted { is_within && output.is_some() } else { is_shown || is_within };
            let is_after_prompt =
                sight.prompt.is_some_and(|prompt| sight.line.len() > prompt.len() && sight.line.starts_with(prompt));
            // An editor's suggestion may follow them.
            let follows_prompt = is_after_prompt
                && is_telling
                && sight.line.as_bytes()[sight.prompt.map_or(0, str::len)..].starts_with(&keys.line.bytes);
            if *has_prompted
                && (is_shown || follows_prompt || keys.line.is_edited && is_after_prompt)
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

    pub fn press(&mut self, byte: u8, by: Author, sight: &Sight, now: Instant) -> Option<Action> {
        let follows_return = byte == b'\n' && self.is_empty();
        let key = self.parser.parse(byte);
        match key {
            Key::Interrupt => {
                self.empty();
                return Some(Action::Interrupted);
            }
            Key::Enter => {
                return Some(Action::Entered(match std::mem::take(&mut self.content) {
                    Content::Empty => Some(String::new()),
                    Content::Keys(keys) if !keys.line.is_edited => Some(keys.line.text().into_owned()),
                    _ => None,
                }));
            }
            Key::EndOfInput if self.is_empty() => return Some(Action::EndedInput),
            Key::Neutral if follows_return => return None,
            _ => {}
        }
        let mut keys = self.keys_of(by, sight, now);
        // Such as Ctrl+Z after a text message. No screen will ever tell more.
        let is_spent = sight.is_blind && byte < b' ' && !b"\x08\x15\t\x1b\n".contains(&byte);
        keys.line.apply(if is_spent { Key::Interrupt } else { key });
        // An erase key may have been lost, so an erased line is not known to be empty.
        self.content = if keys.line.is_empty() { Content::Unknown } else { Content::Keys(keys) };
        None
    }

    /// Takes the keys that are on the line, to add one of `by`'s.
    fn keys_of(&mut self, by: Author, sight: &Sight, now: Instant) -> Keys {
        let offered = Effect::Offered { was_echoed: false, has_prompted: false };
        let mut keys = match std::mem::take(&mut self.content) {
            Content::Keys(keys) if keys.are_there(sight, now) => keys,
            other => {
                let effect = if sight.is_at_prompt { Effect::OnLine } else { offered };
                let mut line = KeyText::default();
                line.is_edited = matches!(other, Content::Command { .. }) && !sight.is_blind;
                Keys { by, line, effect, anchor: sight.line.to_owned(), at: now }
            }
        };
        if let Effect::Offered { was_echoed, .. } = keys.effect
            && sight.is_at_prompt
        {
            // Unless they are known to be waiting, the program may have read the earlier keys.
            keys.line.is_edited |=
                !(was_echoed && sight.hides_type_ahead || sight.line.as_bytes().ends_with(&keys.line.bytes));
            keys.effect = Effect::OnLine;
        }
        if by == Author::Person {
            keys.by = by;
        }
        keys.at = now;
        keys
    }
}
