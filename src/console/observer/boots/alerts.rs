//! Crashes, faults and reboots: the lines that may be signs of one, and those that were believed.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

use crate::console::families::Sign;
use crate::console::timing::{LONGEST_BOOT, LONGEST_REPORT, ONE_CRASH, ONE_FAULT, STILL_BOOTING};
use crate::crash::report::tells_place;
use crate::journal::event::AlertKind;

const ALERTS_KEPT: usize = 32;
const LONGEST_LINE: usize = 120;
/// Past this, only the lines that tell where it happened are kept, up to twice as much.
const REPORT_BYTES: usize = 6 * 1024;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Alert {
    pub kind: AlertKind,
    pub line: String,
    /// The lines of a crash report that follow the first. A result has the most telling ones.
    #[serde(skip_serializing_if = "String::is_empty", default)]
    pub report: String,
    /// With `elf`: functions, files and lines, the innermost first.
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    pub backtrace: Vec<String>,
    /// Where `serial_read` finds the rest.
    pub from: u64,
    /// From 1. An alert may be believed only after later lines, so its place doesn't tell who has seen it.
    #[serde(skip)]
    pub number: u64,
    #[serde(skip)]
    pub at: Instant,
}

impl Alert {
    fn new(kind: AlertKind, line: &str, from: u64, at: Instant) -> Self {
        Self { kind, line: abridged(line), report: String::new(), backtrace: Vec::new(), from, number: 0, at }
    }
}

/// A sign that a command may merely have printed.
pub struct Suspect {
    pub sign: Sign,
    /// The kernel or an RTOS said it, in a message that was printed just then.
    pub is_message: bool,
    alert: Alert,
}

#[derive(Default)]
pub struct Alerts {
    pub recent: VecDeque<Alert>,
    pub raised: u64,
    /// Counts the alerts whose lines turned out to have been quoted by a command.
    pub retracted: u64,
    pub suspects: Vec<Suspect>,
    /// The numbers of alerts since the last prompt that rest on plain lines alone.
    retractable: Vec<u64>,
    last_crash: Option<Instant>,
    last_fault: Option<Instant>,
    /// Until when lines are added to the report of the last crash.
    pub report_until: Option<Instant>,
    /// The banners of the boot under way, and when the last one came.
    boot: Option<(Vec<String>, Instant)>,
}

fn abridged(line: &str) -> String {
    let line = line.trim();
    line[..line.floor_char_boundary(LONGEST_LINE)].to_owned()
}

impl Alerts {
    /// Believes a fault. Returns its alert, unless it belongs to a report that has one already.
    pub fn raise_fault(&mut self, sign: Sign, line: &str, from: u64, now: Instant) -> Option<&Alert> {
        if self.has_just_crashed(now) {
            self.add_to_report(line, now);
            return None;
        }
        let alert = Alert::new(sign.kind, line, from, now);
        if self.suspects.is_empty() {
            self.report_until = Some(now + ONE_FAULT);
        }
        self.raise(&Suspect { sign, is_message: true, alert })
    }

    pub fn suspect(&mut self, sign: Sign, line: &str, is_message: bool, from: u64, now: Instant) {
        if self.suspects.last().is_some_and(|last| now - last.alert.at > STILL_BOOTING) {
            self.suspects.clear();
        }
        let is_crash = sign.kind == AlertKind::Crash;
        let goes_on = is_crash && self.suspects.last().is_some_and(|last| last.sign.kind == AlertKind::Crash);
        let is_same_crash = goes_on || is_crash && self.has_just_crashed(now);
        if is_same_crash {
            self.add_to_report(line, now);
        } else {
            self.report_until = if is_crash { Some(now + LONGEST_REPORT) } else { None };
        }
        if !goes_on && self.suspects.len() < ALERTS_KEPT {
            let alert = Alert::new(sign.kind, line, from, now);
            self.suspects.push(Suspect { sign, is_message, alert });
        }
    }

