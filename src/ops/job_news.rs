//! What later calls say of a port's jobs, and how their owner waits for one or cancels it.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::Call;
use super::call::Subject;
use crate::port::jobs::{Finished, Followed, JobKind};
use crate::port::status::Transfer;

/// The fields that any console result may have.
#[derive(Default, Serialize, JsonSchema)]
#[serde(default)]
pub struct JobNews {
    /// The jobs that have ended since this caller's last result, or while no agent was there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    finished: Vec<Finished>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    transfer: Option<Transfer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    transfer_result: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    control_result: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    capture_result: Option<Value>,
}

impl JobNews {
    /// Each end is told once. With `gives_results`, so is the whole result of each of the caller's own jobs.
    pub fn take(call: &Call, gives_results: bool) -> Self {
        let (jobs, mut news) = (&call.registry.jobs, Self::default());
        // Nobody reads the result of a cancelled call, and a person's page has its timeline.
        let is_read = !call.cancel.token.is_cancelled() && !call.cancel.caller_gone.is_cancelled();
        let Some((Subject { names, port }, owner)) =
            call.subject().filter(|_| is_read && !call.caller.role.is_person())
        else {
            return news;
        };
        news.finished = jobs.take_finished(&names, owner);
        for job in jobs.followed(&names, owner).into_iter().filter(|_| gives_results) {
            match job.kind {
                JobKind::Transfer if job.is_running => news.transfer = port.as_ref().and_then(|port| port.transfer()),
                _ if job.is_running => {}
                JobKind::Transfer => news.transfer_result = jobs.take_result(job.id),
                JobKind::Flash | JobKind::Power => news.control_result = jobs.take_result(job.id),
                JobKind::Capture { .. } => news.capture_result = jobs.take_result(job.id),
            }
        }
        news
    }
}

/// The caller's own jobs on the port that it means by `name`.
pub fn own_jobs(call: &Call, name: Option<&str>) -> Vec<Followed> {
    let Some(subject) = call.find_subject(name) else { return Vec::new() };
    call.registry.jobs.followed(&subject.names, subject.owner(&call.caller))
}

/// Returns whether it has ended by then.
pub async fn await_end(call: &Call, job: &Followed, time: Duration) -> bool {
    let ending = tokio::time::timeout(time, call.registry.jobs.await_end(job.id));
    matches!(call.cancel.token.run_until_cancelled(ending).await, Some(Ok(())))
}

/// Returns when it has left its device and its files in order.
pub async fn cancel(call: &Call, job: &Followed) {
    job.cancel.end_early();
    await_end(call, job, Duration::MAX).await;
}
