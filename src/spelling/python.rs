//! Python in ASCII, for a REPL that drops all else.

/// A Python string that stands for exactly this text, in ASCII.
pub fn literal(text: &str) -> String {
    let spell = |character: char| match character {
        '\\' | '\'' => format!("\\{character}"),
        '\n' => r"\n".into(),
        ' '..='~' => character.to_string(),
        _ => format!("\\U{:08x}", u32::from(character)),
    };
    format!("'{}'", text.chars().map(spell).collect::<String>())
}

/// A Python literal for exactly these bytes. A `?` is escaped, since some editors act on it.
pub fn bytes_literal(bytes: &[u8]) -> String {
    format!("b'{}'", bytes.escape_ascii().to_string().replace('?', r"\x3f"))
}

/// The bytes that `repr` has spelled so.
pub fn read_bytes_literal(literal: &str) -> Option<Vec<u8>> {
    let [b'b', opening @ (b'\'' | b'"'), text @ .., closing] = literal.as_bytes() else { return None };
    let (mut bytes, mut text) = (Vec::new(), text.iter().copied());
    while let Some(byte) = text.next() {
        bytes.push(match byte {
            b'\\' => match text.next()? {
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                b'x' => const_hex::decode([text.next()?, text.next()?]).ok()?[0],
                other => other,
            },
            _ => byte,
        });
    }
    (opening == closing).then_some(bytes)
}

/// None if a tab or a character that is not ASCII stands where an escape would mean something else.
pub fn in_ascii(line: &str) -> Option<String> {
    let mut spelled = String::new();
    // The quotes that opened the string, and whether it reads escapes as text does.
    let mut open: Option<(&str, bool)> = None;
    let mut rest = line;
    while let Some(c) = rest.chars().next() {
        let mut length = c.len_utf8();
        match open {
            Some((_, true)) if c == '\t' || !c.is_ascii() => {
                spelled.push_str(&format!("\\U{:08x}", u32::from(c)));
                rest = &rest[length..];
                continue;
            }
            Some((quotes, _)) if rest.starts_with(quotes) => (open, length) = (None, quotes.len()),
            Some(_) if c == '\\' => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            Some(_) => {}
            None if c == '#' => return Some(spelled),
            None if c == '"' || c == '\'' => {
                length = if rest.starts_with(&c.to_string().repeat(3)) { 3 } else { 1 };
                let prefix = spelled.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
                let is_plain = prefix.len() > 2 || !prefix.contains(['r', 'R', 'b', 'B', 'f', 'F']);
                open = Some((&rest[..length], is_plain));
            }
            None => {}
        }
        let piece;
        (piece, rest) = rest.split_at(length);
        if !piece.is_ascii() || piece.contains('\t') {
            return None;
        }
        spelled.push_str(piece);
    }
    Some(spelled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_comes_back_from_its_literal() {
        let all: Vec<u8> = (0..=255).collect();
        assert_eq!(read_bytes_literal(&bytes_literal(&all)), Some(all));
        assert_eq!(read_bytes_literal(r#"b"it's""#), Some(b"it's".into()));
        assert_eq!([r"b'\x4'", "b'a", "YQ=="].map(read_bytes_literal), [None, None, None]);
    }

    #[test]
    fn only_plain_strings_are_escaped() {
        assert_eq!(in_ascii(r#"print("°C", '\'µ') # é"#).unwrap(), r#"print("\U000000b0C", '\'\U000000b5') "#);
        assert_eq!(in_ascii("'''it's\t'''").unwrap(), r"'''it's\U00000009'''");
        for line in ["r'°'", "b'°'", "f'{°}'", "größe = 1", r"'\°'"] {
            assert_eq!(in_ascii(line), None, "{line}");
        }
    }
}
