//! What keys leave on a line, as editors and terminal drivers agree on it.

use std::borrow::Cow;

const LONGEST_TEXT: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Key {
    Text(u8),
    Enter,
    Interrupt,
    EndOfInput,
    EraseCharacter,
    EraseWord,
    EraseLine,
    /// Left, Right, Home, End or Delete, which add no text.
    Move,
    /// It redraws, pauses or suspends, or is only the start of a key.
    Neutral,
    /// It completes, recalls or changes the line in a way that only the device knows.
    Unknown,
}

#[derive(Default)]
pub struct KeyParser {
    /// The start of a key's escape sequence.
    escape: Vec<u8>,
    /// Between the brackets of a paste, Enter is text.
    is_pasting: bool,
    follows_return: bool,
}

impl KeyParser {
    pub fn parse(&mut self, byte: u8) -> Key {
        let follows_return = std::mem::replace(&mut self.follows_return, byte == b'\r');
        match byte {
            0x03 => {
                *self = Self::default();
                Key::Interrupt
            }
            b'\n' if follows_return => Key::Neutral,
            b'\r' | b'\n' if !self.is_pasting => {
                self.escape.clear();
                Key::Enter
            }
            _ if byte == 0x1B || !self.escape.is_empty() => self.parse_sequence(byte),
            0x04 => Key::EndOfInput,
            0x08 | 0x7F => Key::EraseCharacter,
            0x17 => Key::EraseWord,
            0x15 => Key::EraseLine,
            0x01 | 0x02 | 0x05 | 0x06 => Key::Move,
            0x00 | 0x0C | 0x11 | 0x13 | 0x1A | 0x1C => Key::Neutral,
            _ if byte >= b' ' || self.is_pasting => Key::Text(byte),
            _ => Key::Unknown,
        }
    }

    fn parse_sequence(&mut self, byte: u8) -> Key {
        self.escape.push(byte);
        let key = match &self.escape[1..] {
            [] | [b'[' | b'O'] => return Key::Neutral,
            [b'[', .., b'0'..=b'?'] if self.escape.len() <= 16 => return Key::Neutral,
            [b'[', b'2', b'0', bracket @ (b'0' | b'1'), b'~'] => {
                self.is_pasting = *bracket == b'0';
                Key::Neutral
            }
            [_, b'C' | b'D' | b'F' | b'H'] | [_, b'1' | b'3' | b'4', b'~'] => Key::Move,
            _ => Key::Unknown,
        };
        self.escape.clear();
        key
    }
}

#[derive(Debug, Default)]
pub struct KeyText {
    pub bytes: Vec<u8>,
    /// The line may not be `bytes`.
    pub is_edited: bool,
    /// The cursor may have left the end of the text, so that erase keys spare some of it.
    has_moved: bool,
}

impl KeyText {
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty() && !self.is_edited
    }

    pub fn apply(&mut self, key: Key) {
        match key {
            Key::Text(byte) if self.bytes.len() < LONGEST_TEXT => self.bytes.push(byte),
            Key::Enter | Key::Interrupt => *self = Self::default(),
            Key::EraseLine if !self.has_moved => *self = Self::default(),
            Key::EraseCharacter => while self.bytes.pop().is_some_and(|byte| byte & 0xC0 == 0x80) {},
            Key::EraseWord => {
                let end = self.bytes.trim_ascii_end().len();
                let start = self.bytes[..end].iter().rposition(|&byte| byte == b' ').map_or(0, |space| space + 1);
                // Editors differ on where a word with a slash or a dot in it begins.
                self.is_edited |= !self.bytes[start..end].iter().all(u8::is_ascii_alphanumeric);
                self.bytes.truncate(start);
            }
            Key::Move if !self.is_empty() => (self.has_moved, self.is_edited) = (true, true),
            Key::Move | Key::Neutral => {}
            Key::Text(_) | Key::EraseLine | Key::EndOfInput | Key::Unknown => self.is_edited = true,
        }
    }
}
