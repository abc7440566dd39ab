//! What agents may send unasked, and the requests that wait for a person's answer.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::activity::abridged;
use super::{Handle, Port};
use crate::base::error::{Code, Result};
use crate::console::conversation::Wire;

/// More than a person could look through.
const MOST_REQUESTS: usize = 16;

/// Which of an agent's writes wait for a person. The later ones are the stricter.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Confirm {
    #[default]
    None,
    Risky,
    All,
}

/// What an agent is about to do.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Intent {
    /// Such as "run" or "press these keys".
    pub action: String,
    /// Exactly what would be sent, but for a password.
    pub text: String,
    pub is_risky: bool,
    /// The text may turn out to be a password, so only the page shows it.
    #[serde(skip)]
    pub may_be_secret: bool,
}

/// A request as the status lists it. Its [`Intent`] may be long.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Asker {
    pub id: u64,
    pub by: String,
}

struct Request {
    asker: Asker,
    intent: Intent,
    is_allowed: Option<bool>,
}

#[derive(Default)]
pub(super) struct Approvals {
    /// By `config.toml`, or by a person's choice when the port was last open.
    configured: Confirm,
    chosen: Option<Confirm>,
    pub is_read_only: bool,
    requests: Vec<Request>,
    last_id: u64,
}

impl Approvals {
    pub fn confirm(&self) -> Confirm {
        self.chosen.unwrap_or(self.configured)
    }

    pub fn askers(&self) -> Vec<Asker> {
        let open = self.requests.iter().filter(|request| request.is_allowed.is_none());
        open.map(|request| request.asker.clone()).collect()
    }

    fn find(&self, id: u64) -> Option<&Request> {
        self.requests.iter().find(|request| request.asker.id == id)
    }
}

impl Port {
    pub fn configure_approvals(&self, confirm: Confirm, is_read_only: bool) {
        self.update(|shared| (shared.approvals.configured, shared.approvals.is_read_only) = (confirm, is_read_only));
    }

    pub fn choose_confirm(&self, confirm: Confirm) {
        self.update(|shared| shared.approvals.chosen = Some(confirm));
    }

    pub fn confirm(&self) -> Confirm {
        self.look(|shared| shared.approvals.confirm())
    }

    pub fn is_read_only(&self) -> bool {
        self.look(|shared| shared.approvals.is_read_only)
    }

    pub fn intent(&self, id: u64) -> Option<Intent> {
        self.look(|shared| Some(shared.approvals.find(id)?.intent.clone()))
    }

    /// Returns false if the request has gone, or has its answer already.
    pub fn answer(&self, id: u64, is_allowed: bool) -> bool {
        self.update(|shared| {
            let mut open = shared.approvals.requests.iter_mut().filter(|request| request.is_allowed.is_none());
            let Some(request) = open.find(|request| request.asker.id == id) else { return false };
            request.is_allowed = Some(is_allowed);
            true
        })
    }
}

/// Takes the request off the page, however its call ends.
struct Withdrawal<'a>(&'a Port, u64);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        self.0.update(|shared| shared.approvals.requests.retain(|request| request.asker.id != self.1));
    }
}

impl Handle {
    pub fn check_may_write(&self) -> Result<()> {
        if self.is_agent && self.port.is_read_only() {
            let port = &self.port.name;
            return Err(Code::Forbidden.error(format!("{port} is `read_only` in config.toml. Nothing was sent.")));
        }
        Ok(())
    }

    /// Shows the intent to the person, and logs what becomes of it. None if no answer came in time.
    pub async fn ask_person(&mut self, intent: Intent, patience: Duration) -> Result<Option<bool>> {
        let port = self.port.clone();
        let text = if intent.may_be_secret && !intent.is_risky { "(not logged)" } else { &intent.text };
        let subject = abridged(&format!("{} to {}: {text}", self.name, intent.action));
        let id = port.update(|shared| {
            let approvals = &mut shared.approvals;
            if approvals.requests.len() >= MOST_REQUESTS {
                return Err(Code::Busy.error("Too many requests wait for approval already. Nothing was sent."));
            }
            approvals.last_id += 1;
            let asker = Asker { id: approvals.last_id, by: self.name.clone() };
            approvals.requests.push(Request { asker, intent, is_allowed: None });
            Ok(approvals.last_id)
        })?;
        let _withdrawal = Withdrawal(&port, id);
        let outlasts_link = std::mem::replace(&mut self.outlasts_link, true);
        let answer = self.await_answer(id, Instant::now() + patience).await;
        self.outlasts_link = outlasts_link;
        port.note(match answer {
            Ok(Some(true)) => format!("a person allowed {subject}"),
            Ok(Some(false)) => format!("a person did not allow {subject}"),
            _ => format!("nobody answered the request of {subject}"),
        });
        answer
    }

    async fn await_answer(&mut self, id: u64, deadline: Instant) -> Result<Option<bool>> {
        loop {
            self.check_not_taken_over()?;
            let answer = self.port.look(|shared| shared.approvals.find(id)?.is_allowed);
            if answer.is_some() || Instant::now() >= deadline {
                return Ok(answer);
            }
            self.wait(deadline).await?;
        }
    }
}
