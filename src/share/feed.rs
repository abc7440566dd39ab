//! The device's bytes, as one guest reads them. The port never waits for it.

use std::sync::Arc;

use tokio::sync::watch;

use crate::base::error::{Code, Result};
use crate::port::Port;

const PIECE_BYTES: usize = 16 * 1024;

pub struct Feed {
    port: Arc<Port>,
    changes: watch::Receiver<()>,
    cursor: u64,
}

impl Feed {
    /// From now on.
    pub fn of(port: &Arc<Port>) -> Self {
        Self { port: port.clone(), changes: port.changes(), cursor: port.journal(|journal| journal.received().end()) }
    }

    /// Fails rather than leave a gap, which a guest could not notice.
    pub async fn next(&mut self) -> Result<Vec<u8>> {
        loop {
            let unread = self.port.journal(|journal| {
                let received = journal.received();
                (self.cursor >= received.start()).then(|| received.read(self.cursor, PIECE_BYTES))
            });
            let bytes =
                unread.ok_or_else(|| Code::Incomplete.error("It had stopped reading, and has missed bytes."))?;
            if !bytes.is_empty() {
                self.cursor += bytes.len() as u64;
                return Ok(bytes);
            }
            let _ = self.changes.changed().await;
        }
    }
}
