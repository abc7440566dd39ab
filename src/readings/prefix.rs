//! Takes a logger's prefix off a line: times, levels and the module's name.

use crate::base::pattern::fixed;

/// Whether the word says how a line is meant, and not what it is about.
pub fn is_level(word: &str) -> bool {
    fixed!(r"^(?i-u:info?|debug|dbg|warn(?:ing)?|wrn|err(?:or)?|trace|verbose|notice|ok|[ewidv])$").is_match(word)
}

/// The module that the prefix names, and the rest of the line.
pub fn split(mut line: &str) -> (&str, &str) {
    let time = fixed!(
        r"^(?:(?:[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[ T])?[0-9]{1,2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?(?:Z|[-+][0-9:]{4,5})?(?: *->| [-|]|:)? ",
        r"|(?:INFO|DEBUG|WARN|WARNING|ERROR|TRACE|NOTICE)(?: [-|]|:)? )"
    );
    // ESP-IDF's and Zephyr's.
    let module = fixed!(r"^(?:[EWIDV] \([0-9:.]+\)|<(?:err|wrn|inf|dbg)>) ([!-~]+): ");
    let bracket = fixed!(r"^\[([^\[\]]{1,40})\]:? *");
    let mut source = "";
    loop {
        line = line.trim_start();
        if let Some(found) = time.find(line) {
            line = &line[found.end()..];
        } else if let Some(found) = module.captures(line) {
            (source, line) = (found.get(1).map_or("", |name| name.as_str()), &line[found[0].len()..]);
        } else if let Some(found) = bracket.captures(line).filter(|found| found[0].len() < line.len()) {
            let word = found.get(1).map_or("", |word| word.as_str().trim());
            // Arduino's logger puts a file and a line number there. One digit is a channel, and more are a time.
            let is_name = word.starts_with(char::is_alphabetic) && !word.contains(':') && !is_level(word);
            if is_name || found[1].len() == 1 && word.starts_with(char::is_numeric) {
                source = word;
            }
            line = &line[found[0].len()..];
        } else {
            // Teleplot's lines begin with `>`.
            return (source, line.strip_prefix('>').unwrap_or(line).trim_end());
        }
    }
}
