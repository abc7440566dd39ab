//! Logs in again whenever a restart has brought the login prompt back.

use std::sync::Arc;
use std::time::Duration;

use secrecy::SecretString;

use super::{Cancel, Handle, Inherit, Port, Shared};
use crate::base::error::{Code, Result};
use crate::console::conversation::{Wire, login, setup};
use crate::console::timing::LOGIN;
use crate::console::{Observer, State};
use crate::journal::event::{CallKind, Event};

const NAME: &str = "uartist";
/// Callers are numbered from 1.
const OWN_CALLER: u64 = 0;

#[derive(Default)]
pub(super) struct Relogin {
    credentials: Option<(String, SecretString)>,
    has_task: bool,
    /// The count of the last login prompt that was dealt with.
    handled: u64,
    is_under_way: bool,
    /// Why it has been given up, until a caller has been told.
    refusal: Option<String>,
}

impl Relogin {
    /// For a console that starts anew.
    pub fn rewind(&mut self) {
        self.handled = 0;
    }
}

impl Shared {
    fn is_login_due(&self) -> bool {
        let Some(observer) = self.observed.observer() else { return false };
        self.relogin.credentials.is_some()
            && observer.boots.unasked_logins > self.relogin.handled
            && observer.is_at_login()
            && matches!(self.state(), State::Login | State::Unknown)
            && !self.is_taken_over
    }
}

impl Port {
    /// A login prompt that is there already is the caller's own business. None turns it off.
    pub fn set_relogin(self: &Arc<Self>, credentials: Option<(String, SecretString)>) {
        let handled = self.observer(|observer| observer.boots.unasked_logins).unwrap_or_default();
        let needs_task = self.update(|shared| {
            let relogin = &mut shared.relogin;
            (relogin.credentials, relogin.handled, relogin.refusal) = (credentials, handled, None);
            relogin.credentials.is_some() && !std::mem::replace(&mut relogin.has_task, true)
        });
        if needs_task {
            tokio::spawn(self.clone().log_in_until_closed());
        }
    }

    /// Whether a command had better wait, since a login is due or will be when the boot has ended.
    pub fn is_relogin_ahead(&self) -> bool {
        self.look(|shared| {
            let is_booting = shared.observed.observer().is_some_and(|observer| {
                observer.is_booting() || observer.is_down() || observer.expects_reboot_until().is_some()
            });
            shared.relogin.is_under_way || shared.is_login_due() || is_booting && shared.relogin.credentials.is_some()
        })
    }

    pub fn take_relogin_refusal(&self) -> Option<String> {
        self.look(|shared| shared.relogin.refusal.clone())?;
        self.update(|shared| shared.relogin.refusal.take())
    }

    async fn log_in_until_closed(self: Arc<Self>) {
        loop {
            self.holds_within(Duration::MAX, |port| port.look(Shared::is_login_due) || port.is_closed()).await;
            let credentials = self.look(|shared| shared.relogin.credentials.clone());
            let Some((user, password)) = credentials.filter(|_| !self.is_closed()) else { return };
            let prompt = self.observer(|observer| observer.boots.unasked_logins).unwrap_or_default();
            self.update(|shared| shared.relogin.is_under_way = true);
            let failure = self.log_in_again(&user, &password).await.err();
            // A restart in the middle of the login brings the prompt back too.
            let is_refused = matches!(self.state(), State::Login | State::Password)
                && self.observer(|observer| observer.boots.unasked_logins) == Some(prompt)
                && failure.as_ref().is_some_and(|error| error.code == Code::LoginFailed);
            if let Some(error) = failure {
                self.note(format!("could not log in again: {error}"));
            }
            self.update(|shared| {
                let relogin = &mut shared.relogin;
                (relogin.handled, relogin.is_under_way) = (prompt, false);
                if is_refused {
                    relogin.credentials = None;
                    relogin.refusal =
                        Some(format!("After a restart the device refused the login as {user}, so `relogin` is off."));
                }
            });
        }
    }

    async fn log_in_again(self: &Arc<Self>, user: &str, password: &SecretString) -> Result<()> {
        let author = self.join(OWN_CALLER, NAME, Inherit::Nobodys);
        let mut wire = Handle::new(self.clone(), author, NAME.into(), Cancel::default());
        let _turn = wire.take_free_line("logging in again", LOGIN).await?;
        // Someone else has been quicker.
        if !wire.observer(Observer::is_at_login) {
            return Ok(());
        }
        let began = self.begin_call(CallKind::Control, NAME, &format!("log in again as {user}"));
        let logged_in = login::log_in(&mut wire, user, password).await;
        self.end_login(began, &logged_in);
        // Whatever is left waiting is anyone's to answer.
        self.record(Event::Left(author));
        if logged_in? {
            self.note(format!("logged in again as {user}"));
        }
        match self.setup() {
            Some(wanted) if wire.observer(Observer::state) == State::Prompt => setup::renew(&mut wire, &wanted).await,
            _ => Ok(()),
        }
    }
}
