//! Python in ASCII, for a REPL that drops all else.

/// A Python string that stands for exactly this text, in ASCII.
pub fn literal(text: &str) -> String {
    let spell = |character: char| match character {
        '\\' | '\'' => format!("\\{character}"),
        ' '..='~' => character.to_string(),
        _ => format!("\\U{:08x}", u32::from(character)),
    };
    format!("'{}'", text.chars().map(spell).collect::<String>())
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
    fn only_plain_strings_are_escaped() {
        assert_eq!(in_ascii(r#"print("°C", '\'µ') # é"#).unwrap(), r#"print("\U000000b0C", '\'\U000000b5') "#);
        assert_eq!(in_ascii("'''it's\t'''").unwrap(), r"'''it's\U00000009'''");
        for line in ["r'°'", "b'°'", "f'{°}'", "größe = 1", r"'\°'"] {
            assert_eq!(in_ascii(line), None, "{line}");
        }
    }
}
