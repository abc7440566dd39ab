//! Starts a job, and lets its call wait for it. A job outlives its call and its caller, and keeps its port open.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use schemars::JsonSchema;
use serde::Serialize;
use tokio::sync::oneshot;

use super::call::{Subject, add_elapsed};
use super::{Call, Cancel};
use crate::base::error::{Code, Error, Result, to_json};
use crate::console::State;
use crate::port::RunningJob;
use crate::port::alarms::AlarmKind;
use crate::port::jobs::{JobKind, failure_line};
use crate::registry::Registry;

/// Under the 60 s at which several MCP clients give up on a call.
pub const LONGEST_CALL: Duration = Duration::from_secs(50);

/// The result of a job that has worked.
pub trait Summary: Serialize + Send + Sync + 'static {
    /// For the log, after the job's name.
    fn summary(&self) -> String;
}

/// A tool's usual result, or the one that a job gives it instead. Only the first reaches HTTP, so that is the schema.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Reply<T, U = Running> {
    Usual(T),
    Instead(U),
}

impl<T: JsonSchema, U> JsonSchema for Reply<T, U> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        T::json_schema(generator)
    }
}

/// The result of a call whose job carries on.
#[derive(Serialize)]
pub struct Running {
    state: State,
    /// A transfer's, so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verified: Option<bool>,
    warning: String,
}

/// A job, for the call that waits for it.
pub struct Started<T> {
    pub id: u64,
    registry: Arc<Registry>,
    cancel: Cancel,
    label: String,
    result: oneshot::Receiver<Result<T>>,
    has_told: bool,
}

pub fn how_to_follow(label: &str) -> String {
    format!(
        "`{label}` is not finished, and carries on. serial_read with a timeout waits for its result; serial_raw \\x03 cancels it."
    )
}

/// `work` is given the job's id, and must end when the call's token is cancelled.
pub fn start<T: Summary, F: Future<Output = Result<T>> + Send + 'static>(
    call: &Call,
    subject: Subject,
    kind: JobKind,
    label: String,
    work: impl FnOnce(u64) -> F,
) -> Result<Started<T>> {
    if call.registry.is_closing() {
        return Err(Code::Hub.error("The hub is stopping. Nothing was done."));
    }
    call.cancel.outlive_caller()?;
    let (registry, owner, began) = (call.registry.clone(), subject.owner(&call.caller), call.began);
    // A capture listens beside the calls that follow it, so its step belongs before theirs.
    let noted = if matches!(kind, JobKind::Capture { .. }) { None } else { call.take_noted() };
    let length = if let JobKind::Capture { length, .. } = kind { Some(length) } else { None };
    let running = RunningJob { label: label.clone(), began: Instant::now(), length };
    let id = registry.jobs.begin(subject.names, kind, label.clone(), owner, call.cancel.clone());
    let hold = subject.port.as_ref().map(|port| port.hold_for_job(owner.caller, running));
    let (done, result) = oneshot::channel();
    let started = Started {
        id,
        registry: registry.clone(),
        cancel: call.cancel.clone(),
        label: label.clone(),
        result,
        has_told: false,
    };
    let (working, caller) = (AssertUnwindSafe(work(id)).catch_unwind(), call.caller.clone());
    tokio::spawn(async move {
        // In this task, so that the end is on record before the next job gets the turn.
        let result = working.await.unwrap_or_else(|_| Err(Error::of_panic("a job panicked")));
        let line = match &result {
            Ok(result) => format!("{label}: {}", result.summary()),
            Err(error) => failure_line(&label, error),
        };
        if let (Some(port), Err(error)) = (&subject.port, &result)
            && is_alarming(error)
        {
            let output = error.fields.get("output").and_then(|output| output.as_str());
            port.raise_alarm(AlarmKind::JobFailed, &line, output.unwrap_or_default());
        }
        let (present, mut unlogged) = (subject.port.as_ref().map(|port| port.callers()), None);
        match subject.port.as_ref().filter(|port| port.log_folder().is_some()) {
            Some(port) => port.note(line),
            None => unlogged = Some(line),
        }
        let as_json = || to_json(result.as_ref().map_err(Error::clone));
        if let Some(noted) = noted {
            noted.end(&registry, &caller, &as_json());
        }
        let timed = || add_elapsed(as_json(), began);
        registry.jobs.end(id, result.as_ref().err(), timed, present.unwrap_or_default(), unlogged);
        drop(hold);
        let _ = done.send(result);
        if let Some(port) = subject.port {
            registry.close_if_free(&port).await;
        }
    });
    Ok(started)
}

/// A crash and a boot loop have alarms of their own.
fn is_alarming(error: &Error) -> bool {
    !matches!(error.code, Code::Cancelled | Code::Crashed | Code::BootLoop)
}

impl<T> Started<T> {
    /// None if it is still running then, or the caller has gone.
    pub async fn result_within(&mut self, time: Duration) -> Option<Result<T>> {
        let result = tokio::select! {
            biased;
            result = &mut self.result => result.unwrap_or_else(|lost| Err(Error::of_panic(lost))),
            () = self.cancel.caller_gone.cancelled() => return None,
            () = tokio::time::sleep(time) => return None,
        };
        // A client that has cancelled its call reads no result, and must learn later if the job ended otherwise.
        let is_as_cancelled = result.as_ref().is_err_and(|error| error.code == Code::Cancelled);
        self.has_told =
            !self.cancel.caller_gone.is_cancelled() && (!self.cancel.token.is_cancelled() || is_as_cancelled);
        Some(result)
    }

    /// Leaves it to later calls.
    pub fn carry_on(self) -> Running {
        Running { state: State::Running, bytes: None, verified: None, warning: how_to_follow(&self.label) }
    }

    pub async fn reply_within(mut self, time: Duration) -> Result<Reply<T>> {
        match self.result_within(time).await {
            Some(result) => result.map(Reply::Usual),
            None => Ok(Reply::Instead(self.carry_on())),
        }
    }
}

impl<T> Drop for Started<T> {
    fn drop(&mut self) {
        self.registry.jobs.stop_awaiting(self.id, self.has_told);
    }
}
