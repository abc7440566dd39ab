//! What is left out of a folder.

use glob::{MatchOptions, Pattern};

use crate::base::error::{Error, Result};
use crate::base::pattern::fixed;

/// With the command around them, these fit any line editor.
const MOST_TAR_BYTES: usize = 300;

#[derive(Default)]
pub struct Exclusions(Vec<Glob>);

struct Glob {
    pattern: Pattern,
    /// It has a `/`, and so is a path from the folder itself. Any other is a name at any depth.
    is_path: bool,
}

impl Exclusions {
    pub fn of(globs: &[String]) -> Result<Self> {
        let parse = |given: &String| {
            let text = given.trim_end_matches('/');
            let pattern = Pattern::new(text.trim_start_matches("./").trim_start_matches('/')).map_err(|cause| {
                Error::invalid(format!("`exclude` has {given:?}, which is no glob: {}.", cause.msg))
            })?;
            Ok(Glob { pattern, is_path: text.contains('/') })
        };
        globs.iter().map(parse).collect::<Result<_>>().map(Self)
    }

    /// Whether this path below the folder is left out, or lies in a folder that is.
    pub fn covers(&self, path: &str) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let mut prefixes = path.match_indices('/').map(|(at, _)| &path[..at]).chain([path]);
        prefixes.any(|prefix| {
            let name = prefix.rsplit('/').next().unwrap_or(prefix);
            self.0.iter().any(|glob| glob.pattern.matches_with(if glob.is_path { prefix } else { name }, options))
        })
    }

    /// Options that spare the line what would be thrown away here, for the globs that every `tar` reads as we do.
    pub fn tar_options(&self) -> String {
        let mut options = String::new();
        for glob in self.0.iter().filter(|glob| !glob.is_path) {
            let text = glob.pattern.as_str();
            let is_plain = fixed!(r"^\*?[-.0-9A-Z_a-z]*[0-9A-Z_a-z]$").is_match(text);
            if is_plain && options.len() + text.len() < MOST_TAR_BYTES {
                options.push_str(&format!(" --exclude='{text}'"));
            }
        }
        options
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_left_out_at_any_depth_and_a_path_only_in_its_place() {
        let exclusions = Exclusions::of(&[".git/", "*.pyc", "build/*.o", "/out"].map(String::from)).unwrap();
        for path in [".git", "lib/.git/HEAD", "a/b.pyc", "build/a.o", "out/x"] {
            assert!(exclusions.covers(path), "{path}");
        }
        for path in [".gitignore", "a.pyc.txt", "lib/build/a.o", "build/deep/a.o", "lib/out"] {
            assert!(!exclusions.covers(path), "{path}");
        }
        assert_eq!(exclusions.tar_options(), " --exclude='.git' --exclude='*.pyc'");
    }
}
