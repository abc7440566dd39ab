//! `serial_raw`, whose Ctrl+C cancels the caller's jobs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::send;
use crate::base::error::{Error, Result};
use crate::config::Config;
use crate::console::State;
use crate::ops::job::Reply;
use crate::ops::{Call, job_news};
use crate::port::jobs::JobKind;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Keys {
    #[schemars(length(max = 1_048_576))]
    data: String,
    port: Option<String>,
}

impl Keys {
    fn for_device(&self) -> Result<send::Raw> {
        serde_json::from_value(serde_json::json!(self)).map_err(Error::of_panic)
    }

    pub fn check(&self, config: &Config) -> Result<()> {
        self.for_device()?.check(config)
    }
}

#[derive(Serialize)]
pub struct Withheld {
    bytes_written: usize,
    state: State,
}

pub async fn raw(call: Call, keys: Keys) -> Result<Reply<send::Written, Withheld>> {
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
        return send::raw(call, keys.for_device()?).await.map(Reply::Usual);
    }
    // The key might stop the board's boot or its program.
    let state = call.subject().and_then(|(subject, _)| subject.port).map_or(State::Unknown, |port| port.state());
    Ok(Reply::Instead(Withheld { bytes_written: 0, state }))
}
