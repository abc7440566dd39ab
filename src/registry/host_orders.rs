//! How a call in the hub has its caller's process run a command: orders go there, and reports come back.
//!
//! The hub can only answer, so the caller keeps a second call waiting for the next order. Both name one ticket.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::host::process::Identity;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Run(Vec<String>),
    /// End the command that is running.
    Stop,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Started(Identity),
    Ended { exit_code: Option<i32>, output: String },
    NotStarted(String),
}

#[derive(Default)]
pub struct Exchange {
    /// All so far, in order.
    pub orders: watch::Sender<Vec<Order>>,
    pub report: watch::Sender<Option<Report>>,
}

#[derive(Default)]
pub struct HostOrders(Mutex<HashMap<u64, Weak<Exchange>>>);

impl HostOrders {
    /// The same for both calls, whichever comes first.
    pub fn exchange(&self, ticket: u64) -> Arc<Exchange> {
        let mut exchanges = self.0.lock();
        exchanges.retain(|_, exchange| exchange.strong_count() > 0);
        let slot = exchanges.entry(ticket).or_default();
        let exchange = slot.upgrade().unwrap_or_default();
        *slot = Arc::downgrade(&exchange);
        exchange
    }
}
