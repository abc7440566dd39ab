//! A device that waits for something other than a command: a name, a password, an answer or the rest of a statement.

use super::{Finding, Verdict};
use crate::console::observer::Observer;
use crate::console::observer::far_side::login::LoginOwner;
use crate::console::observer::line::Change;
use crate::console::observer::line::job::Job;
use crate::console::observer::ruling::{Rule, Ruling, doubt, rule};
use crate::console::timing::{BRIEF, STALL, STILL_PRINTING};
use crate::console::wording;
use crate::journal::event::State;
use crate::spelling::{Dialect, statements};

impl Observer {
    pub(crate) fn judge_credential(&self, line: &str) -> Option<Verdict> {
        if wording::asks_for_password(line) {
            Some(self.after(self.stall(), Finding::Waiting(State::Password), rule::CREDENTIAL))
        } else if wording::asks_for_name(line) {
            Some(self.after(self.stall(), Finding::Login, rule::CREDENTIAL))
        } else if self.expects_login() && wording::resembles_login(line) {
            Some(self.after(STILL_PRINTING, Finding::Login, rule::CREDENTIAL))
        } else {
            None
        }
    }

    pub(crate) fn judge_covered(&self) -> Option<Verdict> {
        Some(match self.question.covered? {
            State::Login => self.after(STILL_PRINTING, Finding::Login, rule::CREDENTIAL),
            state => self.after(STALL, Finding::Waiting(state), rule::CREDENTIAL),
        })
    }

    pub(crate) fn expects_login(&self) -> bool {
        self.is_booting() || self.may_have_come_to_login()
    }

    /// What a job asks for in a way that leaves no room for a prompt.
    pub(crate) fn judge_request(&self, job: &Job, line: &str) -> Option<Verdict> {
        let (prompts, is_marked) = (&self.far_side.prompts, self.far_side.is_marked());
        if let Some(verdict) = self.judge_credential(line) {
            // Our shell has not been left, so a program of its own is asking for a name.
            let is_programs = is_marked && !job.hints.changes_program && !line.contains(" login");
            if matches!(verdict.finding, Finding::Login) && is_programs {
                return Some(self.after(STALL, Finding::Waiting(State::Question), rule::QUESTION));
            }
            return Some(verdict);
        }
        // What a login asks right after the name is the password, in whatever language.
        if job.is_name() && !job.has_output() && wording::ends_in_colon(line) && !wording::tells_of_last_login(line) {
            return Some(self.after(STALL, Finding::Waiting(State::Password), rule::CREDENTIAL));
        }
        let is_unmarked_continuation = wording::is_continuation(line) && !self.far_side.has_own_mark();
        // zsh names what is open, which no first prompt does.
        let is_named = line.starts_with(char::is_alphabetic);
        // With no prompt to compare it with, `> ` may be a REPL's first one, unless a shell would want more.
        let is_open = || statements::length_of_first(&[job.command()], Dialect::Posix).is_none();
        let is_other_prompt = || !job.has_output() && prompts.current().is_some();
        // An open statement has not run, so whatever passed for its output is a damaged echo or another program's line.
        let is_for_job = || (job.entered_into == State::Prompt && self.is_shell() || !job.has_output()) && is_open();
        // The prompt before it may have changed, and so have passed for output.
        let is_for_line_ahead = || self.far_side.is_shell() && self.owed.command_ahead().is_some();
        if is_unmarked_continuation && (is_named || is_other_prompt() || is_for_job() || is_for_line_ahead()) {
            let silence = if job.line.has_more && (is_open() || !job.hints.prints_file) { BRIEF } else { self.stall() };
            return Some(self.after(silence, Finding::Waiting(State::Continuation), rule::CONTINUATION));
        }
        None
    }

    /// The job goes on, but needs input first.
    pub(crate) fn wait_in(&mut self, state: State, rule: Rule, line: &str) {
        // The job's own prompt may have gone by unseen, and the line behind it be the open one.
        if let Some(by) = self.owed.command_ahead().filter(|_| state == State::Continuation).map(|line| line.by)
            && let Some(job) = self.line.job_mut()
        {
            job.author = by;
            self.doubt(doubt::TYPED_AHEAD);
        }
        // A shell without an editor gives no other sign of running a line that was typed ahead.
        if self.line.job().is_none()
            && let Some(job) = self.owed.take_ahead(self.now)
        {
            self.change(Change::Enter(Some(job)));
        }
        if let Some(job) = self.line.job_mut() {
            job.has_asked = true;
        }
        self.change(Change::Ask(state, Ruling { rule, evidence: line.to_owned() }));
    }

    pub(crate) fn end_at_login(&mut self, prompt: &str) {
        let line = self.screen.clean().before_cursor().into_owned();
        self.leave_alternate_screen("", &line);
        let hints = self.hints();
        if self.boots.alerts.suspicion().0 > usize::from(hints.quotes_text) {
            self.believe_suspects();
        }
        self.boots.alerts.saw_prompt(false);
        let was_thrown_out = self.far_side.is_shell() && !hints.logs_out;
        let has_restarted = std::mem::take(&mut self.boots.may_have_restarted);
        self.far_side.saw_login(prompt, self.line.job().map(|job| job.hints), has_restarted);
        let is_boards = self.far_side.login.owner == LoginOwner::Board;
        self.boots.unasked_logins += u64::from(is_boards && (has_restarted || was_thrown_out));
        self.forget_lines();
        self.finish(State::Login, None, rule::CREDENTIAL, prompt, None);
        prompt.clone_into(&mut self.question.text);
    }
}
