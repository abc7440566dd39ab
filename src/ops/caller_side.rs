//! Runs the parts of operations that belong in the caller's process: its files and its environment.
//! The catalog says which operations have one.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::Value;

use super::background::Background;
use super::catalog::{self, Operation};
use super::{Cancel, Service, host_file};
use crate::base::error::{Result, to_json};
use crate::host::home::Home;

pub type CallersPart = for<'a> fn(LocalCall<'a>) -> BoxFuture<'a, Result<Value>>;

pub struct CallerSide {
    pub(super) hub: Arc<dyn Service>,
    pub(super) home: Home,
    /// An agent's files must be under its working folder; a person's may be anywhere.
    is_agent: bool,
    pub(super) background: Mutex<Vec<Background>>,
}

pub struct LocalCall<'a> {
    pub side: &'a CallerSide,
    pub operation: &'static Operation,
    pub arguments: Value,
    pub cancel: Cancel,
}

impl LocalCall<'_> {
    /// For a private operation that does this call's work, so that `uartist export` has the call itself.
    pub fn as_called(&self) -> Value {
        serde_json::json!({ "tool": self.operation.name, "arguments": self.arguments })
    }

    /// How long the call waits for work that could carry on. A command's process would take the work with it.
    pub fn patience(&self, asked: Duration) -> Duration {
        if self.side.is_agent { asked } else { Duration::MAX }
    }

    /// Runs the hub's part of this operation.
    pub async fn pass_on(&self) -> Value {
        self.side.hub.call(self.operation.name, self.arguments.clone(), self.cancel.clone()).await
    }
}

impl CallerSide {
    pub fn new(hub: Arc<dyn Service>, home: Home, is_agent: bool) -> Self {
        Self { hub, home, is_agent, background: Mutex::default() }
    }

    /// The real path of the file that was given as `argument`, if this caller may use it.
    pub(super) fn permitted(&self, argument: &str, path: &Path) -> Result<PathBuf> {
        self.permission()?.real_path(argument, path)
    }

    pub(super) fn permission(&self) -> Result<host_file::Permission> {
        host_file::Permission::of(&self.home, self.is_agent)
    }
}

#[async_trait]
impl Service for CallerSide {
    async fn call(&self, name: &str, arguments: Value, cancel: Cancel) -> Value {
        let Some(operation @ Operation { callers_part: Some(part), .. }) = catalog::find(name) else {
            return self.hub.call(name, arguments, cancel).await;
        };
        let result = part(LocalCall { side: self, operation, arguments, cancel }).await;
        result.unwrap_or_else(|error| to_json::<()>(Err(error)))
    }

    fn introduce(&self, name: &str) {
        self.hub.introduce(name);
    }
}
