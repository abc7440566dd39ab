//! Everything that goes to the device goes through here, so the count of what was sent is exact.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

use super::{Port, Shared};
use crate::base::error::{Code, Result};
use crate::journal::event::{Author, Event, Purpose, Sender};
use crate::link::Writer;

/// What a driver holds back; no more than this can still be on its way.
const DRIVER_BYTES: u32 = 4096;
/// A long write goes into the journal piece by piece, so that readers can keep up with it.
const PIECE_BYTES: usize = 16 * 1024;
/// As long as Linux itself waits in `close`.
const LONGEST_DRAIN: Duration = Duration::from_secs(30);

impl Port {
    /// Names in the log whoever writes next, if the last was someone else. The answers to frames are no text.
    pub(super) fn note_writer(&self, name: &str, sends_frames: bool) {
        let is_news = |shared: &Shared| shared.last_writer != name || shared.text_from.is_none() != sends_frames;
        if !self.look(is_news) || self.control().is_err() {
            return;
        }
        self.update(|shared| {
            shared.text_from = if sends_frames { None } else { shared.text_from.or(Some(shared.received_end())) };
            if shared.last_writer != name {
                shared.last_writer = name.to_owned();
                shared.record(Event::Note(format!("input from {name}")));
            }
        });
    }

    /// Fails when the device has taken nothing for `stall`. The rest is then never sent.
    pub(super) async fn write(
        &self,
        bytes: &[u8],
        sender: Sender,
        stall: Duration,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let mut written = 0;
        let mut changes = self.changes();
        let link_goes = async {
            loop {
                if let Err(error) = self.control() {
                    return error;
                }
                let _ = changes.changed().await;
            }
        };
        let result = tokio::select! {
            biased;
            () = cancel.cancelled() => Err(super::cancelled()),
            error = link_goes => Err(error),
            result = self.write_counting(bytes, sender, stall, &mut written) => result,
        };
        if result.is_err() {
            self.record(Event::SendFailed);
        }
        result.map_err(|error| error.with(json!({ "bytes_written": written })))
    }

    async fn write_counting(&self, bytes: &[u8], sender: Sender, stall: Duration, written: &mut usize) -> Result<()> {
        let stalled = |written: usize| {
            let (total, seconds) = (bytes.len(), stall.as_secs_f64());
            Code::Timeout.error(format!(
                "The port took {written} of {total} bytes, then none for {seconds} s. The rest was not sent."
            ))
        };
        let mut guard = tokio::time::timeout(stall, self.writer.lock()).await.map_err(|_| stalled(0))?;
        let writer = guard.as_mut().ok_or_else(|| Code::Unplugged.error(format!("{} is unplugged.", self.name)))?;
        // A device that asked a question takes the next bytes for its answer.
        tokio::time::timeout(stall, self.send_replies(writer)).await.map_err(|_| stalled(0))?;
        for piece in bytes.chunks(PIECE_BYTES) {
            let (start, unsent) = (*written, (bytes.len() - *written) as u64);
            // The device need not wait for the journal. No read can come between the two.
            let mut at_once = writer.write(piece).now_or_never();
            let offset = self.update(|shared| {
                if sender.purpose == Purpose::Keys {
                    shared.attachments.forget_shown(sender.by);
                }
                shared.guarded(|observed| observed.send(piece, sender, unsent, start > 0, Instant::now()))
            });
            while *written < start + piece.len() {
                let done = *written - start;
                let result = match at_once.take() {
                    Some(result) => Ok(result),
                    None => tokio::time::timeout(stall, writer.write(&piece[done..])).await,
                };
                let count = match result {
                    Err(_) => return Err(stalled(*written)),
                    Ok(Ok(0)) => return Err(Code::Unplugged.error(format!("{} is unplugged.", self.name))),
                    Ok(Err(cause)) => return Err(Code::Unplugged.error(format!("{} failed: {cause}.", self.name))),
                    Ok(Ok(count)) => count,
                };
                *written += count;
                self.update(|shared| shared.count_sent(offset + done as u64, count, bytes.len() - *written));
            }
        }
        Ok(())
    }

    async fn send_replies(&self, writer: &mut Writer) {
        loop {
            let replies = self.look(|shared| shared.replies.clone());
            if replies.is_empty() {
                return;
            }
            let Ok(count @ 1..) = writer.write(&replies).await else { return };
            self.update(|shared| {
                shared.replies.drain(..count.min(shared.replies.len()));
                let sender = Sender { by: Author::Terminal, purpose: Purpose::Keys };
                // As the rest of a write, so that `history` does not list it as one of a caller's.
                let offset =
                    shared.guarded(|observed| observed.send(&replies[..count], sender, 0, true, Instant::now()));
                shared.count_sent(offset, count, 0);
            });
        }
    }

    /// Sends the terminal's answers, beside the reading so that it never waits for them.
    pub(super) async fn answer_queries(&self) {
        loop {
            self.has_replies.notified().await;
            if let Some(writer) = self.writer.lock().await.as_mut() {
                self.send_replies(writer).await;
            }
        }
    }

    /// Waits until what was written should have left. The driver's own drain can block for ever.
    pub(super) async fn drain(&self) {
        let due = self.look(|shared| shared.drained_at);
        tokio::time::sleep(due.saturating_duration_since(Instant::now()).min(LONGEST_DRAIN)).await;
    }
}

impl Shared {
    fn count_sent(&mut self, offset: u64, count: usize, unsent: usize) {
        let (now, byte_time) = (Instant::now(), self.settings.byte_time());
        self.tx_bytes += count as u64;
        self.drained_at = (self.drained_at.max(now) + byte_time * count as u32).min(now + byte_time * DRIVER_BYTES);
        self.observed.drained(offset, count, unsent as u64, now);
    }
}
