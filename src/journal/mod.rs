//! All that happens on a port, as one ordered, bounded, timestamped stream. Pure.
//!
//! Entries are numbered, and a reader's cursor is the number of the next one that it wants. Nothing
//! waits for a reader: the oldest entries go, and [`Journal::lost_before`] says how many it missed.

pub mod event;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::base::ring::Ring;
use event::{Event, Sender};

/// Byte readers raise this to their `buffer_size`.
const RECEIVED_BYTES: usize = 256 * 1024;
const SENT_BYTES: usize = 128 * 1024;
const EVENT_BYTES: usize = 256 * 1024;
/// Enough arrival times to split a full default buffer of small frames.
const ENTRIES_KEPT: usize = 65_536;
/// A call has two.
const MILESTONES_KEPT: usize = 600;

/// Where bytes stand in the stream of their direction.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub offset: u64,
    pub length: u32,
    /// How many were then unread, or for a write unsent.
    pub pending: u32,
}

impl Span {
    fn new(offset: u64, length: usize, pending: u64) -> Self {
        Self { offset, length: length as u32, pending: pending.min(u32::MAX.into()) as u32 }
    }

    fn end(self) -> u64 {
        self.offset + u64::from(self.length)
    }
}

#[derive(Debug, Clone)]
pub enum Body {
    /// One read from the link.
    Received(Span),
    /// Bytes that are about to be written. `continues` is for the later pieces of a long write.
    Sent {
        span: Span,
        sender: Sender,
        continues: bool,
    },
    /// Sent bytes that the driver has taken.
    Drained(Span),
    /// Received bytes that a byte reader has taken.
    Taken(Span),
    Event(Arc<Event>),
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub number: u64,
    /// Since the journal began.
    micros: u64,
    pub body: Body,
}

impl Entry {
    /// Since the journal began.
    pub fn time(&self) -> Duration {
        Duration::from_micros(self.micros)
    }
}

pub struct Journal {
    began: Instant,
    entries: VecDeque<Entry>,
    /// Copies of the entries that a flood must not push out.
    milestones: VecDeque<Entry>,
    next_number: u64,
    received: Ring,
    sent: Ring,
    event_bytes: usize,
    last_arrival: Option<Instant>,
    /// The offset of the first byte whose read still has its entry.
    first_listed: u64,
}

impl Journal {
    pub fn new(now: Instant) -> Self {
        Self {
            began: now,
            entries: VecDeque::new(),
            milestones: VecDeque::new(),
            next_number: 0,
            received: Ring::new(RECEIVED_BYTES),
            sent: Ring::new(SENT_BYTES),
            event_bytes: 0,
            last_arrival: None,
            first_listed: 0,
        }
    }

    pub fn add_received(&mut self, bytes: &[u8], unread: u64, now: Instant) {
        let span = Span::new(self.received.end(), bytes.len(), unread);
        self.received.push(bytes);
        self.last_arrival = Some(now);
        self.add(Body::Received(span), now);
    }

    /// Returns the offset of the first byte, for [`Journal::add_drained`].
    pub fn add_sent(&mut self, bytes: &[u8], sender: Sender, unsent: u64, continues: bool, now: Instant) -> u64 {
        let span = Span::new(self.sent.end(), bytes.len(), unsent);
        self.sent.push(bytes);
        self.add(Body::Sent { span, sender, continues }, now);
        span.offset
    }

    /// Puts keys that have turned out to be no secret in the place of their stars.
    pub fn disclose_sent(&mut self, offset: u64, keys: &[u8]) {
        self.sent.overwrite(offset, keys);
    }

    pub fn add_drained(&mut self, offset: u64, length: usize, unsent: u64, now: Instant) {
        self.add(Body::Drained(Span::new(offset, length, unsent)), now);
    }

    pub fn add_taken(&mut self, offset: u64, length: usize, now: Instant) {
        let unread = self.received.end() - offset - length as u64;
        self.add(Body::Taken(Span::new(offset, length, unread)), now);
    }

    /// Returns the entry's number.
    pub fn add_event(&mut self, event: Event, now: Instant) -> u64 {
        self.event_bytes += event.size();
        self.add(Body::Event(Arc::new(event)), now)
    }

    fn add(&mut self, body: Body, now: Instant) -> u64 {
        let micros = now.saturating_duration_since(self.began).as_micros() as u64;
        let entry = Entry { number: self.next_number, micros, body };
        self.next_number += 1;
        if matches!(&entry.body, Body::Event(event) if event.is_milestone()) {
            if self.milestones.len() == MILESTONES_KEPT {
                self.drop_oldest_milestone();
            }
            self.milestones.push_back(entry.clone());
        }
        // Before the push, which would otherwise double the queue's memory for one entry.
        self.drop_oldest();
        self.entries.push_back(entry);
        self.next_number - 1
    }

    /// A call's start goes only with its end, since a long wait may outlast all the other milestones.
    fn drop_oldest_milestone(&mut self) {
        let is_start =
            |entry: &Entry| matches!(&entry.body, Body::Event(event) if matches!(**event, Event::CallBegan { .. }));
        let oldest = self.milestones.iter().position(|entry| !is_start(entry)).unwrap_or(0);
        if let Some(Entry { body: Body::Event(event), .. }) = self.milestones.remove(oldest)
            && let Event::CallEnded { began, .. } = *event
            && let Ok(start) = self.milestones.binary_search_by_key(&began, |entry| entry.number)
        {
            self.milestones.remove(start);
        }
    }

