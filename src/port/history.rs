//! The latest reads and writes, read from the journal for the `history` tool and the page's hex view.

use std::time::UNIX_EPOCH;

use schemars::JsonSchema;
use serde::Serialize;

use super::Port;
use crate::journal::{Body, Entry, Journal};

const MOST_ENTRIES: usize = 2000;
const LARGEST_ENTRY: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    TxQueue,
    TxDrain,
    Recv,
    Read,
}

pub struct Traffic {
    /// Epoch seconds.
    pub time: f64,
    pub op: Op,
    pub data: Vec<u8>,
    pub length: usize,
    /// Bytes then unread, or for a write unsent.
    pub pending: u64,
}

fn is_on_wire(entry: &Entry) -> bool {
    matches!(entry.body, Body::Received(_) | Body::Drained(_))
}

impl Port {
    /// Bytes on the wire are given whole, in pieces. Of a caller's write or read, the start is enough.
    fn traffic_of(&self, journal: &Journal, entry: &Entry) -> Vec<Traffic> {
        let (op, span, length) = match entry.body {
            Body::Received(span) => (Op::Recv, span, span.length),
            Body::Drained(span) => (Op::TxDrain, span, span.length),
            Body::Taken(span) => (Op::Read, span, span.length),
            Body::Sent { span, continues: false, .. } => (Op::TxQueue, span, span.pending),
            Body::Sent { .. } | Body::Event(_) => return Vec::new(),
        };
        let bytes = journal.bytes_of(entry, if is_on_wire(entry) { usize::MAX } else { LARGEST_ENTRY });
        let time = self.time_of(entry).duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let traffic = |piece: &[u8]| {
            let length = if is_on_wire(entry) { piece.len() } else { length as usize };
            Traffic { time, op, data: piece.to_vec(), length, pending: span.pending.into() }
        };
        bytes.unwrap_or_default().chunks(LARGEST_ENTRY).map(traffic).collect()
    }

    /// The last `limit` reads and writes, the oldest first.
    pub fn history(&self, limit: usize) -> Vec<Traffic> {
        let mut latest: Vec<Traffic> = self.journal(|journal| {
            let newest_first =
                journal.since(0).rev().flat_map(|entry| self.traffic_of(journal, entry).into_iter().rev());
            newest_first.take(limit.min(MOST_ENTRIES)).collect()
        });
        latest.reverse();
        latest
    }

    /// The cursor from which [`Port::wire_traffic`] gives the recent past.
    pub fn recent_traffic(&self) -> u64 {
        self.journal(|journal| {
            let recent = journal.since(0).rev().filter(|entry| is_on_wire(entry)).take(MOST_ENTRIES);
            recent.last().map_or(journal.cursor(), |oldest| oldest.number)
        })
    }

    /// About `most_bytes` of what crossed the wire from `cursor` on, which moves past it, and how many
    /// entries the reader has missed.
    pub fn wire_traffic(&self, cursor: &mut u64, most_bytes: usize) -> (Vec<Traffic>, u64) {
        self.journal(|journal| {
            let (mut traffic, mut bytes, mut missed) = (Vec::new(), 0, journal.lost_before(*cursor));
            for entry in journal.since(*cursor) {
                if bytes > most_bytes {
                    break;
                }
                *cursor = entry.number + 1;
                if is_on_wire(entry) {
                    let pieces = self.traffic_of(journal, entry);
                    missed += u64::from(pieces.is_empty());
                    // Each piece costs its time and direction too.
                    bytes += pieces.iter().map(|piece| piece.data.len() + 25).sum::<usize>();
                    traffic.extend(pieces);
                }
            }
            (traffic, missed)
        })
    }
}
