//! `serial_raw`, whose Ctrl+C cancels the caller's jobs.

use serde::Serialize;

use super::send;
use crate::base::error::Result;
use crate::console::State;
use crate::ops::job::Reply;
use crate::ops::{Call, job_news};
use crate::port::jobs::JobKind;

#[derive(Serialize)]
pub struct Withheld {
    bytes_written: usize,
    state: State,
}

pub async fn raw(call: Call, keys: send::Raw) -> Result<Reply<send::Written, Withheld>> {
    let mut jobs = job_news::own_jobs(&call, keys.port.as_deref());
    jobs.retain(|job| job.is_running && matches!(keys.data.as_str(), "\x03" | "\\x03"));
    // A key that is meant for the transfer or the flasher must not cost the capture beside it.
    if jobs.iter().any(|job| !matches!(job.kind, JobKind::Capture { .. })) {
        jobs.retain(|job| !matches!(job.kind, JobKind::Capture { .. }));
    }
    for job in &jobs {
        job_news::cancel(&call, job).await;
    }
    if jobs.iter().all(|job| job.kind == JobKind::Transfer) {
        return send::raw(call, keys).await.map(Reply::Usual);
    }
    // The key might stop the board's boot or its program.
    let state = call.subject().and_then(|(subject, _)| subject.port).map_or(State::Unknown, |port| port.state());
    Ok(Reply::Instead(Withheld { bytes_written: 0, state }))
}
