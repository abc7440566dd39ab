//! Flashing and power, on the caller's side: it runs what the hub orders, in its own folder and environment.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::background::{Background, Kind};
use super::caller_side::LocalCall;
use super::control::Control;
use super::export::AS_CALLED;
use super::{Cancel, Service, seconds};
use crate::base::arguments;
use crate::base::error::Result;
use crate::host::process::HostProcess;
use crate::registry::{Order, Report};

/// Under the 60 s at which several MCP clients give up on a call.
const LONGEST_CALL: Duration = Duration::from_secs(50);

pub async fn control(mut call: LocalCall<'_>) -> Result<Value> {
    let request: Control = arguments::parse(call.operation.schema(), call.arguments.clone())?;
    if !request.action.runs_on_host() {
        return Ok(call.pass_on().await);
    }
    let ticket = getrandom::u32().unwrap_or_default();
    call.arguments[AS_CALLED] = call.as_called();
    call.arguments["ticket"] = ticket.into();
    let runner = Runner { hub: call.side.hub.clone(), ticket, taken: 0, ended: CancellationToken::new() };
    let (hub, arguments, cancel) = (runner.hub.clone(), call.arguments.clone(), call.cancel.clone());
    let (running, is_running) = watch::channel(false);
    let mut work = Background::start(Kind::HostCommand, &call, async move {
        let ended = runner.ended.clone();
        let calling = async {
            let result = hub.call("host_command", arguments, cancel).await;
            ended.cancel();
            result
        };
        tokio::join!(calling, runner.obey(running)).0
    })
    .await;
    // `timeout` is for the command, and then again for the boot.
    let patience = call.patience(seconds(request.timeout, 30.0));
    if let Some(result) = work.result_within(patience).await {
        return Ok(result);
    }
    let rest = LONGEST_CALL.saturating_sub(patience).max(Duration::from_secs(2));
    let rest = if *is_running.borrow() { Duration::ZERO } else { rest };
    if let Some(result) = work.result_within(rest).await {
        return Ok(result);
    }
    Ok(work.carry_on(call.side, json!({})))
}

struct Runner {
    hub: Arc<dyn Service>,
    ticket: u32,
    taken: usize,
    /// The hub's call has returned, so no more orders come.
    ended: CancellationToken,
}

impl Runner {
    async fn next_order(&self) -> Option<Order> {
        let cancel = Cancel::with_token(self.ended.child_token());
        let mut result =
            self.hub.call("next_order", json!({ "ticket": self.ticket, "taken": self.taken }), cancel).await;
        serde_json::from_value(result["order"].take()).ok()
    }

    async fn report(&self, report: Report) {
        self.hub.call("report", json!({ "ticket": self.ticket, "report": report }), Cancel::default()).await;
    }

    async fn obey(mut self, running: watch::Sender<bool>) {
        while let Some(order) = self.next_order().await {
            self.taken += 1;
            // A stop may cross the report of the command's end.
            let Order::Run(words) = order else { continue };
            running.send_replace(true);
            let report = self.run(&words).await;
            running.send_replace(false);
            self.report(report).await;
        }
    }

    async fn run(&self, words: &[String]) -> Report {
        let Some((program, arguments)) = words.split_first() else { return Report::NotStarted("it is empty".into()) };
        let mut process = match HostProcess::start(program, arguments) {
            Ok(process) => process,
            Err(cause) => return Report::NotStarted(cause.to_string()),
        };
        self.report(Report::Started(process.identity)).await;
        process.proceed().await;
        // With the hub gone no order comes, and a flash had better finish.
        let exit_code = tokio::select! {
            exit_code = process.exit_code() => exit_code,
            Some(Order::Stop) = self.next_order() => None,
        };
        // One that succeeds may have started a server on purpose.
        if exit_code != Some(0) {
            process.end().await;
        }
        Report::Ended { exit_code, output: process.last_output() }
    }
}
