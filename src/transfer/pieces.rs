//! Chooses the size of each piece: large ones cost less, small ones get through noise.

use super::failed;
use crate::base::error::Result;

pub const SMALLEST: usize = 256;
const LARGEST: usize = 32 * 1024;
const FAILURES_IN_A_ROW: usize = 12;

pub struct Pieces {
    size: usize,
    /// Successes still needed before the size may double.
    probation: usize,
    failures: usize,
}

impl Pieces {
    pub fn new() -> Self {
        Self { size: 4096, probation: 0, failures: 0 }
    }

    /// A multiple of [`SMALLEST`].
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn arrived(&mut self) {
        self.failures = 0;
        match self.probation.checked_sub(1) {
            Some(left) => self.probation = left,
            None => self.size = (self.size * 2).min(LARGEST),
        }
    }

    pub fn spoiled(&mut self, offset: usize, said: &str) -> Result<()> {
        self.failures += 1;
        self.probation = 4;
        self.size = (self.size / 2).max(SMALLEST);
        if self.failures < FAILURES_IN_A_ROW {
            return Ok(());
        }
        Err(failed(format!(
            "The piece at byte {offset} failed {FAILURES_IN_A_ROW} times. The device last said: {said}"
        )))
    }
}
