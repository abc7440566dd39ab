//! Request bodies: JSON, or what people paste for it.

use serde_json::{Value, json};

use crate::base::arguments::{MOST_VALUES, check_value_count};
use crate::base::error::{Error, Result};
use crate::base::pattern::fixed;

/// JSON5 recurses, and no request of ours is nested more than three deep.
const MOST_BRACKETS_IN_LOOSE_JSON: usize = 128;

pub fn parse(body: &[u8]) -> Result<Value> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(body);
    if is_malformed {
        return Err(Error::invalid("The body is not UTF-8."));
    }
    if text.trim().is_empty() {
        return Ok(json!({}));
    }
    check_value_count(text.as_bytes())?;
    serde_json::from_str(&text).or_else(|strict| {
        // JSON5 would read \xFF as the character ÿ, which is two other bytes, and drop the backslash
        // of an escape that it doesn't know. Those are left for the operation's own escapes.
        let kept = fixed!(r#"\\(?s:x[89a-fA-F]|.)"#).replace_all(&text, |found: &regex::Captures| match &found[0] {
            escape if escape.len() == 2 && "\"'\\/bfnrtux\n".contains(&escape[1..]) => escape.to_owned(),
            escape => format!("\\{escape}"),
        });
        let is_shallow = text.matches(['[', '{']).count() <= MOST_BRACKETS_IN_LOOSE_JSON;
        // Its other quotes and its comments could hide values from the count above.
        (is_shallow && text.matches(',').count() <= MOST_VALUES)
            .then(|| json5::from_str(&kept).ok())
            .flatten()
            .ok_or_else(|| Error::invalid(format!("The body is not JSON: {strict}.")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pasted_escapes_keep_their_meaning() {
        assert_eq!(parse(br#"{"data":"\x03"}"#).unwrap()["data"], "\x03");
        assert_eq!(parse(br#"{data:'\xFF\e\0\r\\xFF',}"#).unwrap()["data"], "\\xFF\\e\\0\r\\xFF");
        assert_eq!(parse(br#"{"command":"grep a\.b"}"#).unwrap()["command"], r"grep a\.b");
        assert!(parse("[".repeat(100_000).as_bytes()).is_err());
        for start in ["[", r#"['"',"#] {
            assert!(parse(format!("{start}{}0]", "0,".repeat(MOST_VALUES + 1)).as_bytes()).is_err());
        }
    }
}
