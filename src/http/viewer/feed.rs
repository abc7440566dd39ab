//! One page's place in one port's terminal, hex view and timeline.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use axum::extract::ws::Message;
use tokio::sync::watch;

use super::protocol::{Chunk, ChunkDirection, ToPage};
use crate::console::display::Display;
use crate::port::Port;
use crate::port::history::{Op, Traffic};

const MESSAGE_BYTES: usize = 32 * 1024;

/// Returns what tells the page a line's time, in milliseconds since 1970. No device can send that sequence, since viewers
/// get only those that we carried out.
fn stamper() -> impl Fn(Instant) -> String {
    let (now, since_epoch) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    move |time| format!("\x1b]7700;{:.1}\x07", since_epoch.saturating_sub(now - time).as_secs_f64() * 1000.0)
}

/// `drawn` begins at `offset` of the display's stream. The page's own clock would add each delay of a socket or a tab.
fn with_times(drawn: &[u8], offset: u64, display: &Display) -> Vec<u8> {
    let (stamp, mut out, mut copied) = (stamper(), Vec::with_capacity(drawn.len()), 0);
    let times = display.line_times.iter().flat_map(|times| times.range(times.partition_point(|own| own.0 < offset)..));
    for (at, time) in times.map(|&(at, time)| ((at - offset) as usize, time)).take_while(|own| own.0 < drawn.len()) {
        out.extend(&drawn[std::mem::replace(&mut copied, at)..at]);
        out.extend(stamp(time).bytes());
    }
    out.extend(&drawn[copied..]);
    out
}

pub struct Feed {
    port: Arc<Port>,
    pub changes: watch::Receiver<()>,
    /// The offset in the drawn stream, and the repaint that it follows. None before the first.
    drawn: Option<(u64, (u64, u64))>,
    repaint: VecDeque<Vec<u8>>,
    /// The page's cursors in the journal: for the hex view, if it wants that, and for the timeline.
    chunks: Option<u64>,
    activity: Option<u64>,
    turn: u8,
}

impl Feed {
    pub fn new(port: Arc<Port>) -> Self {
        port.add_viewer();
        let changes = port.changes();
        Self { changes, port, drawn: None, repaint: VecDeque::new(), chunks: None, activity: None, turn: 0 }
    }

    pub fn start_chunks(&mut self, from: u64) {
        self.chunks = Some(self.port.recent_traffic().max(from));
    }

    pub fn end_chunks(&mut self) {
        self.chunks = None;
    }

    /// And whether the page acknowledges it.
    pub fn next_message(&mut self) -> Option<(Message, bool)> {
        // The three take turns, so that a flood of one starves no other.
        (0..3).find_map(|_| {
            self.turn = (self.turn + 1) % 3;
            match self.turn {
                0 => self.next_drawing(),
                1 => Some((self.next_activity()?.into(), true)),
                _ => Some((self.next_chunks()?.into(), true)),
            }
        })
    }

    fn next_activity(&mut self) -> Option<ToPage> {
        let entries = self.port.activity(&mut self.activity);
        if entries.is_empty() { None } else { Some(ToPage::Activity { port: self.port.name.clone(), entries }) }
    }

    fn next_drawing(&mut self) -> Option<(Message, bool)> {
        if let Some(piece) = self.repaint.pop_front() {
            return Some((Message::binary(piece), true));
        }
        let repaints = self.port.repaints();
        let offset = self.drawn.filter(|drawn| drawn.1 == repaints).map(|drawn| drawn.0);
        self.port.observer(|observer| {
            let display = observer.shown();
            if let Some(offset) = offset.filter(|&offset| offset >= display.drawn.start()) {
                let bytes = display.drawn.read(offset, MESSAGE_BYTES);
                self.drawn = Some((offset + bytes.len() as u64, repaints));
                return (!bytes.is_empty()).then(|| (Message::binary(with_times(&bytes, offset, display)), true));
            }
            self.drawn = Some((display.drawn.end(), repaints));
            let drawing = display.terminal.repaint_with_times(&stamper());
            self.repaint = drawing.as_bytes().chunks(MESSAGE_BYTES).map(Into::into).collect();
            let (cols, rows) = display.terminal.size();
            let skipped = offset.map_or(0, |offset| display.drawn.end() - offset);
            let start = ToPage::Repaint { port: self.port.name.clone(), cols, rows, length: drawing.len(), skipped };
            Some((start.into(), false))
        })?
    }

    fn next_chunks(&mut self) -> Option<ToPage> {
        let cursor = self.chunks.as_mut()?;
        // Hex takes twice the room.
        let (traffic, skipped) = self.port.wire_traffic(cursor, MESSAGE_BYTES / 2);
        if traffic.is_empty() && skipped == 0 {
            return None;
        }
        let chunk = |traffic: &Traffic| Chunk {
            ts: traffic.time,
            direction: if traffic.op == Op::Recv { ChunkDirection::Rx } else { ChunkDirection::Tx },
            hex: const_hex::encode_upper(&traffic.data),
        };
        let chunks = traffic.iter().map(chunk).collect();
        Some(ToPage::Chunks { port: self.port.name.clone(), chunks, skipped, next: *cursor })
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.port.remove_viewer();
    }
}
