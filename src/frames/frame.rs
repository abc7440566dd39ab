//! Where a read ends: on any data, a count, a delimiter, a gap of silence or an expected reply.

use std::time::{Duration, Instant};

use super::checksum::Checksum;
use super::stuffing::Stuffing;
use super::{modbus, nmea};
use crate::journal::Journal;

/// A frame's checksum is tried anew as each piece comes, so only up to this length.
const LONGEST_TRIED: usize = 64 * 1024;
/// The rest of a frame comes within this time, even through a USB adapter that holds bytes back.
const REST_OF_FRAME: Duration = Duration::from_millis(50);
/// Frames that came together are told apart by trying every length, so only up to this many bytes.
const LONGEST_SPLIT: usize = 1024;

#[derive(Debug, Clone, Default)]
pub struct Framing {
    /// The most to take.
    pub size: usize,
    pub exact: bool,
    pub until: Option<Vec<u8>>,
    pub gap: Option<Duration>,
    pub expect: Option<Vec<u8>>,
    pub checksum: Option<Checksum>,
    pub stuffing: Option<Stuffing>,
}

/// What earlier looks at the same unread bytes have found.
#[derive(Default)]
pub struct Seen {
    /// So many bytes hold no delimiter.
    searched: usize,
    /// The first length at which the checksum agreed.
    agreed: Option<usize>,
    last_arrival: Option<Instant>,
    longest_pause: Duration,
    /// The frame has this length, unless more has come by this time.
    likely_end: Option<(usize, Instant)>,
}

