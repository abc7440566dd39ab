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
    let mut table = toml::from_str(text).map_err(|error| {
        let line = line_at(text, error.span().map_or(0, |span| span.start));
        let key = text
            .lines()
            .nth(line - 1)
            .and_then(|line| line.split_once('='))
            .map(|(key, _)| format!("`{}`: ", key.trim()));
        (line, format!("{}{}.", key.unwrap_or_default(), error.message().trim()))
    })?;
    if let Ok(spelled) = DeTable::parse(text) {
        keep_from_text(&mut table, &DeValue::Table(spelled.into_inner()), 0..0, text);
    }
    Ok(table)
}

/// A whole number is accepted where text is wanted, but `0x10` or `1_000` would then lose its spelling. So these become
/// fractions, which are accepted only where a number is wanted.
fn keep_from_text(value: &mut Value, spelled: &DeValue, span: std::ops::Range<usize>, text: &str) {
    match (value, spelled) {
        (Value::Object(fields), DeValue::Table(table)) => {
            for (key, inner) in table {
                if let Some(field) = fields.get_mut(key.get_ref().as_ref()) {
                    keep_from_text(field, inner.get_ref(), inner.span(), text);
                }
            }
        }
        (Value::Array(items), DeValue::Array(spelled)) => {
            for (item, inner) in items.iter_mut().zip(spelled.iter()) {
                keep_from_text(item, inner.get_ref(), inner.span(), text);
            }
        }
        (value, DeValue::Integer(_)) if text.get(span) != Some(&value.to_string()) => *value = value.as_f64().into(),
        _ => {}
    }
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
