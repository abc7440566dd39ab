//! Spells JSON as `serde_json` does, but copies a long string that needs no escape. A megabyte of a device's bytes is
//! such a string, and looking at each of its characters in turn would add a tenth to the time that it takes to read.

use serde_json::Value;

const SHORTEST_COPIED: usize = 1024;

pub fn of(value: &Value) -> String {
    let mut text = String::new();
    append(value, &mut text);
    text
}

fn append(value: &Value, text: &mut String) {
    match value {
        Value::String(string) if string.len() >= SHORTEST_COPIED && !needs_escape(string) => {
            // With room for the fields that follow.
            text.reserve(string.len() + SHORTEST_COPIED);
            text.extend(["\"", string, "\""]);
        }
        Value::Object(fields) => {
            text.push('{');
            for (index, (name, field)) in fields.iter().enumerate() {
                text.extend([if index == 0 { "" } else { "," }, &Value::from(name.as_str()).to_string(), ":"]);
                append(field, text);
            }
            text.push('}');
        }
        _ => text.push_str(&value.to_string()),
    }
}

/// It has no early exit, so that it compiles to vector instructions.
fn needs_escape(string: &str) -> bool {
    string.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn any_character_in_a_long_string_is_spelled_as_serde_json_spells_it() {
        for character in ('\0'..='\u{100}').chain(['\u{2028}', '中', '🔌']) {
            let long = format!("{0}{character}{0}", "A".repeat(super::SHORTEST_COPIED));
            let value = json!({ "id": 1, "a\"b": { "data": long, "empty": {} }, "list": [long, 0.1, null] });
            assert_eq!(super::of(&value), value.to_string());
        }
    }
}
