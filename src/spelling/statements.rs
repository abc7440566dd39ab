//! Finds where a shell's statement ends, which may be many lines after its start.
//!
//! This is no whole parser. Where it is misled it finds a later end or none, and never an earlier one.

use std::collections::VecDeque;

use super::Dialect;
use crate::base::pattern::fixed;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Open {
    Single,
    /// `$'…'`, or fish's single quotes, in which a backslash escapes.
    Escaping,
    Double,
    Backquote,
    Parenthesis,
    /// `((…))`, in which `<<` begins no heredoc.
    Arithmetic,
    /// `${…}`
    Expansion,
    /// A compound command, which this word closes.
    Until(&'static str),
}

struct Scanner {
    dialect: Dialect,
    open: Vec<Open>,
    /// The words that end the heredocs to come, and whether tabs may stand before each.
    heredocs: VecDeque<(String, bool)>,
    is_in_heredoc: bool,
    /// The next word is a command's first.
    is_at_command: bool,
    /// The last word was an operator that needs another command.
    awaits_command: bool,
}

/// How many of `lines` the first statement takes. None if it doesn't end in them.
pub fn length_of_first(lines: &[&str], dialect: Dialect) -> Option<usize> {
    let mut scanner = Scanner {
        dialect,
        open: Vec::new(),
        heredocs: VecDeque::new(),
        is_in_heredoc: false,
        is_at_command: true,
        awaits_command: false,
    };
    lines.iter().position(|line| scanner.ends_with(line)).map(|index| index + 1)
}

impl Scanner {
    fn ends_with(&mut self, line: &str) -> bool {
        if self.is_in_heredoc {
            self.heredocs
                .pop_front_if(|(end, strips)| end == if *strips { line.trim_start_matches('\t') } else { line });
        } else {
            let mut rest = line;
            while !rest.is_empty() {
                if rest == "\\" && self.open.last() != Some(&Open::Single) {
                    return false;
                }
                rest = &rest[rest.ceil_char_boundary(self.take(rest))..];
            }
            if matches!(self.open.last(), Some(Open::Single | Open::Escaping | Open::Double)) {
                return false;
            }
            self.is_at_command = true;
        }
        self.is_in_heredoc = !self.heredocs.is_empty();
        self.open.is_empty() && !self.is_in_heredoc && !self.awaits_command
    }

    /// Takes the next token of `text`, and returns its length.
    fn take(&mut self, text: &str) -> usize {
        let (top, is_posix) = (self.open.last().copied(), self.dialect == Dialect::Posix);
        let closing = match top {
            Some(Open::Single | Open::Escaping) => "'",
            Some(Open::Double) => "\"",
            Some(Open::Backquote) => "`",
            Some(Open::Parenthesis) => ")",
            Some(Open::Arithmetic) => "))",
            Some(Open::Expansion) => "}",
            Some(Open::Until(_)) | None => "\n",
        };
        if text.starts_with(closing) {
            self.open.pop();
            self.is_at_command = false;
            return closing.len();
        }
        if text.starts_with('\\') && top != Some(Open::Single) {
            self.take_plain_word();
            return 2;
        }
        let is_quoted = top == Some(Open::Double);
        let (opened, length) = match text.as_bytes() {
            _ if matches!(top, Some(Open::Single | Open::Escaping | Open::Backquote)) => return 1,
            [b'$', b'(', b'(', ..] if is_posix => (Open::Arithmetic, 3),
            [b'$', b'(', ..] => (Open::Parenthesis, 2),
            [b'$', b'{', ..] if is_posix => (Open::Expansion, 2),
            [b'`', ..] if is_posix => (Open::Backquote, 1),
            _ if is_quoted => return 1,
            [b'"', ..] => (Open::Double, 1),
            [b'\'', ..] => (if is_posix { Open::Single } else { Open::Escaping }, 1),
            [b'$', b'\'', ..] => (Open::Escaping, 2),
            [b'(', b'(', ..] if is_posix && self.is_at_command => (Open::Arithmetic, 2),
            // A function's body follows, perhaps on the next line.
            [b'(', b')', ..] if is_posix => {
                (self.is_at_command, self.awaits_command) = (true, true);
                return 2;
            }
            [b'(', ..] if top != Some(Open::Expansion) => (Open::Parenthesis, 1),
            _ if self.open.last() == Some(&Open::Expansion) || self.open.contains(&Open::Arithmetic) => return 1,
            _ => return self.take_unquoted(text),
        };
        self.open.push(opened);
        (self.is_at_command, self.awaits_command) = (opened == Open::Parenthesis, false);
        length
    }

    fn take_plain_word(&mut self) {
        (self.is_at_command, self.awaits_command) = (false, false);
    }

    fn take_unquoted(&mut self, text: &str) -> usize {
        let heredoc = fixed!(r#"^<<(-?)[ \t]*((?:'[^']*'|"[^"]*"|[^ \t;&|<>()'"])+)"#);
        if let Some(found) = heredoc.captures(text).filter(|_| self.dialect == Dialect::Posix) {
            self.heredocs.push_back((found[2].replace(['\'', '"', '\\'], ""), !found[1].is_empty()));
            return found[0].len();
        }
        // A `#` that begins a word begins a comment.
        let tokens = fixed!(r#"^(?:[ \t]+#.*|[ \t]+|&&|\|\||<<<|[<>]&|&>|[;&|)<>]|[^ \t;&|<>()'"`\\$]+|.)"#);
        let token = tokens.find(text).map_or(text, |found| found.as_str());
        match token {
            _ if token.starts_with([' ', '\t']) => {}
            _ if token.starts_with('#') && self.is_at_command => return text.len(),
            "&&" | "||" | "|" => (self.is_at_command, self.awaits_command) = (true, true),
            // A parenthesis that closes nothing ends a pattern of `case`.
            ";" | "&" | ")" => self.is_at_command = true,
            word if self.is_at_command || word == "{" && self.open.last() == Some(&Open::Until("{")) => {
                self.take_first_word(word);
            }
            _ => self.take_plain_word(),
        }
        token.len()
    }

    fn take_first_word(&mut self, word: &str) {
        self.open.pop_if(|top| matches!(top, Open::Until(closing) if *closing == word));
        let closing = match (self.dialect, word) {
            (Dialect::Posix, "if") => Some("fi"),
            (Dialect::Posix, "case") => Some("esac"),
            (Dialect::Posix, "for" | "while" | "until" | "select") => Some("done"),
            (Dialect::Posix, "function") => Some("{"),
            (_, "{") => Some("}"),
            // `else if` has no `end` of its own.
            (Dialect::Fish, "else") => return self.take_plain_word(),
            (Dialect::Fish, "if" | "for" | "while" | "switch" | "function" | "begin") => Some("end"),
            _ => None,
        };
        self.open.extend(closing.map(Open::Until));
        let leads_to_command = fixed!(r"^(?:if|then|elif|else|while|until|do|time|begin|and|or|not|[{!])$");
        (self.is_at_command, self.awaits_command) = (leads_to_command.is_match(word), false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(dialect: Dialect, statements: &[&str]) {
        for statement in statements {
            let text = format!("{statement}\necho next");
            let lines: Vec<&str> = text.lines().collect();
            assert_eq!(length_of_first(&lines, dialect), Some(lines.len() - 1), "{statement}");
            assert_eq!(length_of_first(&lines[..lines.len() - 2], dialect), None, "{statement}");
        }
    }

    #[test]
    fn posix_statements() {
        check(
            Dialect::Posix,
            &[
                "",
                "echo if \\\" done a#b ${#c} $# # it's",
                "# it's",
                "cat >a <<'E F' <<-B\n\tit's (\nE F\n\tfi\n\tB",
                "cat <<EOF |\n$(\nEOF\nsort",
                "echo 'a\nb' \"c\n$(echo \")\"\n)\" `a\nb`",
                "echo a \\\nb &&\n\necho c",
                "echo $((1 << (2))) <<<a 2>&1",
                "if a; then\n for b in fi; do\n c\n done\nfi >d",
                "case $a in\n b) c;;\n (d) if e; then f; fi;;\nesac",
                "f()\n{\n echo }\n}",
                "function f {\n a\n}",
                "(\na\n)",
                "echo $'it\\'s'",
                "a | while read b\ndo c\ndone &",
            ],
        );
    }

    #[test]
    fn fish_statements() {
        check(
            Dialect::Fish,
            &[
                "echo 'it\\'s' `",
                "if a\n b\nelse if c\n begin; d; end\nend",
                "echo (a\nb) \"c\nd\"",
                "a; and for b in c\nend",
            ],
        );
    }
}
