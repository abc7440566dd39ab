//! A port's received bytes as lines with their times, read from the journal.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Port;
use crate::journal::Body;
use crate::journal::event::{AlertKind, Event};
use crate::readings::LONGEST_LINE;

/// A second of the fastest line, for a reader that is held up.
const KEPT_BYTES: usize = 1 << 20;
/// One look copies no more, so that it holds up no other port.
const MOST_TAKEN: usize = 64 * 1024;
/// Bytes that come this soon after the port has opened may be the end of a line.
const JUST_OPENED: f64 = 0.05;

#[derive(Default, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LineCursor {
    entry: u64,
    /// Of the next received byte.
    offset: u64,
    unfinished: Vec<u8>,
    /// The start of that line was not seen.
    is_torn: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    /// Whole lines, with their endings.
    Text(String),
    /// A line whose start or end is missing.
    Torn,
    /// So many bytes came too long ago.
    Lost(u64),
    /// The port was away, or the board restarted or crashed, as this says.
    Break(String),
}

impl Port {
    /// A cursor at the oldest byte that is held.
    pub fn begin_lines(&self) -> LineCursor {
        self.update(|shared| shared.observed.keep_received(KEPT_BYTES));
        LineCursor::default()
    }

    /// What has come from `cursor` on, which moves past it, each with its time. Also whether more is waiting.
    pub fn lines(&self, cursor: &mut LineCursor) -> (Vec<(f64, Piece)>, bool) {
        self.observer_and_journal(|observer, journal| {
            let encoding = observer.map_or(encoding_rs::UTF_8, |observer| observer.encoding());
            let (mut pieces, mut taken) = (Vec::new(), 0);
            for entry in journal.since(cursor.entry) {
                if taken > MOST_TAKEN {
                    return (pieces, true);
                }
                let time = entry.time().as_secs_f64();
                cursor.entry = entry.number + 1;
                match &entry.body {
                    Body::Received(span) => {
                        let Some(bytes) = journal.bytes_of(entry, usize::MAX) else { continue };
                        if span.offset > cursor.offset {
                            pieces.push((time, Piece::Lost(span.offset - cursor.offset)));
                        }
                        cursor.is_torn |= span.offset > cursor.offset || span.offset == 0 && time < JUST_OPENED;
                        (cursor.offset, taken) = (span.offset + bytes.len() as u64, taken + bytes.len() + 50);
                        let (has_torn_line, text) = cursor.take(&bytes);
                        if has_torn_line {
                            pieces.push((time, Piece::Torn));
                        }
                        if !text.is_empty() {
                            pieces
                                .push((time, Piece::Text(encoding.decode_without_bom_handling(&text).0.into_owned())));
                        }
                    }
                    Body::Event(event) => {
                        // Whatever the board prints next is not the rest of that line.
                        cursor.is_torn |= **event == Event::Restarted && !cursor.unfinished.is_empty();
                        let what = match &**event {
                            Event::Unplugged => "was unplugged".to_owned(),
                            Event::Released => "was released".to_owned(),
                            Event::Alert { kind: AlertKind::Reboot, .. } => "restarted".to_owned(),
                            Event::Alert { kind: AlertKind::Crash, line } => format!("crashed ({line})"),
                            _ => continue,
                        };
                        cursor.is_torn |= matches!(**event, Event::Unplugged | Event::Released);
                        pieces.push((time, Piece::Break(what)));
                    }
                    _ => {}
                }
            }
            (pieces, false)
        })
    }
}

impl LineCursor {
    /// Whether a torn line has ended, and the whole lines that have.
    fn take(&mut self, mut bytes: &[u8]) -> (bool, Vec<u8>) {
        let mut has_torn_line = false;
        if self.is_torn {
            let Some(end) = memchr::memchr2(b'\r', b'\n', bytes) else { return (false, Vec::new()) };
            (has_torn_line, bytes) = (end > 0 || !self.unfinished.is_empty(), &bytes[end + 1..]);
            (self.is_torn, self.unfinished) = (false, Vec::new());
        }
        let mut lines = Vec::new();
        if let Some(end) = memchr::memrchr2(b'\r', b'\n', bytes) {
            lines = std::mem::take(&mut self.unfinished);
            lines.extend(&bytes[..=end]);
            bytes = &bytes[end + 1..];
        }
        self.unfinished.extend(bytes);
        if self.unfinished.len() > LONGEST_LINE {
            self.is_torn = true;
            self.unfinished.truncate(1);
        }
        (has_torn_line, lines)
    }
}
