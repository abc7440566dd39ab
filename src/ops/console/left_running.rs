//! Logs how a command that was left running ends, for an agent that is not there to see it.

use std::sync::Arc;
use std::time::Duration;

use crate::console::{Observer, State};
use crate::journal::event::AlertKind;
use crate::log::boots::{JOB_ENDED, LEFT_RUNNING};
use crate::port::Port;
use crate::port::activity::abridged;

/// `id` is that of the command's collector.
pub fn log_until_ended(port: Arc<Port>, id: u64, command: &str) {
    port.note(format!("{LEFT_RUNNING}{}", abridged(command)));
    let alerts = port.observer(Observer::alerts_raised).unwrap_or_default();
    tokio::spawn(async move {
        let mut ending = None;
        let has_ended = |port: &Port| {
            ending = port.observer(|observer| ending_of(observer, id, alerts)).flatten();
            ending.is_some() || port.is_closed()
        };
        port.holds_within(Duration::MAX, has_ended).await;
        if let Some(ending) = ending {
            port.note(format!("{JOB_ENDED}{ending}"));
        }
    });
}

fn ending_of(observer: &Observer, id: u64, known_alerts: u64) -> Option<String> {
    let has_raised = |kind| observer.alerts().any(|alert| alert.number > known_alerts && alert.kind == kind);
    let has_ended = matches!(observer.state(), State::Prompt | State::Login) || !observer.is_collector(id);
    if has_raised(AlertKind::Crash) && (observer.has_crashed() || has_raised(AlertKind::Reboot)) {
        Some("ended in a crash".into())
    } else if has_raised(AlertKind::Reboot) {
        Some("ended in a restart".into())
    } else if let Some(code) = observer.exit_code_of(id) {
        Some(format!("exited with {code}"))
    } else if has_ended {
        Some("ended with no exit code".into())
    } else {
        None
    }
}
