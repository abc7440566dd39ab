//! Turns a device's bytes into the text that the terminal is fed, however they are cut into reads.

use encoding_rs::{Decoder, Encoding};

/// How a device has shown that it ends its lines.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineEnding {
    Unknown,
    Return,
    /// Or it draws with escapes, and so has other uses for a CR.
    LineFeed,
}

pub struct Decoding {
    decoder: Decoder,
    /// The last line ended in a bare CR, so an LF that follows is still part of it.
    line_feed_may_follow: bool,
    pub ending: LineEnding,
    /// Some bytes were no text in the encoding.
    pub has_met_bad_bytes: bool,
}

impl Decoding {
    pub fn new(encoding: &'static Encoding) -> Self {
        let decoder = encoding.new_decoder_without_bom_handling();
        Self { decoder, line_feed_may_follow: false, ending: LineEnding::Unknown, has_met_bad_bytes: false }
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.decoder.encoding()
    }

    /// Notes what these bytes show of the line ending, before they are decoded.
    pub fn look_at(&mut self, bytes: &[u8]) {
        self.ending = match self.ending {
            LineEnding::LineFeed => return,
            _ if bytes.contains(&b'\n') => LineEnding::LineFeed,
            LineEnding::Unknown if bytes.contains(&0x1B) => LineEnding::LineFeed,
            _ if self.line_feed_may_follow && bytes != b"\r" => LineEnding::Return,
            ending => ending,
        };
    }

    /// If a return `ends_line`, the bytes must have one only at their end.
    pub fn decode(&mut self, mut bytes: &[u8], ends_line: bool) -> String {
        if std::mem::take(&mut self.line_feed_may_follow) {
            // An echo's CR may have the answer's CR LF behind it.
            self.line_feed_may_follow = bytes == b"\r" && self.ending == LineEnding::Unknown;
            bytes = bytes.strip_prefix(b"\n").unwrap_or(bytes);
        }
        let mut text = String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
        self.has_met_bad_bytes |= self.decoder.decode_to_string(bytes, &mut text, false).2;
        if ends_line && !self.line_feed_may_follow && text.ends_with('\r') {
            text.push('\n');
            self.line_feed_may_follow = true;
        }
        text
    }
}
