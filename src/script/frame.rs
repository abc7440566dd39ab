//! Where a read ends: on any data, a count, a delimiter, a gap of silence or an expected reply.

use std::time::{Duration, Instant};

use super::checksum::Checksum;
use crate::journal::Journal;

/// A frame's checksum is tried anew as each piece comes, so only up to this length.
const LONGEST_TRIED: usize = 64 * 1024;

#[derive(Debug, Clone, Default)]
pub struct Framing {
    /// The most to take.
    pub size: usize,
    pub exact: bool,
    pub until: Option<Vec<u8>>,
    pub gap: Option<Duration>,
    pub expect: Option<Vec<u8>>,
    pub checksum: Option<Checksum>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Progress {
    /// This many bytes are the frame.
    Whole(usize),
    /// `size` bytes came without the delimiter.
    Overlong(usize),
    /// Look again when more comes, or at this time.
    Partial(Option<Instant>),
}

impl Framing {
    /// Whether a timeout leaves the caller with less than was asked for.
    pub fn wants_whole_frame(&self) -> bool {
        self.exact || self.until.is_some() || self.gap.is_some()
    }

    /// `searched` bytes from `from` are known to hold no delimiter.
    pub fn progress(&self, journal: &Journal, from: u64, searched: &mut usize, now: Instant) -> Progress {
        let available = ((journal.received().end() - from) as usize).min(self.size);
        let gap_at = self.gap.and_then(|gap| journal.first_gap(from, gap)).map(|offset| (offset - from) as usize);
        let length = gap_at.map_or(available, |at| at.min(available));
        if let Some(delimiter) = &self.until {
            let start = searched.saturating_sub(delimiter.len()).min(length);
            if let Some(at) =
                memchr::memmem::find(&journal.received().read(from + start as u64, length - start), delimiter)
            {
                return Progress::Whole(start + at + delimiter.len());
            }
            *searched = length;
        }
        let silent_at = self.gap.zip(journal.last_arrival()).map(|(gap, last)| last + gap);
        match () {
            _ if available == 0 => Progress::Partial(None),
            _ if length < available => Progress::Whole(length),
            _ if available == self.size && self.until.is_some() && !self.exact => Progress::Overlong(available),
            _ if available == self.size || silent_at.is_some_and(|due| now >= due) => Progress::Whole(available),
            _ if self.wants_whole_frame() => Progress::Partial(silent_at),
            _ if self.is_fragment(available, || journal.received().read(from, available)) => Progress::Partial(None),
            _ => Progress::Whole(available),
        }
    }

    fn is_fragment(&self, length: usize, bytes: impl Fn() -> Vec<u8>) -> bool {
        match (&self.expect, self.checksum) {
            (Some(reply), _) => length < reply.len() && reply.starts_with(&bytes()),
            (None, Some(checksum)) => length > LONGEST_TRIED || checksum.fault_in(&bytes()).is_some(),
            (None, None) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn progress(framing: Framing, reads: &[(u64, &str)], at_ms: u64) -> Progress {
        let start = Instant::now();
        let (mut journal, mut searched, mut last) = (Journal::new(start), 0, Progress::Partial(None));
        for (ms, data) in reads {
            journal.add_received(data.as_bytes(), 0, start + Duration::from_millis(*ms));
            last = framing.progress(&journal, 0, &mut searched, start + Duration::from_millis(at_ms));
        }
        last
    }

    #[test]
    fn each_kind_of_end() {
        let any = Framing { size: 8, ..Framing::default() };
        let until = Framing { until: Some(b"\r\n".into()), ..any.clone() };
        let gap = Framing { gap: Some(Duration::from_millis(10)), ..any.clone() };
        let expect = Framing { expect: Some(b"OK!".into()), ..any.clone() };
        let summed = Framing { checksum: Some(Checksum::Sum), ..any.clone() };
        assert_eq!(progress(summed.clone(), &[(0, "01")], 0), Progress::Partial(None));
        assert_eq!(progress(summed, &[(0, "01"), (1, "a")], 1), Progress::Whole(3));
        assert_eq!(progress(any.clone(), &[(0, "ab")], 0), Progress::Whole(2));
        assert_eq!(progress(Framing { exact: true, ..any }, &[(0, "ab")], 0), Progress::Partial(None));
        assert_eq!(progress(until.clone(), &[(0, "ab\r"), (1, "\ncd")], 1), Progress::Whole(4));
        assert_eq!(progress(until, &[(0, "0123456789")], 0), Progress::Overlong(8));
        assert_eq!(progress(gap.clone(), &[(0, "ab"), (5, "c"), (30, "next")], 30), Progress::Whole(3));
        assert!(matches!(progress(gap.clone(), &[(0, "ab")], 9), Progress::Partial(Some(_))));
        assert_eq!(progress(gap, &[(0, "ab")], 10), Progress::Whole(2));
        assert_eq!(progress(expect.clone(), &[(0, "O"), (1, "K")], 1), Progress::Partial(None));
        assert_eq!(progress(expect, &[(0, "O"), (1, "X")], 1), Progress::Whole(2));
    }
}