impl Seen {
    /// What is taken if time runs out with `available` bytes there.
    pub fn best_length(&self, available: usize) -> usize {
        self.agreed.unwrap_or(available)
    }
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
        self.exact || self.until.is_some() || self.gap.is_some() || self.stuffing.is_some()
    }

    pub fn progress(&self, journal: &Journal, from: u64, seen: &mut Seen, now: Instant) -> Progress {
        if let Some(stuffing) = self.stuffing {
            return self.stuffed_progress(stuffing, journal, from, seen);
        }
        let available = ((journal.received().end() - from) as usize).min(self.size);
        let gap_at = self.gap.and_then(|gap| journal.first_gap(from, gap)).map(|offset| (offset - from) as usize);
        let length = gap_at.map_or(available, |at| at.min(available));
        if let Some(delimiter) = &self.until {
            let start = seen.searched.saturating_sub(delimiter.len()).min(length);
            if let Some(at) =
                memchr::memmem::find(&journal.received().read(from + start as u64, length - start), delimiter)
            {
                let length = start + at + delimiter.len();
                if self.checksum == Some(Checksum::Nmea) {
                    return Progress::Whole(nmea::first_sentence_length(&journal.received().read(from, length)));
                }
                return Progress::Whole(length);
            }
            seen.searched = length;
        }
        let silent_at = self.gap.zip(journal.last_arrival()).map(|(gap, last)| last + gap);
        match () {
            _ if available == 0 => Progress::Partial(None),
            _ if length < available => Progress::Whole(length),
            _ if available == self.size && self.until.is_some() && !self.exact => Progress::Overlong(available),
            _ if let Some(checksum) = self.checksum.filter(|_| !self.wants_whole_frame() && self.expect.is_none()) => {
                self.checked_progress(checksum, journal, from, seen, now)
            }
            _ if available == self.size || silent_at.is_some_and(|due| now >= due) => Progress::Whole(available),
            _ if self.wants_whole_frame() => Progress::Partial(silent_at),
            _ if self.expect.as_ref().is_some_and(|reply| {
                available < reply.len() && reply.starts_with(&journal.received().read(from, available))
            }) =>
            {
                Progress::Partial(None)
            }
            _ => Progress::Whole(available),
        }
    }

    /// Delimiters before the frame belong to it. SLIP has one there, and senders pad with them.
    fn stuffed_progress(&self, stuffing: Stuffing, journal: &Journal, from: u64, seen: &mut Seen) -> Progress {
        let start = seen.searched.saturating_sub(1);
        let bytes = journal.received().read(from + start as u64, self.size - start);
        let is_end = |pair: &[u8]| pair[0] != stuffing.delimiter() && pair[1] == stuffing.delimiter();
        seen.searched = start + bytes.len();
        match bytes.windows(2).position(is_end) {
            Some(at) => Progress::Whole(start + at + 2),
            None if seen.searched == self.size => Progress::Overlong(self.size),
            None => Progress::Partial(None),
        }
    }

    /// For a frame that only its checksum ends. The start of a longer frame may agree too.
    fn checked_progress(
        &self,
        checksum: Checksum,
        journal: &Journal,
        from: u64,
        seen: &mut Seen,
        now: Instant,
    ) -> Progress {
        let arrival = journal.last_arrival().unwrap_or(now);
        if let Some((length, due)) = seen.likely_end.take()
            && arrival > due
        {
            return Progress::Whole(length);
        }
        let pause = arrival - seen.last_arrival.replace(arrival).unwrap_or(arrival);
        seen.longest_pause = seen.longest_pause.max(pause);
        let available = ((journal.received().end() - from) as usize).min(self.size);
        let bytes = journal.received().read(from, available.min(LONGEST_TRIED));
        let agrees = available <= LONGEST_TRIED && checksum.fault_in(&bytes).is_none();
        if agrees {
            seen.agreed.get_or_insert(available);
        }
        let Some(agreed) = seen.agreed else {
            return match () {
                _ if let Some(length) = whole_reply_in(checksum, &bytes) => Progress::Whole(length),
                _ if available == self.size => Progress::Whole(available),
                _ if checksum.length() == 1 || available > LONGEST_SPLIT => Progress::Partial(None),
                _ if now < arrival + REST_OF_FRAME => Progress::Partial(Some(arrival + REST_OF_FRAME)),
                _ => first_of_several(checksum, &bytes).map_or(Progress::Partial(None), Progress::Whole),
            };
        };
        // The next frame may follow soon, so the frame's own pace says how long its rest could take.
        let silent_at = arrival + (seen.longest_pause * 3).min(REST_OF_FRAME);
        let is_over = now >= silent_at || available == self.size;
        let length = if checksum == Checksum::Modbus { modbus::reply_length(&bytes) } else { None };
        match (checksum.length(), bytes.get(agreed)) {
            (4, _) => Progress::Whole(agreed),
            _ if length == Some(agreed) => Progress::Whole(agreed),
            // A CRC of 16 bits agrees one byte early if it ends in 00.
            (2, Some(0)) => Progress::Whole(agreed + 1),
            (2, Some(_)) if length.is_none_or(|length| length < agreed) => Progress::Whole(agreed),
            _ if agrees && (length == Some(available) || is_over && length != Some(available + 1)) => {
                Progress::Whole(available)
            }
            _ if available == self.size => Progress::Whole(agreed),
            _ if agrees && length != Some(available + 1) => {
                seen.likely_end = Some((available, silent_at));
                Progress::Partial(Some(silent_at))
            }
            _ => Progress::Partial(None),
        }
    }

    /// Why the frame's checksum is wrong. It may stand before `until`.
    pub fn checksum_fault(&self, frame: &[u8]) -> Option<String> {
        let checksum = self.checksum?;
        let fault = checksum.fault_in(frame)?;
        match self.until.as_ref().and_then(|until| frame.strip_suffix(&until[..])) {
            Some(content) => checksum.fault_in(content),
            None => Some(fault),
        }
    }
}

/// The length of the Modbus reply that `bytes` begin with, whatever follows it.
fn whole_reply_in(checksum: Checksum, bytes: &[u8]) -> Option<usize> {
    let reply = bytes.get(..modbus::reply_length(bytes)?)?;
    if checksum == Checksum::Modbus && checksum.fault_in(reply).is_none() { Some(reply.len()) } else { None }
}

