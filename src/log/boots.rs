//! The log's events about boots, crashes and commands left running: how they are written and read back.

use std::path::Path;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

use super::pauses::{self, PAUSES, Slow};
use super::reader::{self, LogLine, Position, Query};
use super::writer::{Log, TIME_FORMAT};
use crate::base::error::Result;
use crate::console::{Observer, State};
use crate::journal::event::AlertKind;

pub const CONNECTED: &str = "connected to ";
pub const DISCONNECTED: &str = "disconnected";
const BOOT: &str = "boot: ";
const CRASH: &str = "crash: ";
const FAULT: &str = "fault: ";
const SECONDS_AGO: &str = " (seconds ago: ";
const FIRST_PROMPT: &str = "first prompt, seconds after the boot began: ";
const QUOTED: &str = "the last boot, crash or fault was only quoted by a command";
pub const BACKTRACE: &str = "backtrace: ";
pub const CALLED_BY: &str = " < ";
pub const LEFT_RUNNING: &str = "left running: ";
pub const JOB_ENDED: &str = "the command that was left running ";
const NO_BANNER: &str = "No banner that uartist knows has come. If the firmware has one of its own, its boots and any \
                         loop count only once its profile has a `boot` pattern.";

/// What the log has been told of the observer's alerts.
#[derive(Default)]
pub struct BootLog {
    raised: u64,
    retracted: u64,
    /// The start of a boot that has shown no prompt yet.
    boot_began: Option<Instant>,
}

