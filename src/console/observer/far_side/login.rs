//! Whose login it is that asks for a name. A stored password goes only to the board's own.

use super::FarSide;
use super::setup::SetupDue;
use crate::console::observer::line::hints::Hints;
use crate::journal::event::Side;

/// Whose login has asked for a name last.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum LoginOwner {
    #[default]
    Board,
    /// It came while a command ran, which may have ended the shell or have called another host.
    Unproven,
    OtherHost,
}

#[derive(Default)]
pub struct Login {
    pub owner: LoginOwner,
    prompt: String,
    /// The prompt at which we have logged in, and as whom.
    own_prompt: Option<String>,
    pub user: Option<String>,
    /// It was waiting when the device went out of sight, and nothing has been seen since.
    pub was_waiting: bool,
}

impl Login {
    pub fn succeeded(&mut self, user: &str) {
        (self.user, self.own_prompt) = (Some(user.to_owned()), Some(self.prompt.clone()));
    }
}

impl FarSide {
    /// `hints` are those of the command that was running, if one was.
    fn owner_of(&self, prompt: &str, hints: Option<Hints>, has_restarted: bool) -> LoginOwner {
        let Hints { dials_out, restarts, logs_out, .. } = hints.unwrap_or_default();
        let own_prompt = self.login.own_prompt.as_deref().filter(|own| !own.is_empty());
        // Only a host's name tells one login from another.
        let names_board = own_prompt == Some(prompt) && prompt.contains(" login");
        match () {
            () if dials_out && !restarts => LoginOwner::OtherHost,
            () if has_restarted || names_board => LoginOwner::Board,
            () if self.setup.is_nested => LoginOwner::OtherHost,
            () if !self.is_shell() && self.login.prompt == prompt && self.prompts.current().is_none() => {
                self.login.owner
            }
            () if hints.is_none() || restarts || logs_out || self.prompts.current().is_none() => LoginOwner::Board,
            () if own_prompt.is_some_and(|own| own != prompt) => LoginOwner::OtherHost,
            () => LoginOwner::Unproven,
        }
    }

    pub fn saw_login(&mut self, prompt: &str, hints: Option<Hints>, has_restarted: bool) {
        self.login.owner = self.owner_of(prompt, hints, has_restarted);
        prompt.clone_into(&mut self.login.prompt);
        self.setup.is_nested = self.login.owner == LoginOwner::OtherHost && (self.setup.is_nested || self.is_marked());
        if !self.setup.is_nested {
            self.setup.due = Some(SetupDue::Whole);
        }
        self.start_anew(Side::Login);
        (self.announced, self.spoken_for) = (None, None);
        self.prompts.forget();
    }

    pub fn lose_sight(&mut self) {
        let was_at_login = self.may_be_login();
        self.leave_login();
        self.login.was_waiting = was_at_login;
    }

    pub fn may_be_login(&self) -> bool {
        self.side == Side::Login || self.login.was_waiting && self.prompts.current().is_none()
    }

    /// A name was entered, or the login has gone.
    pub fn leave_login(&mut self) {
        if self.side == Side::Login {
            self.start_anew(Side::Unknown);
        }
    }
}
