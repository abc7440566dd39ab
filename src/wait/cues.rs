//! What a wait is for.

use regex::Regex;

use crate::console::Observer;

/// What ends a wait before its time.
#[derive(Clone, Default)]
pub struct Cues {
    pub wanted: Option<Regex>,
    pub failure: Option<Regex>,
    /// A crash or a boot loop does, if its alerts have higher numbers than this.
    pub crash_after: Option<u64>,
    /// What was sent may match too.
    pub takes_echo: bool,
}

impl Cues {
    pub fn is_empty(&self) -> bool {
        self.wanted.is_none() && self.failure.is_none() && self.crash_after.is_none()
    }

    /// The same, for a wait that no crash so far concerns.
    pub fn starting_now(self, observer: &Observer) -> Self {
        Self { crash_after: self.crash_after.and(Some(observer.alerts_raised())), ..self }
    }
}
