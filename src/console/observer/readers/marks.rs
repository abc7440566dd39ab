//! Tells the prompt marks that a shell is sending now from those that are only being printed.
//!
//! Our mark names the shell's process and counts its prompts, from a random start. `set` prints it
//! unexpanded, a capture has an old count, and a subshell that inherited it has another process.

use super::upper_lines::PromptStart;
use crate::journal::event::{Editor, MarkedShell};
use crate::term::CommandEnd;

/// Prompts go unseen during an unplug, but not this many.
const MOST_MISSED: u64 = 10_000;
const SHELLS_KEPT: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Proof {
    /// A shell that we know has begun a new prompt.
    NewPrompt,
    /// The first prompt that has the mark which we are setting.
    FirstPrompt,
    /// A new prompt whose mark fails its check.
    Damaged,
    /// It is the last prompt again: an editor's repaint, or a copy.
    SamePrompt,
    None,
}

impl Proof {
    pub fn is_new_prompt(self) -> bool {
        matches!(self, Self::NewPrompt | Self::FirstPrompt | Self::Damaged)
    }
}

/// A mark that began a prompt on the cursor's line, or on one just above.
pub struct Sighted {
    pub mark: CommandEnd,
    pub proof: Proof,
    /// What stands left of it, if it is on the cursor's line.
    pub before: String,
    pub is_on_cursors_line: bool,
    /// The cursor's line at the mark that ends the prompt, if that has come.
    pub at_end: Option<String>,
    /// Its place in the output, which goes on being collected behind a mark that is not proven.
    pub start: Option<PromptStart>,
}

#[derive(Default)]
pub struct Marks {
    /// The one that prompted last comes first.
    pub shells: Vec<MarkedShell>,
    /// The count from which the mark that is being set starts, and that shell's editor.
    pub awaited: Option<(u64, Editor)>,
}

fn follows(last: u64, count: u64) -> bool {
    count > last && count - last <= MOST_MISSED
}

impl Marks {
    pub fn knowing(shells: Vec<MarkedShell>) -> Self {
        Self { shells, awaited: None }
    }

    /// Judges a mark that begins a prompt, and counts it if it is new.
    pub fn take(&mut self, mark: CommandEnd) -> Proof {
        let CommandEnd { exit_code, pid, count, check } = mark;
        let is_sound =
            check.is_some() && exit_code.zip(count).and_then(|(code, n)| n.checked_add(code.into())) == check;
        if let (Some((start, editor)), Some(count)) = (self.awaited, count)
            && follows(start, count)
        {
            self.awaited = None;
            let shell = MarkedShell { pid, count: Some(count), is_ours: true, editor, ..MarkedShell::default() };
            self.adopt(MarkedShell { has_check: is_sound, ..shell });
            return Proof::FirstPrompt;
        }
        let Some(index) = self.shells.iter().position(|shell| shell.pid == pid) else { return Proof::None };
        let shell = &self.shells[index];
        let (count, proof) = match (shell.count, count) {
            (Some(last), Some(count)) if count == last && (is_sound || !shell.has_check) => return Proof::SamePrompt,
            (Some(last), _) if shell.has_check && !is_sound => (Some(last + 1), Proof::Damaged),
            (Some(last), Some(count)) if follows(last, count) => (Some(count), Proof::NewPrompt),
            // Another's mark, as on the demo board, has no count to check.
            (None, None) => (None, Proof::NewPrompt),
            _ => return Proof::None,
        };
        self.shells[index].count = count;
        self.shells[..=index].rotate_right(1);
        proof
    }

    /// Whether this count is that of the latest shell's prompt for more of a command.
    pub fn take_continuation(&mut self, count: u64) -> bool {
        let Some(MarkedShell { count: Some(last), .. }) = self.shells.first_mut() else { return false };
        let is_new = follows(*last, count);
        if is_new {
            *last = count;
        }
        is_new
    }

    /// Whether a mark of no shell that we know is how a new shell's first one would be.
    pub fn may_be_first(&self, mark: CommandEnd) -> bool {
        let Some(MarkedShell { pid, count: last, .. }) = self.shells.first() else { return true };
        // A subshell counts from 1, or on from its parent if the counter was exported too.
        mark.count
            .is_some_and(|count| count == 1 || mark.pid != *pid && last.is_some() && count.checked_sub(1) == *last)
    }

    pub fn adopt(&mut self, shell: MarkedShell) {
        self.shells.retain(|known| known.pid != shell.pid);
        self.shells.insert(0, shell);
        self.shells.truncate(SHELLS_KEPT);
    }
}
