//! The longest pauses of each boot: how they are found, written as an event, and read back.
//!
//! The event counts lines and quotes none, so that a search of the log finds each line once.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

use super::reader::{self, LogLine, Position};
use super::writer::Log;
use crate::base::error::Result;
use crate::base::pattern::fixed;
use crate::console::{Observer, State};
use crate::crash::alerts::LONGEST_BOOT;
use crate::journal::event::AlertKind;
use crate::sift::mask::Mask;

pub const PAUSES: &str = "longest pauses of the boot: ";
const PROMPT: &str = "(the first prompt)";
/// An adapter holds bytes back for 16 ms, so a shorter silence need not be the board's.
const SHORTEST_SILENCE: Duration = Duration::from_millis(20);
const MOST_LISTED: usize = 3;
/// A boot may be believed only when more of it has come, so pauses are noted before that too.
const MOST_BEFORE_BOOT: usize = 64;
const LONGEST_QUOTE: usize = 100;

struct Pause {
    length: Duration,
    ended_at: Instant,
    /// The number in the log of the line that it was ended by, and that line's kind.
    line: u64,
    kind: u64,
}

#[derive(Default)]
pub struct PauseLog {
    /// The start of the boot under way, which bounds their number: each takes the shortest silence.
    boot_began: Option<Instant>,
    pauses: VecDeque<Pause>,
    last_read: Option<Instant>,
    /// The silences since the last line that had text.
    silence: Duration,
    /// The part of that which has come after the text of the cursor's line, and so belongs to a later line.
    past_text: Duration,
    /// The lines of the pauses that the log has been told of.
    written: Vec<u64>,
    raised: u64,
    retracted: u64,
}

impl PauseLog {
    pub fn add_read(&mut self, now: Instant, byte_time: Duration, only_ends_line: bool) {
        let silence = self.last_read.replace(now).map_or(Duration::ZERO, |last| now - last);
        let silence = if silence >= SHORTEST_SILENCE + byte_time * 2 { silence } else { Duration::ZERO };
        self.silence += silence;
        self.past_text = if only_ends_line { self.past_text + silence } else { Duration::ZERO };
    }

    /// Takes a line that has just been logged.
    pub fn add_line(&mut self, line: &str, log: &Log) {
        let length = self.silence.saturating_sub(std::mem::take(&mut self.past_text));
        if length.is_zero() || line.trim().is_empty() {
            return;
        }
        let mut mask = Mask::default();
        mask.read(line);
        self.add_pause(length, log.version, mask.id());
    }

    fn add_pause(&mut self, length: Duration, line: u64, kind: u64) {
        let Some(ended_at) = self.last_read else { return };
        if self.boot_began.is_none() && self.pauses.len() >= MOST_BEFORE_BOOT {
            self.pauses.pop_front();
        }
        self.silence -= length;
        self.pauses.push_back(Pause { length, ended_at, line, kind });
    }

    /// Must come before the events of new alerts are logged, since it tells of the boot that those end.
    pub fn follow(&mut self, observer: &Observer, log: &mut Log) {
        if observer.boots.alerts.retracted > self.retracted {
            (self.retracted, self.boot_began) = (observer.boots.alerts.retracted, None);
        }
        if observer.alerts_raised() > self.raised {
            let told = std::mem::replace(&mut self.raised, observer.alerts_raised());
            for alert in observer.alerts().filter(|alert| alert.number > told && alert.kind != AlertKind::Fault) {
                let later = self.pauses.split_off(self.pauses.partition_point(|pause| pause.ended_at < alert.at));
                self.end_boot(log, false);
                // The wait for the banner is no part of the boot.
                self.pauses = later.into_iter().filter(|pause| pause.ended_at > alert.at).collect();
                self.boot_began = (alert.kind == AlertKind::Reboot).then_some(alert.at);
            }
        }
        let Some(began) = self.boot_began else { return };
        if matches!(observer.state(), State::Prompt | State::Login) && !observer.profile().is_promptless() {
            if !self.silence.is_zero() {
                self.add_pause(self.silence, u64::MAX, 0);
            }
            self.end_boot(log, true);
        } else if observer.now - began > LONGEST_BOOT {
            self.pauses.retain(|pause| pause.ended_at - began <= LONGEST_BOOT);
            self.end_boot(log, false);
        }
    }

    fn end_boot(&mut self, log: &mut Log, has_prompted: bool) {
        self.write(log, has_prompted);
        (self.boot_began, self.pauses, self.written) = (None, VecDeque::new(), Vec::new());
    }

    /// For a boot that has not ended. A later event takes the place of this one.
    pub fn write_so_far(&mut self, log: &mut Log) {
        self.write(log, false);
    }

    fn write(&mut self, log: &mut Log, has_prompted: bool) {
        if self.boot_began.is_none() {
            return;
        }
        let mut counts = HashMap::<u64, usize>::new();
        self.pauses.iter().for_each(|pause| *counts.entry(pause.kind).or_default() += 1);
        // Without a prompt, the boot is over when the firmware's main loop shows: a line that keeps coming.
        let is_of_boot = |pause: &&Pause| has_prompted || counts[&pause.kind] < 3;
        let mut longest: Vec<&Pause> = self.pauses.iter().filter(is_of_boot).collect();
        longest.sort_by_key(|pause| std::cmp::Reverse(pause.length));
        longest.truncate(MOST_LISTED);
        let lines: Vec<u64> = longest.iter().map(|pause| pause.line).collect();
        if lines == self.written {
            return;
        }
        let spell = |pause: &&Pause| match log.version.checked_sub(pause.line) {
            Some(between) => format!("{} ms ({} lines up)", pause.length.as_millis(), between + 1),
            None => format!("{} ms (before the prompt)", pause.length.as_millis()),
        };
        let list: Vec<String> = longest.iter().map(spell).collect();
        log.event(&format!("{PAUSES}{}", if list.is_empty() { "none".into() } else { list.join(", ") }));
        self.written = lines;
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Slow {
    ms: u64,
    /// The lines between which it fell.
    after: String,
    before: String,
}

/// The pauses that the event at this place tells of. Blocks.
pub fn read(folder: &Path, at: Position, event: &str) -> Result<Vec<Slow>> {
    let mut pauses = Vec::new();
    for found in fixed!(r"([0-9]{1,18}) ms \((?:([0-9]{1,18}) lines up)?").captures_iter(event) {
        let number = |group| found.get(group).and_then(|digits| digits.as_str().parse().ok()).unwrap_or(0);
        pauses.push((number(2), Slow { ms: number(1), after: String::new(), before: PROMPT.into() }));
    }
    let mut lines_up = 0;
    reader::walk_back(folder, Some(at), |line: &LogLine<&str>| {
        lines_up += 1;
        let quote = || line.text()[..line.text().floor_char_boundary(LONGEST_QUOTE)].to_owned();
        for (distance, pause) in &mut pauses {
            if lines_up == *distance {
                pause.before = quote();
            } else if lines_up > *distance && pause.after.is_empty() && line.event().is_none() {
                pause.after = quote();
            }
        }
        pauses.iter().any(|(_, pause)| pause.after.is_empty())
    })?;
    Ok(pauses.into_iter().map(|(_, pause)| pause).collect())
}
