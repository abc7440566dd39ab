//! What agents may send unasked, and the requests that wait for a person's answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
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
    /// Where the text has several lines, the indexes of the risky ones.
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

/// A request that a call has made, for telling people if the call then fails before it has sent anything.
pub struct Asked {
    port: Arc<Port>,
    by: String,
    text: String,
    is_listed: Arc<AtomicBool>,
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
        let text = if self.may_be_secret && !self.is_risky { "(not logged)" } else { &self.text };
        match (text.lines().next(), text.lines().count()) {
            (Some(first), count @ 2..) => format!("{} {count} lines, from: {}", self.action, abridged(first)),
            _ => format!("{}: {}", self.action, abridged(text)),
        }
    }

    /// The log's lines about the risky ones, which are logged whole.
    fn risky_notes(&self) -> Vec<String> {
        let lines: Vec<&str> = self.text.lines().collect();
        match lines[..] {
            [only] if self.is_risky && abridged(only) != only => vec![format!("it is risky: {only}")],
            _ => self.risky_lines.iter().map(|&at| format!("its line {} is risky: {}", at + 1, lines[at])).collect(),
        }
    }
}

impl Asked {
    pub fn new(wire: &Handle, intent: &Intent) -> Self {
        Self {
            port: wire.port.clone(),
            by: wire.name.clone(),
            text: intent.summary(),
            is_listed: wire.is_listed.clone(),
        }
    }

    /// A call that has got as far as the timeline tells its end there.
    pub fn tell_failure(self, error: &Error) {
        let Self { port, by, text, is_listed } = self;
        if is_listed.load(Ordering::Relaxed) {
            return;
        }
        if !matches!(error.code, Code::Declined | Code::NeedsApproval | Code::Cancelled | Code::TakenOver) {
            port.raise_alarm(AlarmKind::NotSent, &format!("{by} was to {text}"), &error.message);
            port.note(format!("{by} did not get to {text}: {error}"));
        }
        port.end_call(port.begin_call(CallKind::Request, &by, &text), None, Some(error.code));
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
    pub async fn ask_person(
        &mut self,
        intent: Intent,
        timeout: Duration,
        is_anyone_there: impl Fn() -> bool,
    ) -> Result<Option<bool>> {
        let (port, began) = (self.port.clone(), Instant::now());
        let (subject, risky_notes) = (format!("{} to {}", self.name, intent.summary()), intent.risky_notes());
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
