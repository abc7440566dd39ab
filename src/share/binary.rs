//! Keeps a guest's binary traffic off the screen and out of the log, and lets the device's text back in after it.

use std::time::{Duration, Instant};

use encoding_rs::{Decoder, Encoding};

use crate::journal::event::Event;
use crate::link::garble;
use crate::port::Port;
use crate::transfer::{final_text, is_text};

/// The device's bytes are text again once it has sent nothing else for so long.
const TEXT_TIME: Duration = Duration::from_millis(200);
/// A protocol's answer may be one letter, as XMODEM's `C` is.
const FEWEST_TEXT_BYTES: u64 = 2;
const SAMPLE_BYTES: u64 = 64;

pub struct BinaryWatch {
    encoding: &'static Encoding,
    /// Of the guest's writes, which may cut a character in two.
    decoder: Decoder,
    /// Among the received bytes, where those begin that may be text, and those that were not looked at yet.
    text_from: u64,
    unseen_from: u64,
    /// When a binary byte last passed; none while the traffic is text.
    binary_at: Option<Instant>,
}

fn received_end(port: &Port) -> u64 {
    port.journal(|journal| journal.received().end())
}

impl BinaryWatch {
    pub fn new(port: &Port) -> Self {
        let encoding = port.observer(|observer| observer.encoding()).unwrap_or(encoding_rs::UTF_8);
        let (decoder, end) = (encoding.new_decoder_without_bom_handling(), received_end(port));
        Self { encoding, decoder, text_from: end, unseen_from: end, binary_at: None }
    }

    pub fn is_on(&self) -> bool {
        self.binary_at.is_some()
    }

    /// Whether these bytes of the guest's are no keys. Ctrl+Space is a NUL, but comes alone.
    pub fn is_data(&mut self, bytes: &[u8]) -> bool {
        let mut text = String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let (.., is_malformed) = self.decoder.decode_to_string(bytes, &mut text, false);
        is_malformed || bytes.len() > 1 && bytes.contains(&0)
    }

    /// Binary data is passing now.
    pub fn begin(&mut self, port: &Port) {
        if self.binary_at.replace(Instant::now()).is_none() {
            port.record(Event::Lent);
            port.record(Event::BinaryBegan);
        }
        (self.text_from, self.unseen_from) = (received_end(port), received_end(port));
    }

    /// Looks at what the device has sent meanwhile. Returns when to look again though it sends no more.
    pub fn follow(&mut self, port: &Port) -> Option<Instant> {
        let end = received_end(port);
        let read = |from: u64| port.journal(|journal| journal.received().read(from, usize::MAX));
        let Some(binary_at) = &mut self.binary_at else {
            // A guest that fetches a file may answer in plain letters.
            let latest = read(self.text_from.max(end.saturating_sub(SAMPLE_BYTES)));
            if garble::is_garbage(&latest, self.encoding) {
                self.begin(port);
            }
            return None;
        };
        let unseen = read(std::mem::replace(&mut self.unseen_from, end));
        if let Some(after) = unseen.iter().rev().position(|&byte| !is_text(byte)) {
            (self.text_from, *binary_at) = (end - after as u64, Instant::now());
        }
        let due = Some(*binary_at + TEXT_TIME).filter(|_| end - self.text_from >= FEWEST_TEXT_BYTES)?;
        if Instant::now() < due {
            return Some(due);
        }
        self.end(port);
        None
    }

    /// Gives the console the text that has come since the last binary byte.
    pub fn end(&mut self, port: &Port) {
        if self.binary_at.take().is_none() {
            return;
        }
        let last = port.journal(|journal| journal.received().read(self.text_from, usize::MAX));
        let text = self.encoding.decode_without_bom_handling(final_text(&last)).0;
        // The end of a packet, such as SLIP's 0xC0, may pass for the start of a character.
        let text = text.rsplit(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().to_owned();
        self.text_from = received_end(port);
        port.record(Event::BinaryEnded { text, is_exact: false });
    }
}
