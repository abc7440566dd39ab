//! The ways in which a call ends early.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub struct Cancel {
    pub token: CancellationToken,
    /// Nobody asked for it to stop: the caller is gone, and its command should run on.
    has_vanished: Arc<AtomicBool>,
    /// When the caller may give the call up, if it hears no more of the hub.
    awaited_until: Arc<Mutex<Option<Instant>>>,
}

impl Cancel {
    pub fn vanish(&self) {
        self.has_vanished.store(true, Ordering::Relaxed);
        self.token.cancel();
    }

    pub(super) fn has_vanished(&self) -> bool {
        self.has_vanished.load(Ordering::Relaxed)
    }

    pub fn await_for(&self, time: Duration) {
        *self.awaited_until.lock() = Some(Instant::now() + time);
    }

    /// Ends the call if the hub has stood still for so long that its caller may have given it up. Word of that
    /// is then on its way, but the call must not act first.
    pub fn end_if_overdue(&self) -> bool {
        let is_overdue = self.awaited_until.lock().is_some_and(|until| until <= Instant::now());
        if is_overdue {
            self.vanish();
        }
        is_overdue
    }
}
