//! Lines that a board prints again and again, and what that says about it. Pure.

use std::collections::HashMap;
use std::time::Duration;

/// Writing a flash, or draining a board's capacitors, takes about this long. Of several such pauses the last counts.
pub const SURE_PAUSE: Duration = Duration::from_secs(1);
const FEWEST_ROUNDS: usize = 3;

/// What is left of a line without its counters, times and addresses.
pub fn shape_of(line: &str) -> String {
    crate::base::pattern::fixed!(r"0x[0-9a-fA-F]+|[0-9]+|\s+").replace_all(line, "").into_owned()
}

fn counts_in<'a>(lines: impl Iterator<Item = &'a str>) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    for line in lines {
        *counts.entry(shape_of(line)).or_default() += 1;
    }
    counts
}

/// The first line of a text that is little more than the same lines over and over. Readings differ, and so don't count.
pub fn repeated_line(text: &str) -> Option<&str> {
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let is_repeated = |line: &&str| lines.iter().filter(|other| *other == line).nth(FEWEST_ROUNDS - 1).is_some();
    lines.iter().copied().take(FEWEST_ROUNDS).find(is_repeated)
}

/// A line that came while a command was flashing the board or cycling its power.
pub struct TimedLine<'a> {
    pub text: &'a str,
    pub offset: u64,
    /// From the start of the command.
    pub time: Duration,
}

/// Where a board with no known banner began anew.
#[derive(Debug, PartialEq, Eq)]
pub enum NewRun {
    At(u64),
    /// All of it is the old run's.
    NotYet,
    /// There, unless the board is about to begin.
    PerhapsAt(u64),
}

/// The board stood still before it began anew, so that is where the longest pause ends. What it keeps printing anyway, as
/// it did `before` the command, says nothing either way.
pub fn new_run_among(lines: &[TimedLine], before: &str, end: Duration) -> NewRun {
    let (earlier, meanwhile) = (counts_in(before.lines()), counts_in(lines.iter().map(|line| line.text)));
    let is_news = |line: &&TimedLine| {
        let shape = shape_of(line.text);
        !line.text.trim().is_empty() && meanwhile[&shape] == 1 && earlier.get(&shape).is_none_or(|&count| count == 1)
    };
    let (mut last, mut longest) = (Duration::ZERO, None);
    for line in lines.iter().filter(is_news) {
        let pause = line.time.saturating_sub(std::mem::replace(&mut last, line.time)).min(SURE_PAUSE);
        if longest.is_none_or(|(other, _)| pause > other || pause == SURE_PAUSE) {
            longest = Some((pause, line.offset));
        }
    }
    let last_pause = end.saturating_sub(last);
    match longest {
        Some((pause, offset)) if last_pause <= pause && last_pause < SURE_PAUSE => NewRun::At(offset),
        Some((_, offset)) if last_pause < SURE_PAUSE => NewRun::PerhapsAt(offset),
        _ => NewRun::NotYet,
    }
}

#[cfg(test)]
mod tests {
    use super::NewRun::{At, NotYet, PerhapsAt};
    use super::*;

    #[test]
    fn the_new_run_begins_after_the_longest_pause_and_never_at_the_old_ones_chatter() {
        let cases: [(_, &[_], _, _); 7] = [
            ("pump\nREADY\n", &[(300, "pump"), (301, "READY")], 350, At(0)),
            ("", &[(200, "READY 7"), (400, "READY 8"), (430, "pump")], 450, At(2)),
            ("READY 5\nREADY 6\n", &[(4000, "READY 7"), (4300, "pump")], 4400, At(1)),
            ("", &[(4000, "READY"), (5500, "pump"), (5600, "up")], 5700, At(1)),
            ("", &[(200, "READY 7"), (400, "READY 8")], 450, NotYet),
            ("", &[(3000, "READY")], 5000, NotYet),
            ("", &[(100, "pump"), (101, "READY")], 700, PerhapsAt(0)),
        ];
        for (before, printed, end, expected) in cases {
            let timed = |(offset, &(time, text))| TimedLine { text, offset, time: Duration::from_millis(time) };
            let lines: Vec<_> = (0..).zip(printed).map(timed).collect();
            assert_eq!(new_run_among(&lines, before, Duration::from_millis(end)), expected, "{printed:?}");
        }
    }

    #[test]
    fn a_banner_that_keeps_coming_is_found_and_readings_are_not() {
        assert_eq!(repeated_line(&format!("mp\n{}", "pump 1.0\ninit\n".repeat(3))), Some("pump 1.0"));
        assert_eq!(repeated_line("t=1\nt=2\nt=3\nt=4\n"), None);
    }
}
