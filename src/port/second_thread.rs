//! Takes in reads on a second thread, while the hub's own has more ports to serve than it can keep up with.
//!
//! Calls count on a port's not changing between two of their awaits. That still holds: the pump leaves the read in the
//! port, and whoever locks the port next takes it in first, be it this thread or a call.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::Port;

/// Enough that the thread seldom sleeps. With it full, the hub's thread does its own share.
const MOST_QUEUED: usize = 48;

struct Job {
    port: Arc<Port>,
    runtime: Handle,
    done: oneshot::Sender<Duration>,
}

static QUEUE: LazyLock<Option<SyncSender<Job>>> = LazyLock::new(|| {
    if std::thread::available_parallelism().ok()?.get() == 1 {
        return None;
    }
    let (queue, jobs) = sync_channel::<Job>(MOST_QUEUED);
    let work = move || {
        for Job { port, runtime, done } in jobs {
            let _runtime = runtime.enter();
            let _ = done.send(port.time_to_take_in());
        }
    };
    std::thread::Builder::new().spawn(work).ok().map(|_| queue)
});

/// Returns how long that took, or none if the thread has no room and the caller must do it.
pub async fn take_in(port: &Arc<Port>) -> Option<Duration> {
    let (done, taken) = oneshot::channel();
    QUEUE.as_ref()?.try_send(Job { port: port.clone(), runtime: Handle::current(), done }).ok()?;
    taken.await.ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::link::Address;

    #[tokio::test]
    async fn a_read_is_taken_in_once_and_before_any_look_whichever_thread_is_first() {
        let port = Port::open("port".into(), Address::Loop, Default::default(), Default::default()).await.unwrap();
        for count in 1..=200 {
            port.shared.lock().last_read.push(b'x');
            let received = async { port.journal(|journal| journal.received().end()) };
            assert_eq!(tokio::join!(take_in(&port), received).1, count);
        }
    }
}
