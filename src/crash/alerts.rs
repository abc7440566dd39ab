//! Crashes, faults and reboots: the lines that may be signs of one, and those that were believed. Pure.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

use super::repeats::shape_of;
use super::report;
use crate::base::pattern::fixed;
use crate::journal::event::AlertKind;

/// A dump has several tell-tale lines; those within this time are one crash.
const ONE_CRASH: Duration = Duration::from_secs(3);
/// A fault's report has several tell-tale lines too, and the system is then free to have the next.
const ONE_FAULT: Duration = Duration::from_millis(500);
/// A device that goes on printing after a crash has ended its report by then, even at 9600 baud.
pub const LONGEST_REPORT: Duration = Duration::from_secs(5);
/// A boot has pauses of its own, and a key would stop its countdown.
pub const STILL_BOOTING: Duration = Duration::from_secs(10);
/// A boot that shows no prompt for this long is taken to have ended in firmware that has none.
pub const LONGEST_BOOT: Duration = Duration::from_secs(120);
/// A later banner may yet say that the board has only woken up.
const REASON_FOLLOWS: Duration = Duration::from_millis(300);

const BOOTS_OF_A_LOOP: usize = 3;
const ALERTS_KEPT: usize = 32;
const ALERTS_COUNTED: usize = 4096;
const LONGEST_LINE: usize = 120;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    // A reset, a flash, a power action or a command that restarts the board.
    Asked,
    Sleep,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Alert {
    pub kind: AlertKind,
    pub line: String,
    /// How often it came, if more than once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
    /// Why the board has booted, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The other lines of a crash report. A result has the most telling ones.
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
    /// For a boot, how the run before it ended.
    #[serde(skip)]
    last_words: String,
}

impl Alert {
    /// The same for alerts that differ only in their times.
    pub fn likeness(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        let line = fixed!(r"^(?:\[[0-9:., ]+\]|[EWI] \([0-9:.]+\))").replace(&self.line, "");
        (self.kind as u8, self.cause, line).hash(&mut hasher);
        hasher.finish()
    }
}

/// What a banner says about its boot, by its family's profile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Banner {
    Plain,
    /// The old system says that it is about to restart.
    Farewell,
    /// A bootloader has just handed over, so this is the same boot even if it is the same banner.
    NextStage,
    Waking,
}

/// A line of a crash report, a fault or a boot.
pub struct Sighting<'a> {
    pub kind: AlertKind,
    pub line: &'a str,
    /// The last lines of the same run.
    pub before: &'a str,
    pub banner: Banner,
    pub from: u64,
    /// The kernel or an RTOS said it, in a message that was printed just then.
    pub is_message: bool,
}

/// A sign that a command may merely have printed.
pub struct Suspect<Family> {
    pub family: Family,
    pub alert: Alert,
    banner: Banner,
    is_message: bool,
}

impl<Family> Suspect<Family> {
    fn of(Sighting { kind, line, before, banner, from, is_message }: Sighting, family: Family, at: Instant) -> Self {
        let (whole, line) = (line.trim(), abridged(line));
        let (report, last_words) = match kind {
            AlertKind::Crash => (report::start_of(before, whole, line.len() < whole.len()), String::new()),
            AlertKind::Reboot => (String::new(), shape_of(last_lines(before))),
            AlertKind::Fault => Default::default(),
        };
        let (count, cause, backtrace) = Default::default();
        let alert = Alert { kind, line, count, cause, report, backtrace, from, number: 0, at, last_words };
        Self { family, alert, banner, is_message }
    }
}

struct Boot {
    /// Without the reason for the reset, which changes from boot to boot.
    banners: Vec<String>,
    last_banner_at: Instant,
    /// Of its first banner that was no farewell.
    began_at: Option<Instant>,
}

pub struct Alerts<Family> {
    pub recent: VecDeque<Alert>,
    /// The numbers and likenesses of those that are no longer recent.
    earlier: VecDeque<(u64, u64)>,
    pub raised: u64,
    /// Counts the alerts whose lines turned out to have been quoted by a command.
    pub retracted: u64,
    pub suspects: Vec<Suspect<Family>>,
    /// The numbers of alerts since the last prompt that rest on plain lines alone.
    retractable: Vec<u64>,
    last_crash: Option<Instant>,
    last_fault: Option<Instant>,
    /// Until when lines are added to the report of the last crash.
    pub report_until: Option<Instant>,
    boot: Option<Boot>,
    /// When the last boot that has reached a prompt began.
    last_boot_began_at: Option<Instant>,
    /// Of the boot that comes next.
    next_cause: Option<Cause>,
    /// The number of the last alert before the board was last reset, or showed a prompt.
    settled: u64,
}

