//! Chooses a header among the lines of words that come just before a row of columns. A banner may look like one.

use serde::{Deserialize, Serialize};

const MOST_KEPT: usize = 4;

#[derive(Serialize, Deserialize)]
struct Candidate {
    names: Vec<String>,
    separator: char,
    is_spaced: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Candidates(Vec<Candidate>);

fn has_space_after(separator: char, line: &str) -> bool {
    line.trim_end().contains(&format!("{separator} "))
}

impl Candidate {
    /// Prose has a space after each comma, where rows often have none, and it has no units in brackets.
    fn signs_of_prose(&self, are_rows_spaced: bool) -> usize {
        if self.names.iter().any(|name| name.ends_with([')', ']'])) {
            return 0;
        }
        let has_phrase = self.names.iter().any(|name| name.contains(' '));
        1 + usize::from(self.is_spaced && !are_rows_spaced) + usize::from(has_phrase)
    }
}

impl Candidates {
    pub fn add(&mut self, line: &str, names: Vec<String>, separator: char) {
        if self.0.len() == MOST_KEPT {
            self.0.remove(0);
        }
        self.0.push(Candidate { names, separator, is_spaced: has_space_after(separator, line) });
    }

    /// The names for this row's columns, and whether they may have been a message.
    pub fn best_for(self, row: &str, widths: [usize; 2], separator: char) -> Option<(Vec<String>, bool)> {
        const EVERY_SIGN: usize = 3;
        let mut fitting = Vec::new();
        // The latest first, which wins a tie.
        for (distance, candidate) in self.0.into_iter().rev().enumerate() {
            let signs = candidate.signs_of_prose(has_space_after(separator, row));
            // Further up, a few words are too little to go by.
            let is_likely = distance == 0 || signs <= 1 && separator != ' ';
            if is_likely && candidate.separator == separator && widths.contains(&candidate.names.len()) {
                fitting.push((signs, candidate.names));
            }
        }
        let (signs, names) = fitting.iter().min_by_key(|(signs, _)| *signs)?;
        let has_rival = fitting.iter().any(|(their_signs, theirs)| their_signs == signs && theirs != names);
        Some((names.clone(), has_rival || *signs == EVERY_SIGN))
    }
}