impl BootLog {
    pub fn follow(&mut self, observer: &Observer, log: &mut Log) {
        if observer.alerts_raised() > self.raised {
            for alert in observer.alerts().filter(|alert| alert.number > self.raised) {
                let mark = match alert.kind {
                    AlertKind::Reboot => BOOT,
                    AlertKind::Crash => CRASH,
                    AlertKind::Fault => FAULT,
                };
                // A line that a command may have printed is believed only when more has followed.
                let delay = match (observer.now - alert.at).as_secs() {
                    0 => String::new(),
                    seconds => format!("{SECONDS_AGO}{seconds})"),
                };
                log.event(&format!("{mark}{}{delay}", alert.line));
                match alert.kind {
                    AlertKind::Reboot if !observer.profile().is_promptless() => self.boot_began = Some(alert.at),
                    AlertKind::Reboot | AlertKind::Crash => self.boot_began = None,
                    AlertKind::Fault => {}
                }
            }
            self.raised = observer.alerts_raised();
        }
        while self.retracted < observer.boots.alerts.retracted {
            (self.retracted, self.boot_began) = (self.retracted + 1, None);
            log.event(QUOTED);
        }
        if matches!(observer.state(), State::Prompt | State::Login)
            && let Some(first_sign) = self.boot_began.take()
        {
            let began = observer.boots.alerts.boot_began_at().unwrap_or(first_sign);
            log.event(&format!("{FIRST_PROMPT}{:.1}", (observer.now - began).as_secs_f64()));
        }
    }
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Boot {
    /// Absent for the run that was under way when the port was opened.
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<String>,
    /// To its first prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<f64>,
    /// The first line of the crash that ended it, and with `elf` the place.
    #[serde(skip_serializing_if = "Option::is_none")]
    crash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    crashed_at: Option<String>,
    /// Its three longest pauses.
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    slowest: Vec<Slow>,
    /// The place and the text of the event that tells of them.
    #[serde(skip)]
    pauses: Option<(Position, String)>,
}

/// What befell a board during one opening of its port.
#[derive(Default, Serialize, JsonSchema)]
pub struct Boots {
    /// When the port was opened.
    #[serde(skip_serializing_if = "String::is_empty", default)]
    since: String,
    boot_count: usize,
    crash_count: usize,
    /// The last ones, the oldest first.
    boots: Vec<Boot>,
    /// The last command that was left running, and how it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<String>,
    /// Why no boot was counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

/// The events of the opening that `before` lies in, or of the last one, and where it began. Blocks.
fn events_of_opening(folder: &Path, mut before: Option<Position>) -> Result<(Vec<LogLine>, Option<Position>)> {
    let marks = [CONNECTED, BOOT, CRASH, FAULT, FIRST_PROMPT, QUOTED, BACKTRACE, LEFT_RUNNING, JOB_ENDED, PAUSES];
    let mut events = Vec::new();
    loop {
        let query = Query { lines: 10_000, budget: usize::MAX, before, only_events: true, ..Query::default() };
        let page = reader::read(folder, &query)?;
        for line in page.lines.into_iter().rev() {
            let (at, is_first) = (line.at, line.text().starts_with(CONNECTED));
            if marks.iter().any(|mark| line.text().starts_with(mark)) {
                events.push(line);
            }
            if is_first {
                return Ok((events, Some(at)));
            }
        }
        before = page.older;
        if before.is_none() {
            return Ok((events, None));
        }
    }
}

/// Lists up to `most` boots. Also returns the `before` for the opening before that one, if there was one. Blocks.
pub fn read(folder: &Path, before: Option<Position>, most: usize) -> Result<(Boots, Option<Position>)> {
    let (latest_first, start) = events_of_opening(folder, before)?;
    let mut events: Vec<&LogLine> = Vec::new();
    for line in latest_first.iter().rev() {
        let is_alert = |line: &&LogLine| [BOOT, CRASH, FAULT].iter().any(|mark| line.text().starts_with(mark));
        if line.text() != QUOTED {
            events.push(line);
        } else if let Some(index) = events.iter().rposition(is_alert) {
            events.remove(index);
        }
    }
    let (mut all, mut previous) = (Boots::default(), "");
    for line in events {
        all.add(line, previous);
        previous = line.text();
    }
    all.note = (all.boot_count == 0).then_some(NO_BANNER);
    all.boots.drain(..all.boots.len().saturating_sub(most));
    for boot in &mut all.boots {
        if let Some((at, event)) = &boot.pauses {
            boot.slowest = pauses::read(folder, *at, event)?;
        }
    }
    let earlier = reader::read(folder, &Query { lines: 1, before: start, ..Query::default() })?;
    Ok((all, if earlier.lines.is_empty() { None } else { start }))
}

/// None if it was logged as it came.
fn time_of_alert(line: &LogLine) -> Option<String> {
    let seconds: u32 = line.text().rsplit_once(SECONDS_AGO)?.1.strip_suffix(')')?.parse().ok()?;
    let logged = jiff::civil::DateTime::strptime(TIME_FORMAT, line.time()).ok()?;
    Some(logged.checked_sub(Duration::from_secs(seconds.into())).ok()?.strftime(TIME_FORMAT).to_string())
}

impl Boots {
    fn add(&mut self, line: &LogLine, previous: &str) {
        let (time, text) = (line.time(), line.text());
        if text.starts_with(CONNECTED) {
            self.since = time.into();
        } else if text.starts_with(BOOT) {
            self.boot_count += 1;
            self.boots.push(Boot { at: Some(time_of_alert(line).unwrap_or(time.into())), ..Boot::default() });
        } else if let Some(crash) = text.strip_prefix(CRASH) {
            self.crash_count += 1;
            // Firmware may restart with no banner.
            if self.boots.last().is_none_or(|boot| boot.crash.is_some()) {
                self.boots.push(Boot::default());
            }
            if let Some(boot) = self.boots.last_mut() {
                boot.crashed_at = Some(time_of_alert(line).unwrap_or(time.into()));
                boot.crash = Some(crash.rsplit_once(SECONDS_AGO).map_or(crash, |parts| parts.0).into());
            }
        } else if let (Some(seconds), Some(boot)) = (text.strip_prefix(FIRST_PROMPT), self.boots.last_mut()) {
            boot.seconds = seconds.parse().ok();
        } else if let Some(frames) = text.strip_prefix(BACKTRACE).filter(|_| !previous.starts_with(FAULT)) {
            if let Some(crash) = self.boots.iter_mut().rev().find_map(|boot| boot.crash.as_mut()) {
                crash.push_str(&format!(", in {}", frames.split(CALLED_BY).next().unwrap_or_default()));
            }
        } else if let Some(boot) = self.boots.last_mut().filter(|_| text.starts_with(PAUSES)) {
            boot.pauses = Some((line.at, text.into()));
        } else if let Some(command) = text.strip_prefix(LEFT_RUNNING) {
            self.job = Some(format!("`{command}`, left running at {time}, has not been seen to end"));
        } else if let (Some(ending), Some(job)) = (text.strip_prefix(JOB_ENDED), &mut self.job) {
            *job = job.replace("has not been seen to end", &format!("{ending} at {time}"));
        }
    }
}
