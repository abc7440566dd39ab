//! Chooses the size of each piece: large ones cost less, small ones get through noise.

use std::time::Duration;

use super::failed;
use crate::base::error::Result;

pub const SMALLEST: usize = 256;
/// A smaller piece spends much of its time on its command, however slow the line.
const WORTHWHILE: usize = 8 * 1024;
const LARGEST: usize = 256 * 1024;
/// A piece can't be stopped at once, and is lost as a whole.
const LONG_ENOUGH: Duration = Duration::from_millis(2500);
const FAILURES_IN_A_ROW: usize = 12;

pub struct Pieces {
    size: usize,
    /// Successes still needed before the size may grow.
    probation: usize,
    has_failed: bool,
    failures: usize,
}

impl Pieces {
    pub fn from(size: usize) -> Self {
        Self { size: size.clamp(SMALLEST, LARGEST) / SMALLEST * SMALLEST, probation: 0, has_failed: false, failures: 0 }
    }

    /// A multiple of [`SMALLEST`].
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn arrived(&mut self, took: Duration) {
        self.failures = 0;
        let factor = match self.probation.checked_sub(1) {
            Some(left) => return self.probation = left,
            None if took * 3 < LONG_ENOUGH && !self.has_failed => 4,
            None if took < LONG_ENOUGH || self.size < WORTHWHILE => 2,
            None => 1,
        };
        self.size = (self.size * factor).min(LARGEST);
    }

    /// `length` is that of the piece, which may have been the short last one.
    pub fn spoiled(&mut self, offset: usize, length: usize, said: &str) -> Result<()> {
        *self = Self { probation: 4, has_failed: true, failures: self.failures + 1, ..Self::from(length / 2) };
        if self.failures < FAILURES_IN_A_ROW {
            return Ok(());
        }
        Err(failed(format!(
            "The piece at byte {offset} failed {FAILURES_IN_A_ROW} times. The device last said: {said}"
        )))
    }
}
