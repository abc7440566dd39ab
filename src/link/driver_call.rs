//! Driver calls that may block, on a thread of their own and for a bounded time.
//!
//! A change of rate, a BREAK and a close all wait for the output queue, which flow control or a stalled
//! adapter can hold for ever. Left alone, such a call would take effect whenever the queue moves again.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::timeout;

use super::Control;
use crate::base::error::{Code, Error, Result};

/// Twice what Linux gives a USB adapter to answer a request.
const PATIENCE: Duration = Duration::from_secs(10);
/// The port has waited for its own bytes to leave by then.
const CLOSE_PATIENCE: Duration = Duration::from_secs(2);
/// One call may wait several times, and a signal ends only one wait.
const INTERRUPT_EVERY: Duration = Duration::from_millis(10);
const INTERRUPT_FOR: Duration = Duration::from_secs(1);

enum Stage {
    Queued,
    Running(thread::Id),
    Over,
}

pub async fn in_driver<T: Send + 'static>(call: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    within(PATIENCE, call).await
}

/// Drops the last reference to a link, which closes its device.
pub async fn close_device(control: Arc<dyn Control>) {
    let close = move || {
        drop(control);
        Ok(())
    };
    let _ = within(CLOSE_PATIENCE, close).await;
}

async fn within<T: Send + 'static>(patience: Duration, call: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let stage = Arc::new(Mutex::new(Stage::Queued));
    let own_stage = stage.clone();
    let mut task = tokio::task::spawn_blocking(move || {
        let _running = Running::begin(&own_stage).ok_or_else(no_answer)?;
        call()
    });
    if let Ok(ended) = timeout(patience, &mut task).await {
        return ended.map_err(Error::of_panic)?;
    }
    let interrupting = async {
        loop {
            match &mut *stage.lock() {
                Stage::Running(id) => thread::interrupt(*id),
                other => *other = Stage::Over,
            }
            if let Ok(ended) = timeout(INTERRUPT_EVERY, &mut task).await {
                return ended;
            }
        }
    };
    match timeout(INTERRUPT_FOR, interrupting).await {
        // It got through at the last moment.
        Ok(Ok(Ok(done))) => Ok(done),
        Ok(_) => Err(no_answer()),
        Err(_) => Err(Code::Timeout.error("The serial driver hangs, and may still do this later. Replug the adapter.")),
    }
}

fn no_answer() -> Error {
    Code::Timeout.error(
        "The serial driver did not answer within 10 s, so this was called off. Flow control may be holding earlier \
         bytes back; otherwise replug the adapter.",
    )
}

/// While it lives, its thread may be interrupted.
struct Running<'a>(&'a Mutex<Stage>);

impl<'a> Running<'a> {
    /// None if the call was given up before it began.
    fn begin(stage: &'a Mutex<Stage>) -> Option<Self> {
        let mut present = stage.lock();
        if matches!(*present, Stage::Over) {
            return None;
        }
        *present = Stage::Running(thread::current());
        Some(Self(stage))
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        *self.0.lock() = Stage::Over;
    }
}

#[cfg(unix)]
mod thread {
    use nix::sys::pthread::{pthread_kill, pthread_self};
    use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

    /// As a number, since on some systems it is a pointer, which could not cross threads.
    pub type Id = usize;

    pub fn current() -> Id {
        pthread_self() as Id
    }

    /// Makes the system call that the thread waits in fail.
    pub fn interrupt(id: Id) {
        extern "C" fn do_nothing(_: libc::c_int) {}
        // Without `SA_RESTART`, which would begin the wait anew.
        let action = SigAction::new(SigHandler::Handler(do_nothing), SaFlags::empty(), SigSet::empty());
        // SAFETY: the handler does nothing, and nothing else in the hub uses this signal.
        if unsafe { sigaction(Signal::SIGURG, &action) }.is_ok() {
            let _ = pthread_kill(id as libc::pthread_t, Signal::SIGURG);
        }
    }
}

/// On Windows none of these calls waits for the output queue.
#[cfg(windows)]
mod thread {
    #[derive(Clone, Copy)]
    pub struct Id;

    pub fn current() -> Id {
        Id
    }

    pub fn interrupt(_: Id) {}
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::{Read, Write};

    use super::*;

    #[tokio::test]
    async fn a_call_that_waits_is_called_off_and_has_no_effect_later() {
        let (mut reader, mut writer) = std::io::pipe().unwrap();
        let mut later = reader.try_clone().unwrap();
        let call = move || reader.read(&mut [0]).map_err(|cause| Error::io("read", &cause));
        assert!(within(Duration::from_millis(50), call).await.unwrap_err().message.contains("called off"));
        writer.write_all(b"x").unwrap();
        drop(writer);
        assert_eq!(later.read(&mut [0]).unwrap(), 1);
    }
}
