//! The names that have had numbers, by which a line is read that is not wholly understood: `t=150 OVERHEAT!`, `t:nan`.

use serde::{Deserialize, Serialize};

use super::line::{LARGEST_NUMBER, short};
use super::{Bad, Row, Value};
use crate::base::pattern::fixed;

const MOST_KNOWN: usize = 64;

#[derive(Serialize, Deserialize)]
struct Name {
    source: String,
    name: String,
    unit: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct KnownNames(Vec<Name>);

impl Name {
    /// Where it stands in `text`, and what follows its colon or equals sign.
    fn find_in<'a>(&self, text: &'a str) -> Option<(usize, &'a str)> {
        text.match_indices(&self.name).find_map(|(at, name)| {
            let value = text[at + name.len()..].trim_start_matches(['"', ' ']).strip_prefix([':', '='])?;
            let is_whole = !text[..at].ends_with(|sign: char| sign.is_alphanumeric() || matches!(sign, '_' | '.'));
            is_whole.then_some((at, value.trim_start()))
        })
    }

    /// Only one that plainly ends, since a message may have landed in the middle of it.
    fn number_at(&self, value: &str) -> Option<f64> {
        let digits = fixed!(r"^[-+]?[0-9]+(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]+)?").find(value)?.as_str();
        let rest = &value[digits.len()..];
        let rest = rest.trim_start().strip_prefix(&self.unit).filter(|_| !self.unit.is_empty()).unwrap_or(rest);
        let has_ended = rest.is_empty() || rest.starts_with([' ', '\t', ',', ';', '!', '(', '*', '}']);
        digits.replace(',', ".").parse().ok().filter(|number: &f64| has_ended && number.abs() <= LARGEST_NUMBER)
    }
}

impl KnownNames {
    pub fn learn(&mut self, values: &[Value]) {
        for Value { source, name, unit, .. } in values {
            if !self.0.iter().any(|known| known.name == *name && known.source == *source) {
                // Noise must not keep later names out for good.
                self.0.truncate(MOST_KNOWN - 1);
                self.0.push(Name { source: source.clone(), name: name.clone(), unit: unit.clone() });
            }
        }
    }

    /// Adds to `row` what its line has for the names that it lacks. `module` and `text` are the line's two parts.
    pub fn complete(&self, row: &mut Row, module: &str, text: &str) {
        if text.bytes().filter(|byte| matches!(byte, b':' | b'=')).count() <= row.values.len() {
            return;
        }
        let source = row.values.first().map(|value| value.source.clone());
        let is_its_source = |known: &&Name| match &source {
            Some(source) => known.source == *source,
            None => known.source == module || !known.source.is_empty() && text.starts_with(&known.source),
        };
        let found = self.0.iter().filter(is_its_source).filter_map(|known| Some((known, known.find_in(text)?)));
        let found: Vec<_> =
            found.filter(|(known, _)| row.values.iter().all(|value| value.name != known.name)).collect();
        // In the middle of a sentence it may be a limit or a command.
        let begins_line = |(known, (at, _)): &(&Name, (usize, &str))| {
            !text[..*at].trim_start_matches(&known.source).contains(char::is_alphanumeric)
        };
        let is_reading = source.is_some() || found.iter().any(begins_line);
        for (known, (_, value)) in found.into_iter().filter(|_| is_reading) {
            let (source, name) = (known.source.clone(), known.name.clone());
            match known.number_at(value) {
                Some(number) => {
                    row.values.push(Value { source, name, number, unit: known.unit.clone() });
                    row.has_other_words = true;
                }
                None => row.bad.push(Bad { source, name, is_numeric: true }),
            }
        }
        // A sensor that is not there has never had a number.
        for found in fixed!(r#"(\pL[\pL\pN_]*)"? ?[:=] *(?i-u:[-+]?(?:nan|inf|ovf)\b)"#).captures_iter(text) {
            if !row.bad.iter().any(|bad| bad.name.ends_with(&found[1])) {
                let source = source.clone().unwrap_or_else(|| short(module));
                row.bad.push(Bad { source, name: short(&found[1]), is_numeric: true });
            }
        }
    }
}
