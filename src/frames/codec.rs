//! Bytes as callers spell them: hex, or text with escapes.

use std::fmt::Write;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::error::{Error, Result};

/// carrot-mcp-serial takes these too. At a console they are as likely to be meant for the shell.
const CARROTS_ESCAPES: [(u8, u8); 6] = [(b'a', 7), (b'b', 8), (b'v', 11), (b'f', 12), (b'\'', b'\''), (b'"', b'"')];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Hex,
    Ascii,
}

impl Format {
    pub fn decode(self, argument: &str, text: &str) -> Result<Vec<u8>> {
        match self {
            Self::Hex => from_hex(argument, text),
            Self::Ascii => unescape(argument, text, &CARROTS_ESCAPES, |plain| Ok(plain.into())),
        }
    }

    /// Decoding the result gives the same bytes.
    pub fn encode(self, bytes: &[u8]) -> String {
        if self == Self::Hex {
            return const_hex::encode_upper(bytes);
        }
        let mut text = String::with_capacity(bytes.len());
        for &byte in bytes {
            match byte {
                b'\r' => text.push_str("\\r"),
                b'\n' => text.push_str("\\n"),
                b'\t' => text.push_str("\\t"),
                b'\\' => text.push_str("\\\\"),
                b' '..=b'~' => text.push(byte.into()),
                _ => _ = write!(text, "\\x{byte:02x}"),
            }
        }
        text
    }
}

fn from_hex(argument: &str, text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len() / 2);
    for word in text.split(|c: char| c.is_whitespace() || ",:-".contains(c)) {
        let digits = word.strip_prefix("0x").or(word.strip_prefix("0X"));
        // "0x5" is a whole byte; a bare "5" may be half of a mistyped one.
        let padded = digits.filter(|digits| digits.len() == 1).map(|digit| format!("0{digit}"));
        let digits = padded.as_deref().or(digits.filter(|digits| !digits.is_empty())).unwrap_or(word);
        let decoded = const_hex::decode(digits).ok().filter(|decoded| decoded.len() * 2 == digits.len());
        bytes.extend(decoded.ok_or_else(|| {
            let word = &word[..word.floor_char_boundary(40)];
            Error::invalid(format!("`{argument}` is not hex: {word:?} is not pairs of hex digits. Nothing was sent."))
        })?);
    }
    Ok(bytes)
}

pub fn check_escapes(argument: &str, text: &str) -> Result<()> {
    unescape(argument, text, &[], |_| Ok(Vec::new())).map(drop)
}

/// `encode` turns the text between the escapes into bytes.
pub fn unescape(
    argument: &str,
    mut text: &str,
    further: &[(u8, u8)],
    encode: impl Fn(&str) -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    while let Some((plain, rest)) = text.split_once('\\') {
        bytes.extend(encode(plain)?);
        let (byte, length) = match *rest.as_bytes() {
            [b'r', ..] => (b'\r', 1),
            [b'n', ..] => (b'\n', 1),
            [b't', ..] => (b'\t', 1),
            [b'e', ..] => (0x1B, 1),
            [b'\\', ..] => (b'\\', 1),
            [letter, ..] if let Some(escape) = further.iter().find(|escape| escape.0 == letter) => (escape.1, 1),
            // "\033" is meant as octal, and must not go out as NUL and "33".
            [b'0', ..] if !matches!(*rest.as_bytes(), [_, b'0'..=b'7', b'0'..=b'7', ..]) => (0, 1),
            [b'x', high, low, ..] if let Ok([byte]) = const_hex::decode_to_array([high, low]) => (byte, 3),
            _ => {
                let escape = &rest[..rest.ceil_char_boundary(3)];
                return Err(Error::invalid(format!(
                    "`{argument}` has an unknown escape at \\{escape}. Use \\r \\n \\t \\e \\0 \\xHH, and \\\\ for a \
                     backslash. Nothing was sent."
                )));
            }
        };
        bytes.push(byte);
        text = &rest[length..];
    }
    bytes.extend(encode(text)?);
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn both_formats_give_back_the_same_bytes(bytes: Vec<u8>) {
            for format in [Format::Hex, Format::Ascii] {
                prop_assert_eq!(&format.decode("data", &format.encode(&bytes)).unwrap(), &bytes);
            }
        }
    }

    #[test]
    fn hex_is_read_as_people_type_it() {
        for text in ["AA0B", "AA 0B", "aa:0b", "0xAA, 0x0B", "0XAA,0xb", " aa-0b\n", "0xAA0B"] {
            assert_eq!(Format::Hex.decode("hex", text).unwrap(), [0xAA, 0x0B], "{text}");
        }
        for text in ["AAB", "A B", "GG", "0x", "0x0xAA", "é1"] {
            assert!(Format::Hex.decode("hex", text).is_err(), "{text}");
        }
    }

    #[test]
    fn an_escape_that_could_mean_two_things_is_refused() {
        assert_eq!(Format::Ascii.decode("ascii", r"a\r\n\t\e\0\\\xFf中").unwrap(), b"a\r\n\t\x1b\0\\\xff\xe4\xb8\xad");
        assert_eq!(Format::Ascii.decode("ascii", r#"\b\""#).unwrap(), b"\x08\"");
        for text in [r"\033[A", r"\q", r"\x1", r"\u0003", "a\\", r"\x0x", r"\中"] {
            assert!(Format::Ascii.decode("ascii", text).is_err(), "{text}");
        }
    }
}
