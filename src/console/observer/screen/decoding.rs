//! Turns a device's bytes into text, however they are cut into reads.

use encoding_rs::{Decoder, Encoding};

pub struct Decoding {
    decoder: Decoder,
    /// The last line ended in a bare CR, so an LF that follows is still part of it.
    line_feed_may_follow: bool,
    /// Some bytes were no text in the encoding.
    pub has_met_bad_bytes: bool,
}

impl Decoding {
    pub fn new(encoding: &'static Encoding) -> Self {
        Self {
            decoder: encoding.new_decoder_without_bom_handling(),
            line_feed_may_follow: false,
            has_met_bad_bytes: false,
        }
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.decoder.encoding()
    }

    pub fn decode(&mut self, bytes: &[u8], ends_lines_with_return: bool) -> String {
        let mut text = String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
        self.has_met_bad_bytes |= self.decoder.decode_to_string(bytes, &mut text, false).2;
        if !ends_lines_with_return || text.is_empty() {
            return text;
        }
        let follows_return = std::mem::replace(&mut self.line_feed_may_follow, text.ends_with('\r'));
        let text = if follows_return { text.strip_prefix('\n').unwrap_or(&text) } else { &text };
        text.replace("\r\n", "\r").replace('\r', "\r\n")
    }
}
