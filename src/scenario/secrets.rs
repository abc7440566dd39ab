//! Keeps the text that a scenario takes from the environment out of all that it prints and saves. Pure.

use std::ops::Range;

use regex::bytes::Regex;
use serde_json::Value;

use crate::base::pattern::fixed;

const MASK: u8 = b'*';
/// What a line editor may print between two characters of an echo, as at the margin.
const EDITING: &str = r"(?:\x1b\[[0-9;?]*[A-Za-z]|[\r\n\x08]| [\r\x08])*";

#[derive(Default)]
pub struct Secrets(Vec<Regex>);

impl Secrets {
    /// Each line is a secret of its own, since each is typed, and shown, by itself.
    pub fn of(texts: &[String]) -> Self {
        let lines = texts.iter().flat_map(|text| text.lines()).map(str::trim).filter(|line| !line.is_empty());
        let mut patterns = Vec::new();
        for line in lines {
            // A message may quote it, or only its start.
            let (quoted, start) = (format!("{line:?}"), &line[..line.floor_char_boundary(32)]);
            for form in [line, &quoted[1..quoted.len() - 1], start] {
                let characters: Vec<String> = form.chars().map(|one| regex::escape(&one.to_string())).collect();
                patterns.extend(Regex::new(&characters.join(EDITING)).or_else(|_| Regex::new(&regex::escape(form))));
            }
        }
        Self(patterns)
    }

    /// A byte for a byte, so that an echo is still as long as what was sent.
    pub fn mask_bytes(&self, bytes: &mut [u8]) {
        let found: Vec<Range<usize>> =
            self.0.iter().flat_map(|pattern| pattern.find_iter(bytes)).map(|found| found.range()).collect();
        for range in found {
            let text = String::from_utf8_lossy(&bytes[range.clone()]).into_owned();
            let kept: Vec<Range<usize>> =
                fixed!(r"\x1b\[[0-9;?]*[A-Za-z]| ?[\r\x08]|\n").find_iter(&text).map(|kept| kept.range()).collect();
            for (index, byte) in bytes[range].iter_mut().enumerate() {
                if !kept.iter().any(|kept| kept.contains(&index)) {
                    *byte = MASK;
                }
            }
        }
    }

    pub fn mask(&self, text: &str) -> String {
        let mut bytes = text.as_bytes().to_vec();
        self.mask_bytes(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// The lines of a recording. A secret may be spread over many of its writes or reads.
    pub fn mask_recording(&self, lines: &mut [String]) {
        if self.0.is_empty() {
            return;
        }
        let mut entries: Vec<Value> = lines.iter().map(|line| serde_json::from_str(line).unwrap_or_default()).collect();
        for direction in ["sent", "received"] {
            self.mask_stream(entries.iter_mut().filter_map(|entry| entry.get_mut(direction)).collect());
        }
        for (line, mut entry) in lines.iter_mut().zip(entries) {
            entry.get_mut("event").into_iter().for_each(|event| self.mask_event(event));
            *line = entry.to_string();
        }
    }

    fn mask_stream(&self, pieces: Vec<&mut Value>) {
        let bytes_of = |piece: &Value| match piece.as_str() {
            Some(text) => text.as_bytes().to_vec(),
            None => const_hex::decode(piece["hex"].as_str().unwrap_or_default()).unwrap_or_default(),
        };
        let mut stream: Vec<u8> = pieces.iter().flat_map(|piece| bytes_of(piece)).collect();
        self.mask_bytes(&mut stream);
        let mut rest = &stream[..];
        for piece in pieces {
            let own;
            (own, rest) = rest.split_at(bytes_of(piece).len());
            *piece =
                str::from_utf8(own).map_or_else(|_| serde_json::json!({ "hex": const_hex::encode(own) }), Into::into);
        }
    }

    /// Only its free text: a keyword that was masked could not be read back.
    fn mask_event(&self, value: &mut Value) {
        match value {
            Value::Object(fields) => {
                for (name, field) in fields {
                    let is_keyword = ["kind", "state", "error", "side", "signal", "family", "device", "encoding"]
                        .contains(&name.as_str());
                    match field {
                        Value::String(_) if is_keyword => {}
                        Value::String(text) => *text = self.mask(text),
                        other => self.mask_event(other),
                    }
                }
            }
            Value::Array(items) => {
                for item in items {
                    match item {
                        Value::String(text) => *text = self.mask(text),
                        other => self.mask_event(other),
                    }
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_across_reads_and_through_an_editors_wrapping() {
        let mut lines =
            [r#"{"received":"a hun"}"#, r#"{"sent":"hunter2\r"}"#, r#"{"received":{"hex":"74200d657232ff"}}"#]
                .map(String::from);
        Secrets::of(&["hunter2".into()]).mask_recording(&mut lines);
        assert_eq!(
            lines,
            [r#"{"received":"a ***"}"#, r#"{"sent":"*******\r"}"#, r#"{"received":{"hex":"2a200d2a2a2aff"}}"#]
        );
    }
}
