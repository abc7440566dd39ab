//! Finds the kernel's and an RTOS's log lines, which land anywhere: in an echo, a prompt, an escape
//! sequence. The hard part is telling one printed now from one that a command is quoting.

use std::ops::Range;
use std::time::Instant;

use crate::console::observer::line::hints::Hints;
use crate::console::observer::ruling::doubt;

/// Printing can trail the stamp by a backlog, and the two clocks drift. In seconds.
const CLOCK_SLACK: f64 = 2.0;

#[derive(Default, Clone, Copy)]
pub struct Setting<'a> {
    /// The command being typed or run.
    pub command: &'a str,
    /// When it began to print; none while no command can be printing.
    pub printing_since: Option<Instant>,
    pub hints: Hints,
}

#[derive(Default)]
pub struct Finding {
    /// Where in the line a message that was printed just now begins.
    pub live_at: Option<usize>,
    pub doubt: Option<&'static str>,
}

#[derive(Default)]
pub struct KernelClock {
    /// The stamp of the last message known to be live, and when it came.
    last: Option<(f64, Instant)>,
    /// No live message has an earlier stamp.
    floor: f64,
}

/// The kernel's time in the start of one of its messages.
fn uptime_in(start: &str) -> Option<f64> {
    start.strip_prefix('[')?.split(']').next()?.trim().parse().ok()
}

impl KernelClock {
    pub fn at(uptime: Option<f64>, now: Instant) -> Self {
        Self { last: uptime.map(|uptime| (uptime, now)), floor: 0.0 }
    }

    /// Looks at one finished line as it was received, escape sequences and all. `starts` are the
    /// places in it that begin as a message does.
    pub fn find(
        &mut self,
        raw: &str,
        starts: &[Range<usize>],
        setting: Setting,
        follows_prompt: impl Fn(&str) -> bool,
        now: Instant,
    ) -> Finding {
        let mut finding = Finding::default();
        for (index, start) in starts.iter().enumerate() {
            if setting.command.contains(raw[start.clone()].trim_end()) {
                continue;
            }
            let printing_since = if follows_prompt(&raw[..start.start]) { None } else { setting.printing_since };
            let (is_live, doubt) = match (uptime_in(&raw[start.clone()]), printing_since) {
                (None, None) => (true, None),
                (None, Some(_)) if setting.hints.reads_a_log => (false, None),
                (None, Some(_)) => (true, Some(doubt::MOVED_MESSAGES).filter(|_| setting.hints.prints_file)),
                (Some(stamp), None) => {
                    (self.last, self.floor) = (Some((stamp, now)), stamp);
                    (true, None)
                }
                (Some(stamp), Some(since)) if setting.hints.reads_a_log => self.judge_in_log(stamp, since, index > 0),
                (Some(stamp), Some(_)) => self.judge(stamp, setting.hints.prints_file, now),
            };
            finding.doubt = finding.doubt.or(doubt);
            if is_live {
                finding.live_at = Some(start.start);
                break;
            }
        }
        finding
    }

    pub fn stamp_at(&self, time: Instant) -> Option<f64> {
        let (stamp, seen) = self.last?;
        Some(
            stamp + time.saturating_duration_since(seen).as_secs_f64()
                - seen.saturating_duration_since(time).as_secs_f64(),
        )
    }

    /// A file's stamps may agree with the clock by chance.
    fn judge(&mut self, stamp: f64, may_be_file: bool, now: Instant) -> (bool, Option<&'static str>) {
        match (self.last, self.stamp_at(now)) {
            _ if stamp < self.floor - 0.01 => (false, Some(doubt::OLD_MESSAGES)),
            (Some((_, seen)), Some(expected))
                if !may_be_file && (stamp - expected).abs() < CLOCK_SLACK + (now - seen).as_secs_f64() / 1000.0 =>
            {
                (self.last, self.floor) = (Some((stamp, now)), stamp);
                (true, None)
            }
            _ => (true, Some(doubt::MOVED_MESSAGES)),
        }
    }

    /// In `dmesg`, a new message at the start of a line may be either kind, and is left there.
    fn judge_in_log(&self, stamp: f64, since: Instant, cuts_a_message: bool) -> (bool, Option<&'static str>) {
        let is_newest = self.last.is_some_and(|(last, _)| stamp > last);
        let is_fresh = is_newest && self.stamp_at(since).is_some_and(|start| stamp >= start);
        (is_fresh && cuts_a_message, if is_fresh || cuts_a_message { Some(doubt::MESSAGE_IN_LOG) } else { None })
    }
}
