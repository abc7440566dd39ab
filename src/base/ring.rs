//! The last bytes of an endless stream, addressed by their offset from its start.

use std::borrow::Cow;
use std::collections::VecDeque;

const SMALL: usize = 8 * 1024;
const LARGE: usize = 1 << 20;

pub struct Ring {
    bytes: VecDeque<u8>,
    capacity: usize,
    end: u64,
}

impl Ring {
    pub fn new(capacity: usize) -> Self {
        Self::starting_at(0, capacity)
    }

    /// For a stream whose first `offset` bytes have gone by already.
    pub fn starting_at(offset: u64, capacity: usize) -> Self {
        Self { bytes: VecDeque::new(), capacity, end: offset }
    }

    pub fn start(&self) -> u64 {
        self.end - self.bytes.len() as u64
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn grow_to(&mut self, capacity: usize) {
        self.capacity = self.capacity.max(capacity);
    }

    pub fn push(&mut self, data: &[u8]) {
        self.end += data.len() as u64;
        let data = &data[data.len().saturating_sub(self.capacity)..];
        let excess = (self.bytes.len() + data.len()).saturating_sub(self.capacity);
        self.bytes.drain(..excess);
        let needed = self.bytes.len() + data.len();
        if needed > self.bytes.capacity() {
            // Each step leaves a hole in the heap, and room that is never used costs nothing.
            let room = if needed > SMALL { (needed * 2).max(LARGE) } else { needed * 2 };
            self.bytes.reserve_exact(room.min(self.capacity) - self.bytes.len());
        }
        self.bytes.extend(data);
    }

    /// Replaces the bytes from `offset` on, if they are still held.
    pub fn overwrite(&mut self, offset: u64, data: &[u8]) {
        let Some(first) = offset.checked_sub(self.start()) else { return };
        for (held, byte) in self.bytes.iter_mut().skip(first as usize).zip(data) {
            *held = *byte;
        }
    }

    /// As [`Ring::read`] to the end, but with no copy where the bytes lie together.
    pub fn since(&self, from: u64) -> Cow<'_, [u8]> {
        let count = (self.end - from.clamp(self.start(), self.end)) as usize;
        let (front, back) = self.bytes.as_slices();
        let last = if back.is_empty() { front } else { back };
        match last.len().checked_sub(count) {
            Some(first) => last[first..].into(),
            None => self.read(from, count).into(),
        }
    }

    /// Up to `most` bytes from `from`, or from the oldest byte if that has gone.
    pub fn read(&self, from: u64, most: usize) -> Vec<u8> {
        let first = (from.clamp(self.start(), self.end) - self.start()) as usize;
        let last = first.saturating_add(most).min(self.bytes.len());
        let (front, back) = self.bytes.as_slices();
        let split = front.len();
        [&front[first.min(split)..last.min(split)], &back[first.saturating_sub(split)..last.saturating_sub(split)]]
            .concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn holds_the_tail_of_the_stream(
            chunks in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..40), 0..20),
            capacity in 1..64usize, from in 0..400u64, most in 0..100usize,
        ) {
            let mut ring = Ring::new(capacity);
            chunks.iter().for_each(|chunk| ring.push(chunk));
            let stream = chunks.concat();
            let first = (from as usize).clamp(stream.len().saturating_sub(capacity), stream.len());
            prop_assert_eq!(ring.read(from, most), &stream[first..(first + most).min(stream.len())]);
            prop_assert_eq!(ring.since(from), &stream[first..]);
        }
    }
}
