//! Work on the caller's side that may outlast its call, and the calls that follow it: a transfer, a flash or a capture.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::watch;

use super::caller_side::{CallerSide, LocalCall};
use super::{Cancel, Seconds, seconds};
use crate::base::arguments;
use crate::base::error::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Transfer,
    HostCommand,
    Capture,
}

impl Kind {
    /// What it is called, and the field that has its result.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Transfer => ("transfer", "transfer_result"),
            Self::HostCommand => ("action", "control_result"),
            Self::Capture => ("capture", "capture_result"),
        }
    }
}

#[derive(Clone)]
pub struct Background {
    kind: Kind,
    pub port: Value,
    cancel: Cancel,
    result: watch::Receiver<Option<Value>>,
}

impl Background {
    /// `work` must end when the call is cancelled.
    pub async fn start(kind: Kind, call: &LocalCall<'_>, work: impl Future<Output = Value> + Send + 'static) -> Self {
        let mut port = port_status(call).await["port"].take();
        if port.is_null() {
            port = call.arguments["port"].clone();
        }
        // An earlier result that nobody asked for must not be taken for this one's.
        call.side
            .background
            .lock()
            .retain(|earlier| earlier.port != port || earlier.kind != kind || earlier.result.borrow().is_none());
        let (done, result) = watch::channel(None);
        tokio::spawn(async move { done.send_replace(Some(work.await)) });
        Self { kind, port, cancel: call.cancel.clone(), result }
    }

    pub async fn result_within(&mut self, time: Duration) -> Option<Value> {
        tokio::time::timeout(time, self.result.wait_for(Option::is_some)).await.ok()?.ok()?.clone()
    }

    /// Leaves it to later calls, and returns this one's result, with `progress` among its fields.
    pub fn carry_on(self, side: &CallerSide, progress: Value) -> Value {
        let mut result = json!({ "status": "ok", "state": "running" });
        for (name, value) in progress.as_object().into_iter().flatten() {
            result[name] = value.clone();
        }
        result["warning"] = format!(
            "The {} is not finished, and carries on. serial_read with a timeout waits for its result; serial_raw \\x03 cancels it.",
            self.kind.names().0
        )
        .into();
        side.background.lock().push(self);
        result
    }
}

pub async fn status_during(call: LocalCall<'_>) -> Result<Value> {
    let work = work_on_port(&call).await;
    Ok(with_progress(&call, work).await)
}

/// Its `timeout` is spent waiting for the work, and what is left of it for `wait_for`.
pub async fn read_during(mut call: LocalCall<'_>) -> Result<Value> {
    let mut work = work_on_port(&call).await;
    let waits_for_text = call.arguments["wait_for"].as_str().is_some_and(|text| !text.is_empty());
    // A capture leaves the console free for other waits.
    if let Some(first) = work.iter_mut().find(|work| work.kind != Kind::Capture || !waits_for_text)
        && let Some(timeout) = call.arguments.get_mut("timeout").map(Value::take).filter(|timeout| !timeout.is_null())
    {
        let timeout = seconds(Some(arguments::parse(&arguments::schema_of::<Seconds>(), timeout)?), 0.0);
        let deadline = Instant::now() + timeout;
        match call.cancel.token.run_until_cancelled(first.result_within(timeout)).await.flatten() {
            // The work has done the waiting itself, and its result has the output.
            Some(result) if result["matched"].is_boolean() => call.arguments["wait_for"] = Value::Null,
            Some(_) if waits_for_text => {
                call.arguments["timeout"] = deadline.saturating_duration_since(Instant::now()).as_secs_f64().into();
            }
            _ => {}
        }
    }
    Ok(with_progress(&call, work).await)
}

/// Ctrl+C cancels the work.
pub async fn raw_during(call: LocalCall<'_>) -> Result<Value> {
    if !matches!(call.arguments["data"].as_str(), Some("\x03" | "\\x03")) {
        return status_during(call).await;
    }
    let work = cancel_work(&call).await;
    // The key was meant for the flasher or the capture, and might stop the board's boot or its program.
    if work.iter().any(|(work, was_running)| *was_running && work.kind != Kind::Transfer) {
        let mut answer = json!({ "status": "ok", "bytes_written": 0, "state": port_status(&call).await["state"] });
        add_progress(&call, work.into_iter().map(|work| work.0).collect(), &mut answer).await;
        // This is how a capture is ended early, so it has not failed.
        if let Some(Value::Object(result)) = answer.get_mut("capture_result")
            && result.get("code") == Some(&json!("cancelled"))
        {
            result.retain(|field, _| field != "code" && field != "message");
            result.insert("status".into(), "ok".into());
        }
        return Ok(answer);
    }
    Ok(with_progress(&call, work.into_iter().map(|work| work.0).collect()).await)
}

pub async fn disconnect_during(call: LocalCall<'_>) -> Result<Value> {
    let work = cancel_work(&call).await;
    Ok(with_progress(&call, work.into_iter().map(|work| work.0).collect()).await)
}

/// Returns each, and whether it was still running.
async fn cancel_work(call: &LocalCall<'_>) -> Vec<(Background, bool)> {
    let mut cancelled = Vec::new();
    for mut work in work_on_port(call).await {
        let was_running = work.result.borrow().is_none();
        work.cancel.token.cancel();
        call.cancel.token.run_until_cancelled(work.result_within(Duration::MAX)).await;
        cancelled.push((work, was_running));
    }
    cancelled
}

pub async fn port_status(call: &LocalCall<'_>) -> Value {
    call.side.hub.call("serial_status", json!({ "port": call.arguments["port"] }), call.cancel.clone()).await
}

async fn work_on_port(call: &LocalCall<'_>) -> Vec<Background> {
    if call.side.background.lock().is_empty() {
        return Vec::new();
    }
    let port = port_status(call).await["port"].take();
    call.side.background.lock().iter().filter(|work| work.port == port).cloned().collect()
}

async fn with_progress(call: &LocalCall<'_>, work: Vec<Background>) -> Value {
    let mut answer = call.pass_on().await;
    add_progress(call, work, &mut answer).await;
    answer
}

/// Adds a transfer's progress, and once the result of any work that has ended.
async fn add_progress(call: &LocalCall<'_>, all: Vec<Background>, answer: &mut Value) {
    for work in all {
        let result = work.result.borrow().clone();
        if result.is_some() && !call.cancel.token.is_cancelled() {
            call.side.background.lock().retain(|other| !other.result.same_channel(&work.result));
        }
        match result {
            Some(result) => answer[work.kind.names().1] = result,
            None if work.kind == Kind::Transfer => answer["transfer"] = port_status(call).await["transfer"].take(),
            None => {}
        }
    }
}
