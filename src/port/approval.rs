//! What agents may send unasked, and the requests that wait for a person's answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::activity::abridged;
use super::alarms::AlarmKind;
use super::{Handle, Port};
use crate::base::error::{Code, Error, Result};
use crate::console::conversation::Wire;
use crate::journal::event::CallKind;

/// For a call that has no `timeout`, and the least for any while a page is open. Several MCP clients give up at 60 s.
pub const PATIENCE: Duration = Duration::from_secs(50);
/// More than a person could look through.
const MOST_REQUESTS: usize = 16;
pub const MOST_RISKY_LINES: usize = 50;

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
    /// The indexes of the risky ones, if the text has several lines.
    pub risky_lines: Vec<usize>,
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

#[derive(Serialize, JsonSchema)]
pub struct Question {
    #[serde(flatten)]
    intent: Intent,
    /// Then the agent stops waiting.
    ms_left: u64,
}

/// A request that a person has allowed. Its call holds this until it begins to act.
pub struct Allowed {
    port: Arc<Port>,
    by: String,
    summary: String,
}

struct Request {
    asker: Asker,
    intent: Intent,
    deadline: Instant,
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

    pub fn askers(&self) -> Vec<Asker> {
        self.look(|shared| shared.approvals.askers())
    }

    pub fn question(&self, id: u64) -> Option<Question> {
        self.look(|shared| {
            let Request { intent, deadline, .. } = shared.approvals.find(id)?;
            let ms_left = deadline.saturating_duration_since(Instant::now()).as_millis() as u64;
            Some(Question { intent: intent.clone(), ms_left })
        })
    }

    /// Puts a request on the timeline whose call has sent nothing.
    fn list_unsent(&self, by: &str, summary: &str, why: Code) {
        self.end_call(self.begin_call(CallKind::Request, by, summary), None, Some(why));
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

impl Intent {
    /// What the log and the timeline may show: the action, and the first line of the text.
    fn summary(&self) -> String {
        let text = if self.may_be_secret { "(not logged)" } else { &self.text };
        match (text.lines().next(), text.lines().count()) {
            (Some(first), count @ 2..) => format!("{} {count} lines, from: {}", self.action, abridged(first)),
            _ => format!("{}: {}", self.action, abridged(text)),
        }
    }

    /// The log's lines about the risky ones that the summary does not show whole.
    fn risky_notes(&self) -> Vec<String> {
        // A risky command may be spread over several lines, none of which is risky alone.
        let is_risky = |index| self.risky_lines.contains(&index) || self.is_risky && self.risky_lines.is_empty();
        let is_shown = self.summary().ends_with(&self.text);
        let lines = self.text.lines().enumerate().filter(|(index, _)| !is_shown && is_risky(*index));
        let verdict = if self.risky_lines.is_empty() { "may be" } else { "is" };
        lines
            .take(MOST_RISKY_LINES)
            .map(|(index, line)| format!("its line {} {verdict} risky: {line}", index + 1))
            .collect()
    }
}

impl Allowed {
    /// The person would otherwise take it to have been done.
    pub fn tell_failure(self, error: &Error) {
        let Self { port, by, summary } = self;
        if error.code != Code::Cancelled {
            port.raise_alarm(AlarmKind::NotSent, &format!("{by} was to {summary}"), &error.message);
            port.note(format!("{by} did not get to {summary}: {error}"));
        }
        port.list_unsent(&by, &summary, error.code);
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

    /// Shows the intent to the person, and logs what becomes of it. The errors for no are `declined` and `needs_approval`.
    pub async fn ask_person(
        &mut self,
        intent: Intent,
        timeout: Duration,
        is_anyone_there: impl Fn() -> bool,
    ) -> Result<Allowed> {
        let (port, began) = (self.port.clone(), Instant::now());
        let (summary, risky_notes) = (intent.summary(), intent.risky_notes());
        let subject = format!("{} to {summary}", self.name);
        let deadline = began + timeout.max(PATIENCE);
        let id = port.update(|shared| {
            let approvals = &mut shared.approvals;
            if approvals.requests.len() >= MOST_REQUESTS {
                return Err(Code::Busy.error("Too many requests wait for approval already. Nothing was sent."));
            }
            approvals.last_id += 1;
            let asker = Asker { id: approvals.last_id, by: self.name.clone() };
            approvals.requests.push(Request { asker, intent, deadline, is_allowed: None });
            Ok(approvals.last_id)
        })?;
        let _withdrawal = Withdrawal(&port, id);
        let outlasts_link = std::mem::replace(&mut self.outlasts_link, true);
        let mut answer = self.await_answer(id, began + timeout).await;
        if matches!(answer, Ok(None)) && is_anyone_there() {
            answer = self.await_answer(id, deadline).await;
        }
        self.outlasts_link = outlasts_link;
        port.note(match answer {
            Ok(Some(true)) => format!("a person allowed {subject}"),
            Ok(Some(false)) => format!("a person did not allow {subject}"),
            _ => format!("nobody answered the request of {subject}"),
        });
        risky_notes.into_iter().for_each(|note| port.note(note));
        let error = match answer {
            Ok(Some(true)) => return Ok(Allowed { port: port.clone(), by: self.name.clone(), summary }),
            Ok(Some(false)) => Code::Declined.error("A person did not allow this. Nothing was sent."),
            Ok(None) => Code::NeedsApproval
                .error("A person must allow this in the page, and none answered in time. Nothing was sent."),
            Err(error) => error,
        };
        // The timeline takes any other code for that of a call which was allowed.
        let is_answer = matches!(error.code, Code::Declined | Code::NeedsApproval);
        port.list_unsent(&self.name, &summary, if is_answer { error.code } else { Code::Cancelled });
        Err(error)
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
