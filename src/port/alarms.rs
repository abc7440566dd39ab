//! What a person must not miss on a port: crashes, boot loops, failed jobs, and requests that were allowed in vain.
//!
//! The observer keeps only its last alerts, which a night of boots pushes out. So they are copied here.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

use super::activity::log_time;
use super::backtraces::Backtraces;
use super::{Port, Shared};
use crate::console::Observer;
use crate::crash::alerts::Alert;
use crate::journal::Journal;
use crate::journal::event::{AlertKind, Event};

const MOST_KEPT: usize = 12;
/// Boots that lie further apart are a person's, at the reset button.
const LONGEST_LOOP: Duration = Duration::from_secs(300);
const BOOT_BUDGET: usize = 4000;
const LOOP_CAUSE: &str = "It keeps restarting, though nobody has asked it to.";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AlarmKind {
    Crash,
    Fault,
    BootLoop,
    JobFailed,
    NotSent,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Alarm {
    /// From 1 in each opening of the port. One that comes again gets a new number.
    number: u64,
    kind: AlarmKind,
    /// When it last came, spelled as in the log.
    time: String,
    /// How often it has come.
    count: usize,
    cause: String,
    /// The other lines of a crash, one boot of a loop, or the last output of a job's command.
    report: String,
    backtrace: Vec<String>,
    /// Why the backtrace is missing or may be wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
    /// The place of the line that was logged next.
    #[serde(skip_serializing_if = "Option::is_none")]
    log_place: Option<String>,
}

struct Kept {
    alarm: Alarm,
    /// Equal for alarms of one kind that are repeats of each other.
    likeness: String,
    /// The numbers of its alerts that the observer still has, and may retract. The last one's report may still grow.
    alerts: Vec<u64>,
    /// The journal's entry under which the log has noted its place.
    entry: u64,
}

#[derive(Default)]
pub(super) struct Alarms {
    kept: VecDeque<Kept>,
    raised: u64,
    /// The observer's counts of raised and of retracted alerts, when it was last looked at.
    followed: (u64, u64),
    /// The number of the last alert that was part of a loop.
    looped: u64,
    /// If three more boots have come since, the time from which they count as a loop.
    loop_due: Option<Instant>,
}

impl Alarm {
    /// A flasher or a power switch may print its credentials, and none of its output is in the log.
    pub fn drop_host_output(&mut self) {
        if self.kind == AlarmKind::JobFailed {
            self.report.clear();
        }
    }
}

impl Kept {
    fn new(kind: AlarmKind, cause: &str, report: String, entry: u64) -> Self {
        let (number, count, time) = (0, 1, log_time(jiff::Timestamp::now()));
        let (backtrace, warning, log_place) = Default::default();
        let alarm = Alarm { number, kind, time, count, cause: cause.into(), report, backtrace, warning, log_place };
        Self { alarm, likeness: cause.into(), alerts: Vec::new(), entry }
    }

    /// The alarm with what has become known of its alert since.
    fn completed(&self, observer: Option<&Observer>, backtraces: &Backtraces) -> Alarm {
        let mut alarm = self.alarm.clone();
        if let Some(alert) = observer.and_then(|observer| alert_numbered(observer, *self.alerts.last()?)) {
            alarm.report.clone_from(&alert.report);
        }
        if let Some(decoded) = self.alerts.last().and_then(|&number| backtraces.decoded(number)) {
            (alarm.backtrace, alarm.warning) = (decoded.backtrace.clone(), decoded.warning.clone());
        }
        alarm
    }
}

fn alert_numbered(observer: &Observer, number: u64) -> Option<&Alert> {
    observer.alerts().find(|alert| alert.number == number)
}

fn entry_of(alert: &Alert, journal: &Journal) -> u64 {
    let is_own = |event: &Event| matches!(event, Event::Alert { line, .. } if *line == alert.line);
    journal.milestones_since(0).rfind(|(_, event)| is_own(event)).map_or(0, |(entry, _)| entry.number)
}

impl Alarms {
    /// For a console that starts anew.
    pub fn rewind(&mut self) {
        self.kept.iter_mut().for_each(|kept| kept.alerts.clear());
        (self.followed, self.looped, self.loop_due) = Default::default();
    }

    fn raise(&mut self, mut new: Kept) {
        let is_same = |kept: &Kept| kept.alarm.kind == new.alarm.kind && kept.likeness == new.likeness;
        if let Some(earlier) = self.kept.iter().position(is_same).and_then(|index| self.kept.remove(index)) {
            new.alarm.count += earlier.alarm.count;
            new.alerts.splice(..0, earlier.alerts);
        } else if self.kept.len() == MOST_KEPT {
            self.kept.pop_front();
        }
        self.raised += 1;
        new.alarm.number = self.raised;
        self.kept.push_back(new);
    }

    fn is_loop_due(&self) -> bool {
        self.loop_due.is_some_and(|due| due <= Instant::now())
    }

    pub fn follow(&mut self, observer: &Observer, journal: &Journal, backtraces: &Backtraces) {
        let counts = (observer.alerts_raised(), observer.boots.alerts.retracted);
        if counts == self.followed && !self.is_loop_due() {
            return;
        }
        let (known, retracted) = std::mem::replace(&mut self.followed, counts);
        for kept in &mut self.kept {
            kept.alarm = kept.completed(Some(observer), backtraces);
            let gone = kept.alerts.extract_if(.., |number| alert_numbered(observer, *number).is_none()).count();
            kept.alarm.count -= if retracted == counts.1 { 0 } else { gone };
        }
        self.kept.retain(|kept| kept.alarm.count > 0);
        for alert in observer.alerts().filter(|alert| alert.number > known) {
            let kind = match alert.kind {
                AlertKind::Crash => AlarmKind::Crash,
                AlertKind::Fault => AlarmKind::Fault,
                AlertKind::Reboot => continue,
            };
            let new = Kept::new(kind, &alert.line, alert.report.clone(), entry_of(alert, journal));
            self.raise(Kept { likeness: alert.likeness().to_string(), alerts: vec![alert.number], ..new });
        }
        self.follow_boots(observer, journal);
    }

    fn follow_boots(&mut self, observer: &Observer, journal: &Journal) {
        let last_old = observer.alerts().rfind(|alert| alert.at.elapsed() > LONGEST_LOOP);
        let since = self.looped.max(last_old.map_or(0, |alert| alert.number));
        self.loop_due = observer.boots.alerts.loop_due(since);
        let Some(last) = observer.alerts().next_back().filter(|_| self.is_loop_due()) else { return };
        (self.looped, self.loop_due) = (last.number, None);
        // A crash that repeats has its own alarm, which says more.
        if observer.alerts().all(|alert| alert.number <= since || alert.kind != AlertKind::Crash) {
            let boot = observer.last_whole_boot(BOOT_BUDGET).unwrap_or_default();
            self.raise(Kept::new(AlarmKind::BootLoop, LOOP_CAUSE, boot, entry_of(last, journal)));
        }
    }
}

impl Shared {
    fn listed_alarms(&self) -> Vec<Alarm> {
        let describe = |kept: &Kept| Alarm {
            log_place: self.log_place_of(kept.entry),
            ..kept.completed(self.observed.observer(), &self.backtraces)
        };
        self.alarms.kept.iter().map(describe).collect()
    }
}

impl Port {
    /// The alarm leads to the next line of the log, so note its cause there afterwards.
    pub fn raise_alarm(&self, kind: AlarmKind, cause: &str, report: &str) {
        self.update(|shared| {
            let entry = shared.observed.journal().cursor();
            if let Some(log) = &mut shared.log {
                log.mark(entry);
            }
            shared.alarms.raise(Kept::new(kind, cause, report.into(), entry));
        });
    }

    /// The oldest first.
    pub fn alarms(&self) -> Vec<Alarm> {
        // Only time has to pass for a third boot to become a loop.
        if self.look(|shared| shared.alarms.is_loop_due()) {
            self.update(|_| ());
        }
        self.look(Shared::listed_alarms)
    }
}
