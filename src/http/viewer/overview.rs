//! Tells a page the status of its ports whenever that changes.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::select_all;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::port::Port;
use crate::registry::Registry;

const AT_MOST_EVERY: Duration = Duration::from_millis(120);
/// Silence settles a state without any event, so after the last one we look again at these intervals.
const SECOND_LOOKS: [Duration; 2] = [Duration::from_millis(700), Duration::from_secs(3)];

/// Runs until the page has gone. Each of `followers` is sent after a list that is newer than itself.
pub async fn report(
    registry: Arc<Registry>,
    web_port: u16,
    outbox: mpsc::Sender<Value>,
    mut followers: mpsc::Receiver<Value>,
) {
    let mut follower = None;
    let (mut told, mut second_looks) = (Value::Null, SECOND_LOOKS.iter());
    let mut known: HashMap<String, Weak<Port>> = HashMap::new();
    loop {
        let (mut changes, mut ports) = (vec![registry.changed.subscribe()], Vec::new());
        let before = std::mem::take(&mut known);
        for entry in registry.shown_on(web_port) {
            // A port that was closed and opened between two looks is left out once, so that the page starts afresh.
            let this = Arc::downgrade(&entry.port);
            if before.get(&entry.port.name).is_some_and(|earlier| !earlier.ptr_eq(&this)) {
                changes[0].mark_changed();
                continue;
            }
            known.insert(entry.port.name.clone(), this);
            changes.push(entry.port.changes());
            let mut status = json!(entry.port.status());
            status["log_version"] = entry.port.log_version().unwrap_or(0).into();
            ports.push(status);
        }
        let message = json!({ "type": "ports", "ports": ports });
        if message != told && outbox.send(message.clone()).await.is_err() {
            return;
        }
        told = message;
        if let Some(follower) = follower.take() {
            let _ = outbox.send(follower).await;
        }
        tokio::time::sleep(AT_MOST_EVERY).await;
        let second_look = second_looks.next();
        tokio::select! {
            () = outbox.closed() => return,
            Some(message) = followers.recv() => follower = Some(message),
            _ = select_all(changes.iter_mut().map(|changes| Box::pin(changes.changed()))) => second_looks = SECOND_LOOKS.iter(),
            () = tokio::time::sleep(second_look.copied().unwrap_or_default()), if second_look.is_some() => {}
        }
    }
}