    /// Entries go when there are too many, and with the received bytes that they stand among.
    fn drop_oldest(&mut self) {
        while self.entries.len() == ENTRIES_KEPT
            || self.event_bytes > EVENT_BYTES
            || self.first_listed < self.received.start()
        {
            match self.entries.pop_front().map(|oldest| oldest.body) {
                Some(Body::Received(span)) => self.first_listed = span.end(),
                Some(Body::Event(event)) => self.event_bytes -= event.size(),
                Some(_) => {}
                None => return,
            }
        }
    }

    /// The cursor of a reader that has seen everything.
    pub fn cursor(&self) -> u64 {
        self.next_number
    }

    /// The entries from `cursor` on, as far as they are still held.
    pub fn since(&self, cursor: u64) -> impl DoubleEndedIterator<Item = &Entry> {
        let first = self.next_number - self.entries.len() as u64;
        self.entries.range((cursor.clamp(first, self.next_number) - first) as usize..)
    }

    /// How many entries from `cursor` on have gone.
    pub fn lost_before(&self, cursor: u64) -> u64 {
        (self.next_number - self.entries.len() as u64).saturating_sub(cursor)
    }

    /// Calls, alerts and changes of the link, which reach further back than [`Journal::since`].
    pub fn milestones_since(&self, cursor: u64) -> impl DoubleEndedIterator<Item = (&Entry, &Event)> {
        let first = self.milestones.partition_point(|entry| entry.number < cursor);
        self.milestones.range(first..).filter_map(|entry| match &entry.body {
            Body::Event(event) => Some((entry, &**event)),
            _ => None,
        })
    }

    /// Up to `most` of an entry's bytes; none for an event, or if their start has gone.
    pub fn bytes_of(&self, entry: &Entry, most: usize) -> Option<Vec<u8>> {
        let (ring, span) = match entry.body {
            Body::Received(span) | Body::Taken(span) => (&self.received, span),
            Body::Sent { span, .. } | Body::Drained(span) => (&self.sent, span),
            Body::Event(_) => return None,
        };
        if span.offset < ring.start() {
            return None;
        }
        Some(ring.read(span.offset, most.min(span.length as usize)))
    }

    /// The received bytes, by their offset.
    pub fn received(&self) -> &Ring {
        &self.received
    }

    pub fn keep_received(&mut self, bytes: usize) {
        self.received.grow_to(bytes);
    }

    pub fn last_arrival(&self) -> Option<Instant> {
        self.last_arrival
    }

    /// The first offset past `from` whose byte came at least `gap` after the one before it.
    pub fn first_gap(&self, from: u64, gap: Duration) -> Option<u64> {
        let mut reads = self.entries.range(self.index_of_read(from)..).filter_map(|entry| match entry.body {
            Body::Received(span) => Some((span.offset, entry.time())),
            _ => None,
        });
        let (_, mut before) = reads.next()?;
        for (offset, time) in reads {
            if offset > from && time - before >= gap {
                return Some(offset);
            }
            before = time;
        }
        None
    }

    /// An index no later than that of the read which brought the byte at `offset`, and close to it.
    fn index_of_read(&self, offset: u64) -> usize {
        let (mut low, mut high) = (0, self.entries.len());
        while high - low > 1 {
            let middle = (low + high) / 2;
            let next_read = self.entries.range(middle..high).find_map(|entry| match entry.body {
                Body::Received(span) => Some(span.offset),
                _ => None,
            });
            if next_read.is_some_and(|start| start <= offset) { low = middle } else { high = middle }
        }
        low
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_flood_pushes_out_traffic_and_says_so_but_spares_milestones() {
        let now = Instant::now();
        let mut journal = Journal::new(now);
        journal.add_event(Event::Unplugged, now);
        for _ in 0..100 {
            journal.add_received(&[b'x'; 4096], 0, now);
        }
        assert_eq!(journal.lost_before(0) + journal.since(0).count() as u64, 101);
        assert_eq!(journal.since(0).count(), RECEIVED_BYTES / 4096);
        assert!(journal.since(0).all(|entry| journal.bytes_of(entry, usize::MAX).unwrap().len() == 4096));
        assert_eq!(journal.milestones_since(0).map(|milestone| milestone.1).collect::<Vec<_>>(), [&Event::Unplugged]);
    }

    proptest! {
        #[test]
        fn a_gap_is_found_whatever_stands_between_the_reads(
            reads in prop::collection::vec((0..20u64, 1..4usize, 0..3usize), 1..40),
            from in 0..100u64,
        ) {
            let mut now = Instant::now();
            let (mut journal, mut expected) = (Journal::new(now), None);
            for (pause, length, events) in reads {
                now += Duration::from_millis(pause);
                if pause >= 10 && journal.received().end() > from {
                    expected.get_or_insert(journal.received().end());
                }
                journal.add_received(&vec![0; length], 0, now);
                for _ in 0..events {
                    journal.add_event(Event::Cleared, now);
                }
            }
            prop_assert_eq!(journal.first_gap(from, Duration::from_millis(10)), expected);
        }
    }
}
