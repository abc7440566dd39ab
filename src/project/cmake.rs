//! The plain calls in a project's `CMakeLists.txt`, for a project that has not been built yet.

use super::Folder;
use crate::base::error::Result;
use crate::base::pattern::fixed;

pub struct Lists {
    /// Each with its name in lower case, and its arguments.
    calls: Vec<(String, Vec<String>)>,
}

impl Lists {
    /// Of the folder itself and of those in it, where many keep their program.
    pub fn of(folder: &Folder) -> Result<Self> {
        let mut lists = Self { calls: Vec::new() };
        for file in [folder.find("CMakeLists.txt"), folder.find("*/CMakeLists.txt")].concat() {
            let text = folder.text(file)?.unwrap_or_default();
            let text = fixed!(r"#.*").replace_all(&text, "");
            for call in fixed!(r"(?-u:\b([A-Za-z_0-9]+)[ \t]*)\(([^()]*)\)").captures_iter(&text) {
                let arguments = call[2].split_whitespace().map(|word| lists.expand(word.trim_matches('"'))).collect();
                lists.calls.push((call[1].to_lowercase(), arguments));
            }
            if !lists.calls.iter().any(|(name, _)| name == "project") {
                return Ok(Self { calls: Vec::new() });
            }
        }
        Ok(lists)
    }

    fn expand(&self, word: &str) -> String {
        let value = |found: &regex::Captures| match &found[1] {
            "PROJECT_NAME" | "CMAKE_PROJECT_NAME" => self.project().or(self.value_of(&found[1])).map(String::from),
            name => self.value_of(name).map(String::from),
        };
        fixed!(r"\$\{(\w+)\}")
            .replace_all(word, |found: &regex::Captures| value(found).unwrap_or(found[0].into()))
            .into()
    }

    pub fn calls_of(&self, name: &str) -> impl Iterator<Item = &[String]> {
        self.calls.iter().filter(move |call| call.0 == name).map(|call| call.1.as_slice())
    }

    pub fn project(&self) -> Option<&str> {
        Some(self.calls_of("project").next()?.first()?)
    }

    pub fn value_of(&self, variable: &str) -> Option<&str> {
        Some(self.calls_of("set").filter(|call| call.first().is_some_and(|name| name == variable)).last()?.get(1)?)
    }

    pub fn mentions(&self, name: &str, text: &str) -> bool {
        self.calls_of(name).flatten().any(|argument| argument.contains(text))
    }
}

/// The value of `NAME=value` in Kconfig's output, or of `NAME:TYPE=value` in CMake's cache.
pub fn setting<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut settings = text.lines().rev().filter_map(|line| line.split_once('='));
    settings
        .find(|(key, _)| key.trim().split(':').next() == Some(name))
        .map(|(_, value)| value.trim().trim_matches('"'))
}
