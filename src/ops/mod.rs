//! Each operation once: a request type, a result type and a function. MCP, HTTP, the page and the
//! command line all call these.

mod alerts;
mod approval;
mod bytes;
mod call;
pub mod catalog;
mod console;
mod export;
mod job;
mod job_news;
pub mod jobs;
mod lines;
pub mod page;
mod permission;
mod reconfigure;
mod session;
mod share;
mod transfer_rate;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::error::{Code, Error, to_json};
pub use crate::port::Cancel;
use crate::registry::Registry;
pub use crate::registry::{Caller, Role};
pub use call::Call;

/// The warning of a command whose exit code was asked for, and did not come.
pub const NO_EXIT_CODE: &str = "The exit code was asked for, but no clear answer came.";

/// How long a call with no timeout of its own waits for others to finish.
const TURN_PATIENCE: Duration = Duration::from_secs(10);

/// Calls an operation, in this process or in the hub. The result is an object with `status`, or a list.
#[async_trait]
pub trait Service: Send + Sync {
    async fn call(&self, operation: &str, arguments: Value, cancel: Cancel) -> Value;

    /// Takes the name that an MCP client gives itself.
    fn introduce(&self, _name: &str) {}
}

/// The operations of this process, for one caller.
pub struct Local {
    pub registry: Arc<Registry>,
    pub caller: Caller,
}

#[async_trait]
impl Service for Local {
    async fn call(&self, operation: &str, arguments: Value, cancel: Cancel) -> Value {
        let Some(operation) = catalog::find(operation) else {
            return to_json::<()>(Err(Code::NotFound.error(format!("There is no operation \"{operation}\"."))));
        };
        // A task of its own, so that a call which is dropped still leaves the device in order, and one that panics harms no other.
        let cancel_on_drop = cancel.token.clone().drop_guard();
        let call = Call::new(self.registry.clone(), self.caller.clone(), cancel.clone());
        let running = operation.run(call, arguments);
        let result = tokio::spawn(async move {
            if cancel.is_overdue() || cancel.token.is_cancelled() {
                return to_json::<()>(Err(Code::Cancelled.error("The call was cancelled before it began.")));
            }
            cancel.end_when_overdue(running).await
        })
        .await;
        cancel_on_drop.disarm();
        result.unwrap_or_else(|panic| to_json::<()>(Err(Error::of_panic(panic))))
    }
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
pub struct Seconds(#[schemars(range(min = 0, max = 86_400))] f64);

/// `given`, or `default` seconds.
fn seconds(given: Option<Seconds>, default: f64) -> Duration {
    Duration::from_secs_f64(given.map_or(default, |seconds| seconds.0))
}

fn milliseconds(count: f64) -> Duration {
    Duration::from_secs_f64(count / 1000.0)
}

#[derive(Deserialize, JsonSchema)]
pub struct NoArguments {}

#[derive(Deserialize, JsonSchema)]
pub struct AnyPort {
    port: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Nothing {}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Error> + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(Error::of_panic)?
}
