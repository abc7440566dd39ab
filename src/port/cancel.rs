//! The ways in which a call ends early.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::base::error::{Code, Error, Result};

pub fn cancelled() -> Error {
    Code::Cancelled.error("The call was cancelled, or a person stopped it in the browser; ask before trying again.")
}

#[derive(Clone, Default)]
pub struct Cancel {
    pub token: CancellationToken,
    /// Nobody asked for it to stop: the caller is gone, and its command should run on.
    has_vanished: Arc<AtomicBool>,
    is_stopped_by_person: Arc<AtomicBool>,
    /// It has started a job, which ends only if someone asks for that.
    outlives_caller: Arc<AtomicBool>,
    /// Its owner has asked a job to end now, which for a capture is no failure.
    is_ended_early: Arc<AtomicBool>,
    pub caller_gone: CancellationToken,
    /// When the caller may give the call up, if it hears no more of the hub.
    awaited_until: Arc<Mutex<Option<Instant>>>,
}

impl Cancel {
    pub fn with_token(token: CancellationToken) -> Self {
        Self { token, ..Self::default() }
    }

    pub fn vanish(&self) {
        self.caller_gone.cancel();
        if !self.outlives_caller.load(Ordering::Relaxed) {
            self.has_vanished.store(true, Ordering::Relaxed);
            self.token.cancel();
        }
    }

    /// An error if it is too late for that.
    pub fn outlive_caller(&self) -> Result<()> {
        self.check().map(|()| self.outlives_caller.store(true, Ordering::Relaxed))
    }

    pub fn end_early(&self) {
        self.is_ended_early.store(true, Ordering::Relaxed);
        self.token.cancel();
    }

    pub fn is_ended_early(&self) -> bool {
        self.is_ended_early.load(Ordering::Relaxed)
    }

    pub(super) fn stop_for_person(&self) {
        self.is_stopped_by_person.store(true, Ordering::Relaxed);
        self.token.cancel();
    }

    pub(super) fn is_stopped_by_person(&self) -> bool {
        self.is_stopped_by_person.load(Ordering::Relaxed)
    }

    pub fn has_vanished(&self) -> bool {
        self.has_vanished.load(Ordering::Relaxed)
    }

    /// For a step that can't be cancelled once it has begun.
    pub fn check(&self) -> Result<()> {
        if self.token.is_cancelled() { Err(cancelled()) } else { Ok(()) }
    }

    /// The caller is sure to wait until then. That comes too late for a call that is overdue already.
    pub fn set_awaited_until(&self, until: Instant) {
        if !self.is_overdue() {
            *self.awaited_until.lock() = Some(until);
        }
    }

    /// Whether the hub has stood still for so long that the caller may have given the call up.
    pub fn is_overdue(&self) -> bool {
        self.awaited_until.lock().is_some_and(|until| until <= Instant::now())
    }

    /// Runs `call`, which finds itself cancelled as soon as it wakes overdue, whatever has woken it.
    pub async fn end_when_overdue<T>(&self, call: impl Future<Output = T>) -> T {
        let mut call = std::pin::pin!(call);
        std::future::poll_fn(|context| {
            if self.is_overdue() {
                self.vanish();
            }
            call.as_mut().poll(context)
        })
        .await
    }
}
