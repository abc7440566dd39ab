//! What the shell at the prompt lacks of our set-up.

const SETUP_TRIES: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SetupDue {
    /// After a login or a boot.
    Whole,
    /// It was started from a shell that we had set up, or its prompt was replaced.
    Mark,
}

#[derive(Default)]
pub struct SetupStatus {
    pub due: Option<SetupDue>,
    /// Since the last login.
    pub has_been_done: bool,
    failures: u32,
    /// The prompt that took the place of a marked one.
    pub unmarked_prompt: Option<String>,
    /// How often a marked shell has given way to a prompt that may be a shell's and has no mark.
    pub mark_losses: u64,
    /// A command of the marked shell has led to another machine, whose shell is none of ours to set up.
    pub is_nested: bool,
}

impl SetupStatus {
    pub fn begin(&mut self, is_shell: bool) {
        self.due = is_shell.then_some(SetupDue::Mark);
    }

    pub fn end(&mut self) {
        (self.due, self.has_been_done, self.failures) = (None, true, 0);
    }

    /// A Unix shell takes every step of ours, so there the cable is the likelier cause.
    pub fn fail(&mut self, is_proven_shell: bool) {
        self.failures += 1;
        if self.failures >= SETUP_TRIES || !is_proven_shell {
            self.end();
        }
    }
}