impl<Family> Default for Alerts<Family> {
    fn default() -> Self {
        Self {
            recent: VecDeque::new(),
            earlier: VecDeque::new(),
            raised: 0,
            retracted: 0,
            suspects: Vec::new(),
            retractable: Vec::new(),
            last_crash: None,
            last_fault: None,
            report_until: None,
            boot: None,
            last_boot_began_at: None,
            next_cause: None,
            settled: 0,
        }
    }
}

fn abridged(line: &str) -> String {
    let line = line.trim();
    line[..line.floor_char_boundary(LONGEST_LINE)].to_owned()
}

/// The last two that are not blank, since a boot ROM may print one before its banner.
pub fn last_lines(text: &str) -> &str {
    let cut = |text: &str| text.trim_end().rfind('\n').unwrap_or(0);
    text[cut(&text[..cut(text)])..].trim()
}

/// Whether firmware says with these lines that it goes to a sleep from which it boots.
pub fn announces_sleep(lines: &str) -> bool {
    fixed!(
        r"(?i-u)deep[-_ ]?sleep|\bsleeping\b|\b(?:go(?:ing)?|enter(?:ing)?) (?:(?:in)?to )?(?:sleep|standby|hibernat|system ?off)"
    )
    .is_match(lines)
}

impl<Family> Alerts<Family> {
    /// Believes a fault. Returns its alert, unless it belongs to a report that has one already.
    pub fn raise_fault(&mut self, sighting: Sighting, family: Family, now: Instant) -> Option<&Alert> {
        if self.has_just_crashed(now) {
            self.add_to_report(sighting.line, now);
            return None;
        }
        if self.suspects.is_empty() {
            self.report_until = Some(now + ONE_FAULT);
        }
        self.raise(&Suspect::of(Sighting { is_message: true, ..sighting }, family, now))
    }

    pub fn suspect(&mut self, sighting: Sighting, family: Family, now: Instant) {
        if self.suspects.last().is_some_and(|last| now - last.alert.at > STILL_BOOTING) {
            self.suspects.clear();
        }
        let is_crash = sighting.kind == AlertKind::Crash;
        let goes_on = is_crash && self.suspects.last().is_some_and(|last| last.alert.kind == AlertKind::Crash);
        let is_same_crash = goes_on || is_crash && self.has_just_crashed(now);
        if is_same_crash {
            self.add_to_report(sighting.line, now);
        } else {
            self.report_until = if is_crash { Some(now + LONGEST_REPORT) } else { None };
        }
        if !goes_on && self.suspects.len() < ALERTS_KEPT {
            let before = if is_crash { self.after_last_report(sighting.before) } else { sighting.before };
            self.suspects.push(Suspect::of(Sighting { before, ..sighting }, family, now));
        }
    }

