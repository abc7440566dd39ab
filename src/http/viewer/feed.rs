//! One page's place in one port's terminal, hex view and timeline.

use std::collections::VecDeque;
use std::sync::Arc;

use axum::extract::ws::Message;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::text;
use crate::port::Port;
use crate::port::history::{Op, Traffic};

const MESSAGE_BYTES: usize = 32 * 1024;

pub struct Feed {
    port: Arc<Port>,
    pub changes: watch::Receiver<()>,
    /// The offset in the drawn stream, and the repaint that it follows. None before the first.
    drawn: Option<(u64, (u64, u64))>,
    repaint: VecDeque<Vec<u8>>,
    /// The page's cursors in the journal: for the hex view, if it wants that, and for the timeline.
    chunks: Option<u64>,
    activity: u64,
    turn: u8,
}

impl Feed {
    pub fn new(port: Arc<Port>, wants_chunks: bool) -> Self {
        port.add_viewer();
        let chunks = if wants_chunks { Some(port.recent_traffic()) } else { None };
        Self { changes: port.changes(), port, drawn: None, repaint: VecDeque::new(), chunks, activity: 0, turn: 0 }
    }

    /// And whether the page acknowledges it.
    pub fn next_message(&mut self) -> Option<(Message, bool)> {
        // The three take turns, so that a flood of one starves no other.
        (0..3).find_map(|_| {
            self.turn = (self.turn + 1) % 3;
            match self.turn {
                0 => self.next_drawing(),
                1 => Some((text(&self.next_activity()?), true)),
                _ => Some((text(&self.next_chunks()?), true)),
            }
        })
    }

    fn next_activity(&mut self) -> Option<Value> {
        let entries = self.port.activity(&mut self.activity);
        if entries.is_empty() {
            None
        } else {
            Some(json!({ "type": "activity", "port": self.port.name, "entries": entries }))
        }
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
                return if bytes.is_empty() { None } else { Some((Message::binary(bytes), true)) };
            }
            self.drawn = Some((display.drawn.end(), repaints));
            self.repaint = display.terminal.repaint().as_bytes().chunks(MESSAGE_BYTES).map(Into::into).collect();
            let ((cols, rows), skipped) =
                (display.terminal.size(), offset.map_or(0, |offset| display.drawn.end() - offset));
            let start =
                json!({ "type": "repaint", "port": self.port.name, "cols": cols, "rows": rows, "skipped": skipped });
            Some((text(&start), false))
        })?
    }

    fn next_chunks(&mut self) -> Option<Value> {
        // Hex takes twice the room.
        let (traffic, skipped) = self.port.wire_traffic(self.chunks.as_mut()?, MESSAGE_BYTES / 2);
        if traffic.is_empty() && skipped == 0 {
            return None;
        }
        let chunk = |traffic: &Traffic| {
            let direction = if traffic.op == Op::Recv { "rx" } else { "tx" };
            json!({ "ts": traffic.time, "direction": direction, "hex": const_hex::encode_upper(&traffic.data) })
        };
        let chunks: Vec<Value> = traffic.iter().map(chunk).collect();
        Some(json!({ "type": "chunks", "port": self.port.name, "chunks": chunks, "skipped": skipped }))
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.port.remove_viewer();
    }
}
