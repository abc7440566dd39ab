//! A label on a line of its own, such as `Turning:`, is the source of the readings below it.

use serde::{Deserialize, Serialize};

use super::line::source_of;
use crate::base::pattern::fixed;

const MOST_NAMES: usize = 64;

#[derive(Default, Serialize, Deserialize)]
pub struct Sections {
    label: Option<String>,
    /// Each name's first label. Under it the name has no source, so that a banner's `Readings:` parts nothing.
    first_labels: Vec<(String, String)>,
    /// Such a label, once one of its names has come under another too.
    pub unnamed: Option<String>,
}

impl Sections {
    /// Takes a line that holds no readings.
    pub fn notice(&mut self, text: &str) {
        let label = fixed!(
            r"^(?:(\pL[\pL\pN_]*(?: [\pL\pN_]+){0,2})(?: ?\([^()]{1,12}\))? ?:",
            r"|[-=*#\[]+ *(\pL[\pL\pN_]*(?: [\pL\pN_]+){0,2}):? *[-=*#\]]+)$"
        );
        let Some(words) = label.captures(text).and_then(|found| found.get(1).or(found.get(2))) else { return };
        // A count or a level is none.
        self.label = Some(source_of("", words.as_str())).filter(|label| !label.is_empty()).or(self.label.take());
    }

    pub fn end(&mut self) {
        self.label = None;
    }

    /// Gives `source` the present label, unless that is the first which `name` has come under.
    pub fn label(&mut self, source: &mut String, name: &str) {
        let Some(label) = &self.label else { return };
        let key = format!("{source} {name}");
        match self.first_labels.iter().find(|(known, _)| *known == key) {
            Some((_, first)) if first != label => {
                self.unnamed.get_or_insert_with(|| first.clone());
                *source = if source.is_empty() { label.clone() } else { format!("{source}.{label}") };
            }
            None if self.first_labels.len() < MOST_NAMES => self.first_labels.push((key, label.clone())),
            _ => {}
        }
    }
}