    fn after_last_report<'a>(&self, text: &'a str) -> &'a str {
        let last = self.recent.back().filter(|last| last.kind == AlertKind::Crash);
        let end = last.map(|last| last.report.lines().next_back().unwrap_or(&last.line));
        end.and_then(|end| text.split_once(end)).map_or(text, |(_, after)| after)
    }

    /// Takes a line that is no sign itself.
    pub fn add_to_report(&mut self, line: &str, now: Instant) {
        if !self.is_reporting(now) {
            return;
        }
        let suspected = self.suspects.last_mut().map(|suspect| &mut suspect.alert);
        if let Some(alert) = suspected.or(self.recent.back_mut()) {
            report::add_line(&mut alert.report, line);
        }
    }

    pub fn is_reporting(&self, now: Instant) -> bool {
        self.report_until.is_some_and(|until| now <= until)
    }

    /// Until when lines may still be added to this alert's report.
    pub fn report_until(&self, number: u64) -> Option<Instant> {
        if number == self.raised { self.report_until } else { None }
    }

    /// The board was reset or flashed, so its next crash is a new one, however soon it comes, and so is its next boot.
    pub fn saw_restart(&mut self) {
        (self.report_until, self.last_crash, self.last_fault) = (None, None, None);
        self.settled = self.raised;
        self.expect_boot();
        if let Some(boot) = &mut self.boot {
            boot.banners.clear();
        }
    }

    pub fn expect_boot(&mut self) {
        self.next_cause = Some(Cause::Asked);
    }

    /// A restart has turned out to lie at this place, behind alerts that are still the old run's.
    pub fn place_restart(&mut self, offset: u64) {
        self.settled = self.last_before(offset);
        match self.recent.iter_mut().find(|alert| alert.from >= offset && alert.kind == AlertKind::Reboot) {
            Some(boot) => boot.cause = Some(Cause::Asked),
            None => self.expect_boot(),
        }
        if self.settled == self.last_before(u64::MAX) {
            self.saw_restart();
        }
    }

    /// The number of the last alert that began before this place.
    pub fn last_before(&self, offset: u64) -> u64 {
        self.recent.iter().rfind(|alert| alert.from < offset).map_or(0, |alert| alert.number)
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
        self.suspects.iter().rfind(|suspect| suspect.alert.kind == kind).map(|suspect| suspect.alert.at)
    }

    /// Believes the sign. Returns its alert, unless it belongs to a crash or boot that has one already.
    pub fn raise(&mut self, suspect: &Suspect<Family>) -> Option<&Alert> {
        let (mut alert, at) = (suspect.alert.clone(), suspect.alert.at);
        let is_new = match alert.kind {
            AlertKind::Crash => {
                (self.boot, self.next_cause) = (None, None);
                self.last_crash.replace(at).is_none_or(|last| at - last > ONE_CRASH)
            }
            AlertKind::Fault => self.last_fault.replace(at).is_none_or(|last| at - last > ONE_FAULT),
            AlertKind::Reboot => {
                (self.last_crash, alert.cause) = (None, self.next_cause.take());
                self.begins_boot(suspect)
            }
        };
        if is_new {
            if self.recent.len() == ALERTS_KEPT {
                self.earlier.drain(..self.earlier.len().saturating_sub(ALERTS_COUNTED));
                self.earlier.extend(self.recent.pop_front().map(|old| (old.number, old.likeness())));
            }
            self.raised += 1;
            if !suspect.is_message && self.retractable.len() < ALERTS_KEPT {
                self.retractable.push(self.raised);
            }
            self.recent.push_back(Alert { number: self.raised, ..alert });
        }
        if suspect.banner == Banner::Waking
            && let Some(boot) = self.recent.iter_mut().rfind(|alert| alert.kind == AlertKind::Reboot)
        {
            boot.cause.get_or_insert(Cause::Sleep);
            self.settled = self.raised;
        }
        self.recent.back().filter(|_| is_new)
    }

    /// A boot has several stages, so it is a new one only when a banner comes again.
    fn begins_boot(&mut self, Suspect { alert, banner, .. }: &Suspect<Family>) -> bool {
        let name = fixed!(r":[0-9].*").replace(&alert.line, "").into_owned();
        let goes_on = |boot: &Boot| {
            let is_new_stage = *banner == Banner::NextStage || !boot.banners.contains(&name);
            is_new_stage
                && (1..ALERTS_KEPT).contains(&boot.banners.len())
                && alert.at - boot.last_banner_at < LONGEST_BOOT
        };
        let earlier = self.boot.take().filter(goes_on);
        let is_new = earlier.is_none();
        let (mut banners, began_at) = earlier.map(|boot| (boot.banners, boot.began_at)).unwrap_or_default();
        banners.push(name);
        let began_at = began_at.or(Some(alert.at).filter(|_| *banner != Banner::Farewell));
        self.boot = Some(Boot { banners, last_banner_at: alert.at, began_at });
        self.last_boot_began_at = began_at;
        is_new
    }

    /// When the last boot showed its first banner, which a farewell is not: a panic has none.
    pub fn boot_began_at(&self) -> Option<Instant> {
        self.last_boot_began_at
    }

    /// How many alerts like this one came after number `told`, and are no longer recent.
    pub fn count_earlier(&self, alert: &Alert, told: u64) -> usize {
        let likeness = alert.likeness();
        self.earlier.iter().filter(|&&(number, other)| number > told && other == likeness).count()
    }

    /// When the boots after alert number `known` count as a loop. If the first was asked for, the runs must have ended
    /// alike, since an update may well restart twice.
    pub fn loop_due(&self, known: u64) -> Option<Instant> {
        let is_counted = |alert: &&Alert| alert.kind == AlertKind::Reboot && alert.number > known.max(self.settled);
        let boots: Vec<&Alert> = self.recent.iter().filter(is_counted).take(BOOTS_OF_A_LOOP + 2).collect();
        let last = match boots[..] {
            [_, _, _, _, fifth] => return Some(fifth.at),
            [first, second, third, ..] if first.cause.is_none() || second.last_words == third.last_words => third,
            [_, _, _, fourth] => fourth,
            _ => return None,
        };
        Some(last.at + REASON_FOLLOWS)
    }

    pub fn has_just_crashed(&self, now: Instant) -> bool {
        self.last_crash.is_some_and(|last| now - last <= ONE_CRASH)
    }

    pub fn is_booting(&self, now: Instant) -> bool {
        self.boot.as_ref().is_some_and(|boot| now - boot.last_banner_at < LONGEST_BOOT)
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
        (self.next_cause, self.settled) = (None, self.raised);
    }
}
