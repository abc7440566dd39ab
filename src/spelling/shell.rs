//! Any text as short lines of plain ASCII, which build it up in a shell's variable and then run it.
//!
//! Each line is typed and checked like any other, and none of the text runs before the last.

use super::Dialect;

/// Only a POSIX shell prints this for the first line, and for each further one that has worked.
pub const PROOF: &str = "sh42";

/// Empties the variable. A POSIX shell also keeps its exit code, which fish's `set` leaves alone.
pub fn first_line(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Posix => "_us=$? _ut=.; echo sh$((6*7))",
        Dialect::Fish => "set -g _ut ''",
    }
}

/// If another shell has taken this one's place meanwhile, the variable is unset, and nothing runs.
pub fn last_line(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Posix => r#"eval "unset _ut _us; (exit ${_us?}) && :; ${_ut%.}""#,
        Dialect::Fish => "eval 'set -g _ut;' $_ut",
    }
}

/// A line of about `length` bytes that adds the first of `characters`, and how many of them it holds.
/// Each is given as its bytes in the device's encoding.
pub fn adding_line(dialect: Dialect, characters: &[Vec<u8>], length: usize) -> (String, usize) {
    // The dot keeps the shell from dropping line breaks at the end.
    let (mut line, end) = match dialect {
        Dialect::Posix => (String::from("_ut=${_ut%.}$(printf '"), ".') && echo sh$((6*7))"),
        Dialect::Fish => (String::from("set -g _ut $_ut'"), "'"),
    };
    let mut count = 0;
    for character in characters {
        let spelled: String = character.iter().map(|&byte| spell(dialect, byte, count == 0)).collect();
        if count > 0 && line.len() + spelled.len() + end.len() > length {
            break;
        }
        line.push_str(&spelled);
        count += 1;
    }
    line.push_str(end);
    (line, count)
}

/// One word that stands for exactly this text, in characters that any line editor takes.
pub fn word(text: &str) -> String {
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        format!("'{}'", text.replace('\'', r"'\''"))
    } else {
        let spelled: String =
            text.bytes().enumerate().map(|(index, byte)| spell(Dialect::Posix, byte, index == 0)).collect();
        format!("\"$(printf '{spelled}')\"")
    }
}

/// Between single quotes.
fn spell(dialect: Dialect, byte: u8, is_first: bool) -> String {
    let plain = char::from(byte);
    match (dialect, byte) {
        (Dialect::Posix, b'\n') => r"\n".into(),
        (Dialect::Posix, b'\t') => r"\t".into(),
        (Dialect::Posix, b'%') => "%%".into(),
        // printf would take it for an option.
        (Dialect::Posix, b'-') if is_first => r"\055".into(),
        // History expansion acts on `!` even there.
        (Dialect::Posix, b'\'' | b'\\' | b'!' | 0..=0x1F | 0x7F..) => format!("\\{byte:03o}"),
        (Dialect::Fish, b'\'' | b'\\') => format!("\\{plain}"),
        (Dialect::Fish, b'\n') => r"'\n'".into(),
        (Dialect::Fish, 0..=0x1F | 0x7F..) => format!("'\\X{byte:02x}'"),
        _ => plain.into(),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(40))]
        #[test]
        fn a_real_shell_gets_back_the_text(text in "[ -~\t\n°中-]{0,200}", length in 1..120usize) {
            let mut characters: Vec<Vec<u8>> = text.chars().map(|c| c.to_string().into()).collect();
            let mut script = format!("{} >/dev/null\n", first_line(Dialect::Posix));
            while !characters.is_empty() {
                let (line, count) = adding_line(Dialect::Posix, &characters, length);
                prop_assert!(line.bytes().all(|byte| (b' '..0x7F).contains(&byte)));
                script.extend([&line, " >/dev/null\n"]);
                characters.drain(..count);
            }
            script.push_str(r#"printf %s "${_ut%.}""#);
            let printed = std::process::Command::new("sh").args(["-c", &script]).output().unwrap().stdout;
            prop_assert_eq!(String::from_utf8(printed).unwrap(), text);
        }
    }
}
