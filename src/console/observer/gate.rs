//! The one gate for keys that no caller has asked for. Each needs evidence that it is harmless to what will read it.
//!
//! On a `read_only` port nothing gets this far but replies, which the port drops.

use std::time::Instant;

use super::Observer;
use super::echo::entered::EchoPhase;
use super::far_side::login::LoginOwner;
use super::line::job::{Fate, Job};
use super::readers::prompted::Guess;
use crate::console::profile::matches;
use crate::console::timing::{BRIEF, STALL};
use crate::console::wording;
use crate::journal::event::{Side, State};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OwnKey<'a> {
    /// A space and Ctrl+B, erased again. A program that waits for any key would act on them.
    Test,
    /// Enter, where a terminal driver has echoed those. It would say yes to a question.
    Enter,
    /// Enter, at a console that asks to be woken with it.
    Activation,
    /// A line of our own at a prompt.
    Line,
    /// The line that finds out whether this is a Unix shell, at which the caller gives this command.
    Greeting(&'a str),
    /// The stored name.
    Name,
    /// The stored password.
    Password { follows_own_name: bool },
    /// The key that turns a pager.
    Page,
    /// The terminal's answer to a query.
    Reply,
}

/// Whether the job is one that reads no key, or is over though no prompt has said so.
fn reads_no_key(job: &Job) -> bool {
    let is_leaving = (job.hints.restarts || job.hints.logs_out) && !job.has_asked;
    job.is_predictable() || job.is_name() || is_leaving || job.is_interrupted || job.fate != Fate::Alive
}

impl Observer {
    pub fn allows(&self, key: OwnKey) -> bool {
        let (job, far_side) = (self.line.job(), &self.far_side);
        match key {
            OwnKey::Test => match self.line.state() {
                State::Password | State::Question | State::Fullscreen => false,
                State::Continuation => true,
                _ => job.map_or(!self.may_run_line_ahead(), reads_no_key),
            },
            // A shell that has an editor would be in it.
            OwnKey::Enter => self.may_have_come_to_login() || !self.has_editor() && job.is_none_or(Job::is_predictable),
            OwnKey::Activation => {
                let line = self.line();
                let lines = [&*line].into_iter().chain(self.screen.last_lines.iter().map(String::as_str));
                matches!(self.line.state(), State::Question | State::Running | State::Unknown)
                    && !self.hints().prints_file
                    && lines
                        .into_iter()
                        .find(|line| !line.trim().is_empty())
                        .is_some_and(|line| far_side.invites_key(line))
            }
            OwnKey::Line => {
                self.line.state() == State::Prompt
                    && self.lost().is_none()
                    && matches!(self.prompted.guess, Guess::None | Guess::Open)
            }
            OwnKey::Greeting(command) => {
                let is_likely = far_side.is_unix
                    || self.has_editor()
                    || self.prompt().is_some_and(wording::is_unix_prompt)
                    || matches(&self.profile().commands, command);
                self.allows(OwnKey::Line) && far_side.is_shell() && is_likely
            }
            OwnKey::Name => far_side.login.owner != LoginOwner::OtherHost,
            OwnKey::Password { follows_own_name } => {
                // A router's console may ask for no name.
                let is_only_lock = job.is_none_or(|job| job.command().is_empty() || job.fate == Fate::Restarted)
                    && far_side.side != Side::MarkedShell
                    && wording::asks_only_for_password(&self.line());
                // Someone's Ctrl+C may be about to end the request.
                let is_going = job.is_some_and(|job| job.is_interrupted);
                (follows_own_name || is_only_lock) && !is_going && !wording::asks_to_change_password(&self.line())
            }
            OwnKey::Page => {
                job.is_some_and(|job| {
                    let is_new = job.output.pager.shown.is_none() || self.end_of_turned_pager().is_some();
                    job.is_collected && is_new && job.echo.phase != EchoPhase::Seen
                }) && self.line.state() == State::Running
                    && !self.screen.display.terminal.is_alternate()
            }
            // It would land in the middle of someone's line and be run with it, or begin a name at a login.
            OwnKey::Reply => (!self.input.has_text_at_prompt() || self.is_promptless()) && !self.is_at_login(),
        }
    }

    /// A shell without an editor gives no sign of running a line that was typed ahead.
    fn may_run_line_ahead(&self) -> bool {
        self.far_side.is_shell() && !self.has_editor() && self.owed.command_ahead().is_some()
    }

    /// The key that turns a waiting pager, and when it may be sent. Each page is turned once.
    pub fn pager_key(&self) -> Option<(u8, Instant)> {
        let job = self.line.job().filter(|_| self.allows(OwnKey::Page))?;
        let pending = self.pager_line();
        // A file may hold a pager's words too, until one has answered our key.
        let is_proven =
            job.output.pager.has_our_key && pending != ":" && wording::pager_within(&pending).is_none_or(|at| at == 0);
        let silence = self.quiet(if is_proven { BRIEF } else { STALL });
        Some((self.pager_key_for(&pending)?, self.screen.line.changed_at + silence))
    }
}