/// The length of the first frame, if `bytes` are whole frames and nothing else.
fn first_of_several(checksum: Checksum, bytes: &[u8]) -> Option<usize> {
    let length_at = |start: usize| {
        let rest = &bytes[start..];
        let agreed = (1..=rest.len()).find(|length| checksum.fault_in(&rest[..*length]).is_none())?;
        // A CRC of 16 bits agrees one byte early if it ends in 00.
        let is_early = checksum.length() == 2 && rest.get(agreed) == Some(&0);
        Some(whole_reply_in(checksum, rest).unwrap_or(agreed + usize::from(is_early)))
    };
    let first = length_at(0)?;
    let mut end = first;
    while end < bytes.len() {
        end += length_at(end)?;
    }
    Some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_that_only_a_checksum_ends_stay_apart() {
        let xor = Framing { size: 64, checksum: Some(Checksum::Xor), ..Framing::default() };
        assert_eq!(progress(xor.clone(), &[(0, "ab\x03")], 0), Progress::Whole(3));
        let (start, mut seen) = (Instant::now(), Seen::default());
        let (mut journal, mut looks) = (Journal::new(start), Vec::new());
        for (ms, data) in [(0, "a"), (1, "a"), (2, "b"), (3, "b"), (20, "c")] {
            let now = start + Duration::from_millis(ms);
            journal.add_received(data.as_bytes(), 0, now);
            looks.push(xor.progress(&journal, 0, &mut seen, now));
        }
        assert_eq!(looks.pop(), Some(Progress::Whole(4)));
        assert!(looks.iter().all(|look| matches!(look, Progress::Partial(_))));

        let [mut first, mut second] = [vec![9, 1, 2], vec![7, 5, 6]];
        Checksum::Modbus.append_to(&mut first);
        Checksum::Modbus.append_to(&mut second);
        let both = [first, second].concat();
        assert_eq!(first_of_several(Checksum::Modbus, &both), Some(5));
        assert_eq!(first_of_several(Checksum::Modbus, &both[..9]), None);
    }

    #[test]
    fn frames_that_came_together_stay_apart_whatever_their_crcs_end_in() {
        for checksum in [Checksum::Modbus, Checksum::Xmodem, Checksum::CcittFalse] {
            for (function, value) in [3, 43].into_iter().flat_map(|code| (0..=255).map(move |value| (code, value))) {
                let [mut varied, mut other] = [vec![1, function, 2, 0, value], vec![2, function, 2, 0, 1]];
                checksum.append_to(&mut varied);
                checksum.append_to(&mut other);
                for both in [[&varied[..], &other].concat(), [&other[..], &varied].concat()] {
                    assert_eq!(first_of_several(checksum, &both), Some(7), "{checksum:?} {both:02X?}");
                }
            }
        }
    }

    #[test]
    fn a_sentence_that_was_cut_off_ends_where_the_next_begins() {
        let nmea =
            Framing { size: 99, until: Some(b"\n".into()), checksum: Some(Checksum::Nmea), ..Framing::default() };
        assert_eq!(progress(nmea.clone(), &[(0, "$GPGLL,$GPGLL,1,N*2F\r\n")], 0), Progress::Whole(7));
        assert_eq!(progress(nmea, &[(0, "gps: $GPGLL,1,N*2F\r\n")], 0), Progress::Whole(20));
    }

    fn progress(framing: Framing, reads: &[(u64, &str)], at_ms: u64) -> Progress {
        let start = Instant::now();
        let (mut journal, mut searched, mut last) = (Journal::new(start), Seen::default(), Progress::Partial(None));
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
        assert!(matches!(progress(summed.clone(), &[(0, "01"), (1, "a")], 1), Progress::Partial(Some(_))));
        assert_eq!(progress(summed, &[(0, "01"), (1, "a")], 51), Progress::Whole(3));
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
