//! Recordings: a port's journal as a file, and its replay through a new observer. Pure.
//!
//! The file is JSON lines. The first names the format's version and the last counts the lines
//! between, so that a foreign or cut file shows. docs/recordings.md describes the rest.

mod replay;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::error::{Error, Result};
use crate::journal::event::{Author, CallKind, Event, Purpose, Sender};
use crate::journal::{Body, Entry, Journal};
pub use replay::{Replay, Replayed, replay};

const VERSION: u64 = 1;
const VERSION_KEY: &str = "uartist_recording";
const END_KEY: &str = "end";

/// Text where it is UTF-8, as nearly all of a console's traffic is.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Bytes {
    Text(String),
    Binary { hex: String },
}

impl Bytes {
    fn of(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes)
            .map_or_else(|other| Self::Binary { hex: const_hex::encode(other.as_bytes()) }, Self::Text)
    }

    fn decode(self) -> Result<Vec<u8>, String> {
        match self {
            Self::Text(text) => Ok(text.into_bytes()),
            Self::Binary { hex } => const_hex::decode(hex).map_err(|cause| format!("`hex` is wrong: {cause}")),
        }
    }
}

/// One line of the file. Beside `at` it has one of `received`, `sent`, `event` and `lost`.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    /// Seconds since the port was opened.
    at: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    received: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sent: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<Author>,
    #[serde(default, rename = "as", skip_serializing_if = "crate::is_default")]
    purpose: Purpose,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<Event>,
    /// So many entries had left the journal before they could be saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    lost: Option<u64>,
}

enum Step {
    Received(Vec<u8>),
    Sent(Vec<u8>, Sender),
    Event(Event),
    Lost,
}

/// How far a recording has got.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Cursor {
    next: u64,
    /// It has a checkpoint with no loss after it, and so needs no other.
    has_start: bool,
}

pub fn first_line() -> String {
    json!({ VERSION_KEY: VERSION, "written_by": env!("CARGO_PKG_VERSION") }).to_string()
}

pub fn last_line(lines_between: usize) -> String {
    json!({ END_KEY: lines_between }).to_string()
}

impl Cursor {
    /// The lines for the entries that this cursor has not passed yet.
    pub fn take_lines(&mut self, journal: &Journal) -> Vec<String> {
        let (mut lines, mut lost) = (Vec::new(), journal.lost_before(self.next));
        for entry in journal.since(self.next) {
            let at = entry.time().as_micros() as f64 / 1e6;
            if lost > 0 {
                self.has_start = false;
                lines.push(Line { at, lost: Some(std::mem::take(&mut lost)), ..Line::default() });
            }
            lines.extend(self.line_of(journal, entry).map(|line| Line { at, ..line }));
        }
        self.next = journal.cursor();
        lines.iter().map(|line| json!(line).to_string()).collect()
    }

    fn line_of(&mut self, journal: &Journal, entry: &Entry) -> Option<Line> {
        let mut line = Line::default();
        match (&entry.body, journal.bytes_of(entry, usize::MAX)) {
            (Body::Drained(_) | Body::Taken(_), _) => return None,
            (Body::Event(event), _) => {
                if matches!(**event, Event::Known(_)) && std::mem::replace(&mut self.has_start, true) {
                    return None;
                }
                line.event = Some(without_unsent(Event::clone(event)));
            }
            (Body::Received(_), Some(bytes)) => line.received = Some(Bytes::of(bytes)),
            (Body::Sent { sender, .. }, Some(bytes)) => {
                (line.sent, line.by, line.purpose) = (Some(Bytes::of(bytes)), Some(sender.by), sender.purpose);
            }
            (_, None) => (self.has_start, line.lost) = (false, Some(1)),
        }
        Some(line)
    }
}

/// What the device never got may be a secret: the rest of a block that has stopped at a request for a password, or
/// a key in another device's `setup`. A replay needs neither.
fn without_unsent(mut event: Event) -> Event {
    let options = match &mut event {
        Event::CallBegan { kind: CallKind::Command, text, .. } => {
            text.clear();
            return event;
        }
        Event::Known(known) => &mut known.options,
        Event::Configured(options) => options,
        _ => return event,
    };
    for profile in options.profiles.values_mut().filter_map(Value::as_object_mut) {
        profile.shift_remove("setup");
    }
    event
}

/// Each step with its time in seconds. An error names the line.
fn parse(text: &str) -> Result<Vec<(f64, Step)>> {
    let mut lines = text.trim_start_matches('\u{feff}').lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let number_in = |line: Option<(&str, usize)>, key: &str| serde_json::from_str::<Value>(line?.0).ok()?[key].as_u64();
    match number_in(lines.next(), VERSION_KEY) {
        Some(VERSION) => {}
        Some(version) => {
            return Err(Error::invalid(format!("It is a recording of format {version}, which needs a newer uartist.")));
        }
        None => return Err(Error::invalid("It is not a recording: those are made by `uartist record`.")),
    }
    let mut lines: Vec<(&str, usize)> = lines.collect();
    let Some(count) = number_in(lines.pop(), END_KEY) else {
        return Err(Error::invalid("The recording is cut: its last line, which has `end`, is missing."));
    };
    if count != lines.len() as u64 {
        let found = lines.len();
        return Err(Error::invalid(format!(
            "The recording is not whole: `end` counts {count} lines, and it has {found}."
        )));
    }
    let step = |&(line, number): &(&str, usize)| {
        parse_line(line).map_err(|cause| Error::invalid(format!("Line {number} of the recording is wrong: {cause}.")))
    };
    lines.iter().map(step).collect()
}

fn parse_line(line: &str) -> Result<(f64, Step), String> {
    /// Far past any port's life, and far from the end of the clock.
    const LATEST: f64 = 1e9;
    let line: Line = serde_json::from_str(line).map_err(|cause| cause.to_string())?;
    if !(0.0..LATEST).contains(&line.at) {
        return Err("`at` is no time".into());
    }
    let step = match (line.received, line.sent, line.by, line.event, line.lost) {
        (Some(bytes), None, None, None, None) => Step::Received(bytes.decode()?),
        (None, Some(bytes), Some(by), None, None) => Step::Sent(bytes.decode()?, Sender { by, purpose: line.purpose }),
        (None, None, None, Some(event), None) => Step::Event(event),
        (None, None, None, None, Some(_)) => Step::Lost,
        _ => return Err("it needs one of `received`, `sent` with `by`, `event` and `lost`".into()),
    };
    Ok((line.at, step))
}
