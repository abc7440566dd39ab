//! When each line of the transcript came: the journal's time of the read that brought its last text.
//!
//! The journal itself forgets sooner than the transcript does, and its offsets count bytes before the terminal.

use std::collections::VecDeque;
use std::time::Instant;

/// A read adds one, or two if it ends a line. Lines of 16 bytes that come one by one fill the transcript with as many.
const MOST_KEPT: usize = 65_536;

/// Each time holds for the lines that begin at its offset or later, up to the next.
#[derive(Default)]
pub struct LineTimes(VecDeque<(u64, Instant)>);

/// Whether a read adds nothing to the cursor's line. Some firmware ends each line only when it prints the next.
pub fn only_ends_line(bytes: &[u8]) -> bool {
    bytes.iter().take_while(|&&byte| byte != b'\n').all(|&byte| byte == b'\r')
}

impl LineTimes {
    /// Takes a read that came while the cursor's line began at `line_offset`. Lines before `kept_from` have gone.
    pub fn add(&mut self, bytes: &[u8], line_offset: u64, kept_from: u64, time: Instant) {
        let from = line_offset + u64::from(only_ends_line(bytes) && !self.0.is_empty());
        while self.0.pop_back_if(|last| last.0 >= from).is_some() {}
        while self.0.len() >= MOST_KEPT || self.0.get(1).is_some_and(|second| second.0 <= kept_from) {
            self.0.pop_front();
        }
        self.0.push_back((from, time));
    }

    /// Of the line that has this offset.
    pub fn at(&self, offset: u64) -> Option<Instant> {
        Some(self.0[self.0.partition_point(|known| known.0 <= offset).checked_sub(1)?].1)
    }

    /// A copy that knows the lines from `offset` on.
    pub fn since(&self, offset: u64) -> Self {
        let first = self.0.partition_point(|known| known.0 <= offset).saturating_sub(1);
        Self(self.0.range(first..).copied().collect())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_line_has_the_time_of_its_last_text_wherever_its_ending_comes() {
        for (reads, expected) in [
            (["one\r\n", "two\r\n", "three\r\n"], [0, 1, 2]),
            (["one", "\r\ntwo", "\r\nthree"], [0, 1, 2]),
            (["on", "e\r\ntwo\r\nthree\r", "\n"], [1, 1, 1]),
            (["one\r\ntw", "o\r", "\nthree\r\n"], [0, 1, 2]),
        ] {
            let (mut times, mut text, start) = (LineTimes::default(), String::new(), Instant::now());
            for (second, read) in (0..).zip(reads) {
                let line_offset = text.rfind('\n').map_or(0, |end| end as u64 + 1);
                times.add(read.as_bytes(), line_offset, 0, start + Duration::from_secs(second));
                text += &read.replace('\r', "");
            }
            let seconds = [0, 4, 8].map(|offset| (times.since(offset).at(offset).unwrap() - start).as_secs());
            assert_eq!(seconds, expected, "{reads:?}");
        }
    }
}
