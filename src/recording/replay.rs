//! Runs a recording through a new observer, and sets each result beside the recorded one.

use std::time::{Duration, Instant};

use super::{Step, parse};
use crate::base::error::{Error, Result};
use crate::console::Observer;
use crate::console::observer::{check_options, is_possible_size};
use crate::journal::event::{Event, LineRole, Outcome};

/// Past what any caller can ask for, so that a forged file can't take all memory or time.
const SLOWEST_BYTE_NANOS: u64 = 60_000_000_000;

pub struct Replay {
    pub results: Vec<Replayed>,
    /// Results that could not be replayed, since what led to them is not in the recording.
    pub unchecked: usize,
}

pub struct Replayed {
    /// Seconds since the port was opened.
    pub at: f64,
    /// A secret is an empty line.
    pub command: String,
    pub recorded: Outcome,
    pub outcome: Outcome,
    pub uncertain: Option<&'static str>,
    /// The rule that ended it; none if it was still running.
    pub ruling: Option<String>,
}

impl Replayed {
    pub fn differs(&self) -> bool {
        self.outcome != self.recorded
    }
}

pub fn replay(recording: &str) -> Result<Replay> {
    let (start, mut replay) = (Instant::now(), Replay { results: Vec::new(), unchecked: 0 });
    let (mut observer, mut lines) = (None::<Observer>, None::<Vec<String>>);
    for (at, step) in parse(recording)? {
        let now = start + Duration::from_micros((at * 1e6).round() as u64);
        if let Step::Event(event) = &step {
            check(event)?;
        }
        match (step, &mut observer) {
            (Step::Lost, _) => (observer, lines) = (None, None),
            (Step::Event(Event::Known(known)), _) => (observer, lines) = (Some(Observer::new(&known, now)?), None),
            (Step::Event(Event::Result(recorded)), Some(observer)) => {
                observer.catch_up_with(recorded.state, now);
                let report = observer.take_report(now);
                let Some(lines) = &lines else {
                    replay.unchecked += 1;
                    continue;
                };
                let (outcome, ruling) = (report.outcome(), report.ruling.map(|ruling| ruling.to_string()));
                let (command, uncertain) = (lines.join("\n"), report.uncertain);
                replay.results.push(Replayed { at, command, recorded: *recorded, outcome, uncertain, ruling });
            }
            (Step::Event(Event::Result(_)), None) => replay.unchecked += 1,
            (_, None) => {}
            (Step::Received(bytes), Some(observer)) => observer.received(&bytes, now),
            (Step::Sent(bytes, sender), Some(observer)) => observer.sent(&bytes, sender, now),
            (Step::Event(event), Some(observer)) => {
                match (&event, &mut lines) {
                    (Event::Command { .. }, _) => lines = Some(Vec::new()),
                    (Event::Line(line), Some(lines)) if matches!(line.role, LineRole::Command | LineRole::Pasted) => {
                        lines.push(line.text.clone());
                    }
                    _ => {}
                }
                observer.happened(&event, now);
            }
        }
        if let Some(observer) = &mut observer {
            observer.take_effects();
        }
    }
    Ok(replay)
}

fn check(event: &Event) -> Result<()> {
    let is_sound = match event {
        Event::Known(known) => {
            known.size.as_ref().is_none_or(is_possible_size)
                && known.byte_nanos <= SLOWEST_BYTE_NANOS
                && known.place < 1 << 60
        }
        Event::Resized { cols, rows } | Event::Stretched { cols, rows } => is_possible_size(&(*cols, *rows)),
        Event::Rate { byte_nanos, .. } => *byte_nanos <= SLOWEST_BYTE_NANOS,
        Event::Command { budget } => *budget <= 1 << 30,
        Event::Configured(options) => return check_options(options),
        _ => true,
    };
    if is_sound { Ok(()) } else { Err(Error::invalid("The recording holds a size or a rate that no port can have.")) }
}
