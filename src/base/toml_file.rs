//! TOML as people save it, with a line number for each mistake.

use serde_json::Value;
use toml::de::{DeTable, DeValue};

/// A line number and a message.
pub type Mistake = (usize, String);

fn line_at(text: &str, offset: usize) -> usize {
    text[..text.floor_char_boundary(offset)].matches('\n').count() + 1
}

pub fn parse(text: &str) -> Result<Value, Mistake> {
    if let Some(offset) = text.find(char::REPLACEMENT_CHARACTER) {
        return Err((line_at(text, offset), "this is not UTF-8. Save the file as UTF-8.".into()));
    }
    // toml's own message would quote the line, password and all.
    toml::from_str(text).map_err(|error| {
        let line = line_at(text, error.span().map_or(0, |span| span.start));
        let key = text
            .lines()
            .nth(line - 1)
            .and_then(|line| line.split_once('='))
            .map(|(key, _)| format!("`{}`: ", key.trim()));
        (line, format!("{}{}.", key.unwrap_or_default(), error.message().trim()))
    })
}

/// The line of the deepest part of `path` that exists. A list's items go by their number, from 0.
pub fn line_of(text: &str, path: &[String]) -> usize {
    let Ok(root) = DeTable::parse(text) else { return 1 };
    let root = DeValue::Table(root.into_inner());
    let (mut value, mut offset) = (&root, 0);
    for name in path {
        let found = match value {
            DeValue::Table(table) => {
                table.iter().find(|(key, _)| key.get_ref() == name).map(|(key, inner)| (key.span(), inner))
            }
            DeValue::Array(items) => {
                name.parse().ok().and_then(|index: usize| items.get(index)).map(|item| (item.span(), item))
            }
            _ => None,
        };
        let Some((span, inner)) = found else { break };
        (value, offset) = (inner.get_ref(), span.start);
    }
    line_at(text, offset)
}
