//! The page's timeline, read from the journal: who did what on a port, and what befell it.

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Port, Shared};
use crate::base::error::{Code, Result};
use crate::journal::Entry;
use crate::journal::event::{AlertKind, CallKind, Event, State};

const LONGEST_TEXT: usize = 200;
/// As many as the journal holds of one opening.
const MOST_CARRIED_OVER: usize = 300;

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ActivityKind {
    Command,
    Wait,
    Transfer,
    Control,
    Keys,
    Write,
    Script,
    Capture,
    Request,
    Crash,
    Fault,
    Reboot,
    Unplug,
    Replug,
    Close,
}

impl From<CallKind> for ActivityKind {
    fn from(kind: CallKind) -> Self {
        match kind {
            CallKind::Command => Self::Command,
            CallKind::Wait => Self::Wait,
            CallKind::Transfer => Self::Transfer,
            CallKind::Control => Self::Control,
            CallKind::Keys => Self::Keys,
            CallKind::Write => Self::Write,
            CallKind::Script => Self::Script,
            CallKind::Capture => Self::Capture,
            CallKind::Request => Self::Request,
        }
    }
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Activity {
    id: String,
    /// The local time of its start, spelled as in the log.
    time: String,
    kind: ActivityKind,
    /// Only a call has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    author: Option<String>,
    text: String,
    /// With `elf`, where a crash or fault happened: the innermost function first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    backtrace: Vec<String>,
    /// Why that is missing or may be wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
    /// The place of the line that was logged next.
    #[serde(skip_serializing_if = "Option::is_none")]
    log_place: Option<String>,
    /// Absent while a call is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    ending: Option<Ending>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
struct Ending {
    duration_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Code>,
    state: State,
    /// What it was to do had been done already.
    #[serde(skip_serializing_if = "crate::is_default", default)]
    was_needless: bool,
}

pub fn abridged(text: &str) -> String {
    let cut = text.floor_char_boundary(LONGEST_TEXT);
    format!("{}{}", &text[..cut], if cut < text.len() { "…" } else { "" })
}

pub(super) fn return_text(node: &str, was_released: bool) -> String {
    format!("{} as {node}", if was_released { "resumed" } else { "plugged in again" })
}

pub(super) fn begins_entry(event: &Event) -> bool {
    matches!(event, Event::CallBegan { .. } | Event::Unplugged | Event::Returned { .. })
}

impl Port {
    /// Lists a call as under way. Returns what [`Port::end_call`] needs.
    pub fn begin_call(&self, kind: CallKind, by: &str, text: &str) -> u64 {
        let is_typed = matches!(kind, CallKind::Command | CallKind::Keys | CallKind::Write);
        let text = abridged(if is_typed { self.unless_secret(text) } else { text });
        self.record(Event::CallBegan { kind, by: by.into(), text })
    }

    pub fn end_call(&self, began: u64, exit_code: Option<u32>, error: Option<Code>) {
        self.record(Event::CallEnded { began, exit_code, error, state: self.state(), was_needless: false });
    }

    /// `logged_in` is false if someone had logged in already.
    pub fn end_login(&self, began: u64, logged_in: &Result<bool>) {
        let (error, was_needless) = (logged_in.as_ref().err().map(|error| error.code), matches!(logged_in, Ok(false)));
        self.record(Event::CallEnded { began, exit_code: None, error, state: self.state(), was_needless });
    }

    /// What has begun or ended from `cursor` on, which moves past it. Without one, earlier openings come too.
    pub fn activity(&self, cursor: &mut Option<u64>) -> Vec<Activity> {
        self.look(|shared| {
            let journal = shared.observed.journal();
            let mut activities = if cursor.is_none() { shared.earlier_activity.clone() } else { Vec::new() };
            for (entry, event) in journal.milestones_since(cursor.replace(journal.cursor()).unwrap_or(0)) {
                let Some(activity) = self.activity_of(shared, entry, event) else { continue };
                match activities.iter_mut().rfind(|earlier| earlier.id == activity.id) {
                    Some(earlier) => *earlier = activity,
                    None => activities.push(activity),
                }
            }
            activities
        })
    }

    /// The timeline as the next opening of this port is to show it.
    pub fn activity_at_close(&self) -> Vec<Activity> {
        let mut activities = self.activity(&mut None);
        for call in activities.iter_mut().filter(|activity| activity.author.is_some()) {
            let cut_off = Ending {
                duration_ms: 0,
                exit_code: None,
                error: Some(Code::NotConnected),
                state: State::Unknown,
                was_needless: false,
            };
            call.ending.get_or_insert(cut_off);
        }
        if !activities.is_empty() {
            activities.push(Activity {
                id: format!("{}-close", self.id),
                time: log_time(jiff::Timestamp::now()),
                kind: ActivityKind::Close,
                author: None,
                text: "disconnected".into(),
                backtrace: Vec::new(),
                warning: None,
                log_place: None,
                ending: None,
            });
        }
        activities.split_off(activities.len().saturating_sub(MOST_CARRIED_OVER))
    }

    pub fn set_earlier_activity(&self, activities: Vec<Activity>) {
        self.update(|shared| shared.earlier_activity = activities);
    }

    fn activity_of(&self, shared: &Shared, entry: &Entry, event: &Event) -> Option<Activity> {
        let (kind, author, text) = match event {
            &Event::CallEnded { began, exit_code, error, state, was_needless } => {
                let (first, event) = shared.observed.journal().milestones_since(began).next()?;
                if first.number != began {
                    return None;
                }
                let duration_ms = (entry.time() - first.time()).as_millis() as u64;
                let ending = Some(Ending { duration_ms, exit_code, error, state, was_needless });
                return Some(Activity { ending, ..self.activity_of(shared, first, event)? });
            }
            Event::Decoded { line, backtrace, warning } => {
                let is_alert = |(alert, event): &(&Entry, &Event)| {
                    alert.number < entry.number && matches!(event, Event::Alert { line: own, .. } if own == line)
                };
                let (alert, event) = shared.observed.journal().milestones_since(0).rfind(is_alert)?;
                let (backtrace, warning) = (backtrace.clone(), warning.clone());
                return Some(Activity { backtrace, warning, ..self.activity_of(shared, alert, event)? });
            }
            Event::CallBegan { kind, by, text } => ((*kind).into(), Some(by.clone()), text.clone()),
            Event::Alert { kind: AlertKind::Crash, line } => (ActivityKind::Crash, None, line.clone()),
            Event::Alert { kind: AlertKind::Fault, line } => (ActivityKind::Fault, None, line.clone()),
            Event::Alert { kind: AlertKind::Reboot, line } => (ActivityKind::Reboot, None, line.clone()),
            Event::Unplugged => (ActivityKind::Unplug, None, "unplugged".into()),
            Event::Returned { node, was_released } => (ActivityKind::Replug, None, return_text(node, *was_released)),
            _ => return None,
        };
        Some(Activity {
            id: format!("{}-{}", self.id, entry.number),
            time: log_time(self.time_of(entry).try_into().ok()?),
            kind,
            author,
            text,
            backtrace: Vec::new(),
            warning: None,
            log_place: shared.log_place_of(entry.number),
            ending: None,
        })
    }
}

impl Shared {
    /// The place of the line that was logged after this entry of the journal, if the log was told to note it.
    pub(super) fn log_place_of(&self, entry: u64) -> Option<String> {
        Some(self.log.as_ref()?.place_of(entry)?.to_string())
    }
}

pub(super) fn log_time(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime(crate::log::TIME_FORMAT).to_string()
}