    /// Takes a line that is no sign itself.
    pub fn add_to_report(&mut self, line: &str, now: Instant) {
        if !self.is_reporting(now) || line.trim().is_empty() {
            return;
        }
        let suspected = self.suspects.last_mut().map(|suspect| &mut suspect.alert);
        let Some(Alert { report, .. }) = suspected.or(self.recent.back_mut()) else { return };
        let length = report.len() + line.len();
        if length < REPORT_BYTES || length < 2 * REPORT_BYTES && tells_place(line) {
            report.extend([if report.is_empty() { "" } else { "\n" }, line.trim_end()]);
        }
    }

    pub fn is_reporting(&self, now: Instant) -> bool {
        self.report_until.is_some_and(|until| now <= until)
    }

    /// Until when lines may still be added to this alert's report.
    pub fn report_until(&self, number: u64) -> Option<Instant> {
        if number == self.raised { self.report_until } else { None }
    }

    /// The board was reset or flashed, so its next crash is a new one, however soon it comes.
    pub fn saw_restart(&mut self) {
        (self.report_until, self.last_crash, self.last_fault) = (None, None, None);
    }

    /// How many different lines are suspected, and the time from the first to the last.
    pub fn suspicion(&self) -> (usize, Duration) {
        let (Some(first), Some(last)) = (self.suspects.first(), self.suspects.last()) else {
            return (0, Duration::ZERO);
        };
        let differ = self.suspects.iter().any(|suspect| suspect.alert.line != first.alert.line);
        (1 + usize::from(differ), last.alert.at - first.alert.at)
    }

    /// When the last sign of this kind came that is neither believed nor dismissed.
    pub fn suspected_at(&self, kind: AlertKind) -> Option<Instant> {
        self.suspects.iter().rfind(|suspect| suspect.sign.kind == kind).map(|suspect| suspect.alert.at)
    }

    /// Believes the sign. Returns its alert, unless it belongs to a crash or boot that has one already.
    pub fn raise(&mut self, suspect: &Suspect) -> Option<&Alert> {
        let (alert, at) = (&suspect.alert, &suspect.alert.at);
        let is_new = match alert.kind {
            AlertKind::Crash => {
                self.boot = None;
                self.last_crash.replace(*at).is_none_or(|last| *at - last > ONE_CRASH)
            }
            AlertKind::Fault => self.last_fault.replace(*at).is_none_or(|last| *at - last > ONE_FAULT),
            AlertKind::Reboot => {
                self.last_crash = None;
                let mut banners = match self.boot.take() {
                    Some((banners, last)) if *at - last < LONGEST_BOOT => banners,
                    _ => Vec::new(),
                };
                if banners.contains(&alert.line) || banners.len() >= ALERTS_KEPT {
                    banners.clear();
                }
                banners.push(alert.line.clone());
                self.boot.insert((banners, *at)).0.len() == 1
            }
        };
        if !is_new {
            return None;
        }
        if self.recent.len() == ALERTS_KEPT {
            self.recent.pop_front();
        }
        self.raised += 1;
        if !suspect.is_message && self.retractable.len() < ALERTS_KEPT {
            self.retractable.push(self.raised);
        }
        self.recent.push_back(Alert { number: self.raised, ..alert.clone() });
        self.recent.back()
    }

    pub fn has_just_crashed(&self, now: Instant) -> bool {
        self.last_crash.is_some_and(|last| now - last <= ONE_CRASH)
    }

    pub fn is_booting(&self, now: Instant) -> bool {
        self.boot.as_ref().is_some_and(|(_, last)| now - *last < LONGEST_BOOT)
    }

    /// The device waits for a line again. If the same shell is proven to, plain lines were only quoting.
    pub fn saw_prompt(&mut self, is_same_shell: bool) {
        if is_same_shell {
            let is_quoted = |alert: &Alert| self.retractable.contains(&alert.number);
            self.retracted += self.recent.iter().filter(|alert| is_quoted(alert)).count() as u64;
            self.recent.retain(|alert| !is_quoted(alert));
        }
        self.retractable.clear();
        self.suspects.clear();
        (self.boot, self.report_until, self.last_crash, self.last_fault) = (None, None, None, None);
    }
}
