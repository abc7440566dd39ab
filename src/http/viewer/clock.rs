//! The socket's clock, by which the hub knows what a stall has held up. A late key is a wrong key.

use std::time::{Duration, Instant};

/// No working connection takes this long, and the page notices a stall soon after.
const STALE_AFTER_MS: u64 = 3000;
const PONG_DELAY: Duration = Duration::from_secs(1);

pub struct Clock {
    began: Instant,
    /// When something stale last came. What had been typed by then belongs to the same line.
    dropped_at: Option<u64>,
    /// When the page's ping is to be answered.
    pub pong_due: Option<Instant>,
}

impl Clock {
    pub fn start() -> Self {
        Self { began: Instant::now(), dropped_at: None, pong_due: None }
    }

    pub fn now(&self) -> u64 {
        self.began.elapsed().as_millis() as u64
    }

    pub fn take_ping(&mut self) {
        self.pong_due.get_or_insert(Instant::now() + PONG_DELAY);
    }

    /// Whether what the person did `at` that time must be dropped.
    pub fn is_stale(&mut self, at: Option<u64>) -> bool {
        let (Some(at), now) = (at, self.now()) else { return false };
        if now.saturating_sub(at) > STALE_AFTER_MS {
            self.dropped_at = Some(now);
        }
        self.dropped_at.is_some_and(|dropped_at| at < dropped_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_typed_behind_a_stale_key_goes_with_it() {
        let mut clock = Clock { began: Instant::now() - Duration::from_secs(20), ..Clock::start() };
        assert!(!clock.is_stale(Some(clock.now())));
        assert!(clock.is_stale(Some(10_000)));
        assert!(clock.is_stale(Some(19_900)));
        assert!(!clock.is_stale(Some(clock.now())));
    }
}
