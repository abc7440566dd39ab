//! The page's timeline, read from the journal: who did what on a port, and what befell it.

use jiff::tz::TimeZone;
use serde::Serialize;

use super::Port;
use crate::error::Code;
use crate::journal::event::{AlertKind, CallKind, Event};
use crate::journal::{Entry, Journal};

const LONGEST_TEXT: usize = 200;

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Crash,
    Fault,
    Reboot,
    Unplug,
    Replug,
    #[serde(untagged)]
    Call(CallKind),
}

#[derive(Debug, Clone, Serialize)]
pub struct Activity {
    /// The number of its first entry in the journal.
    id: u64,
    time: String,
    kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    author: Option<String>,
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    duration_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Code>,
}

pub fn abridged(text: &str) -> String {
    let cut = text.floor_char_boundary(LONGEST_TEXT);
    format!("{}{}", &text[..cut], if cut < text.len() { "…" } else { "" })
}

pub(super) fn return_text(node: &str, was_released: bool) -> String {
    format!("{} as {node}", if was_released { "resumed" } else { "plugged in again" })
}

impl Port {
    /// What has begun or ended from `cursor` on, which moves past it.
    pub fn activity(&self, cursor: &mut u64) -> Vec<Activity> {
        self.journal(|journal| {
            let mut activities: Vec<Activity> = Vec::new();
            for (entry, event) in journal.milestones_since(std::mem::replace(cursor, journal.cursor())) {
                let Some(activity) = self.activity_of(journal, entry, event) else { continue };
                match activities.iter_mut().rfind(|earlier| earlier.id == activity.id) {
                    Some(earlier) => *earlier = activity,
                    None => activities.push(activity),
                }
            }
            activities
        })
    }

    fn activity_of(&self, journal: &Journal, entry: &Entry, event: &Event) -> Option<Activity> {
        let (kind, author, text) = match event {
            Event::CallEnded { began, exit_code, error } => {
                let (first, event) =
                    journal.milestones_since(*began).next().filter(|first| first.0.number == *began)?;
                let duration_ms = Some((entry.time() - first.time()).as_millis() as u64);
                return Some(Activity {
                    duration_ms,
                    exit_code: *exit_code,
                    error: *error,
                    ..self.activity_of(journal, first, event)?
                });
            }
            Event::CallBegan { kind, by, text } => (Kind::Call(*kind), Some(by.clone()), text.clone()),
            Event::Alert { kind: AlertKind::Crash, line } => (Kind::Crash, None, line.clone()),
            Event::Alert { kind: AlertKind::Fault, line } => (Kind::Fault, None, line.clone()),
            Event::Alert { kind: AlertKind::Reboot, line } => (Kind::Reboot, None, line.clone()),
            Event::Unplugged => (Kind::Unplug, None, "unplugged".into()),
            Event::Returned { node, was_released } => (Kind::Replug, None, return_text(node, *was_released)),
            _ => return None,
        };
        let time = jiff::Timestamp::try_from(self.time_of(entry)).ok()?.to_zoned_datetime(TimeZone::system());
        let time = time.strftime(super::log::TIME_FORMAT).to_string();
        Some(Activity { id: entry.number, time, kind, author, text, duration_ms: None, exit_code: None, error: None })
    }
}
