//! An instrument's block of a stated length, as IEEE 488.2 has it: `#`, a count of digits, the length, and the bytes.

/// Follows a stream, and knows whether its last byte was part of a block.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Block {
    /// Where an answer or one of its items begins.
    #[default]
    MayBegin,
    Text,
    Hash,
    Length {
        digits: u8,
        length: usize,
    },
    Data {
        left: usize,
    },
    /// The line feed that has ended an answer with a block.
    Ended,
}

impl Block {
    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let digit = byte.wrapping_sub(b'0');
            *self = match (*self, byte) {
                (Self::Data { left: left @ 1.. }, _) => Self::Data { left: left - 1 },
                (Self::Data { .. }, b'\r' | b'\n') => Self::Ended,
                (Self::MayBegin | Self::Ended, b'#') => Self::Hash,
                (Self::Hash, b'1'..=b'9') => Self::Length { digits: digit, length: 0 },
                (Self::Length { digits: 1, length }, b'0'..=b'9') => {
                    Self::Data { left: length * 10 + usize::from(digit) }
                }
                (Self::Length { digits, length }, b'0'..=b'9') => {
                    Self::Length { digits: digits - 1, length: length * 10 + usize::from(digit) }
                }
                (_, b'\r' | b'\n' | b',' | b';') => Self::MayBegin,
                _ => Self::Text,
            };
        }
    }

    /// Whether the line that has just ended holds a part of one, even if it is empty.
    pub fn has_line(self) -> bool {
        self.is_open() || self == Self::Ended
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Data { .. })
    }
}
