//! Telnet's framing. Pure.

pub const IAC: u8 = 255;
pub const DONT: u8 = 254;
pub const DO: u8 = 253;
pub const WONT: u8 = 252;
pub const WILL: u8 = 251;
const SB: u8 = 250;
pub const BREAK: u8 = 243;
const SE: u8 = 240;
/// No byte below this is a command.
const FIRST_COMMAND: u8 = 236;

pub const BINARY: u8 = 0;
pub const ECHO: u8 = 1;
pub const NO_GO_AHEAD: u8 = 3;
pub const COM_PORT: u8 = 44;

const LONGEST_SUBNEGOTIATION: usize = 256;

#[derive(Debug, PartialEq, Eq)]
pub enum Message {
    Negotiation { verb: u8, option: u8 },
    Subnegotiation(Vec<u8>),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Part {
    Data(Vec<u8>),
    Message(Message),
}

fn push_data(parts: &mut Vec<Part>, byte: u8) {
    match parts.last_mut() {
        Some(Part::Data(data)) => data.push(byte),
        _ => parts.push(Part::Data(vec![byte])),
    }
}

#[derive(Default)]
pub struct Decoder {
    after_iac: bool,
    verb: Option<u8>,
    subnegotiation: Option<Vec<u8>>,
    /// Until it agrees to binary mode, a server puts a NUL after each bare CR.
    pads_returns: bool,
    after_return: bool,
}

impl Decoder {
    /// For a server that begins in text mode, as Telnet has it. RFC 2217 servers never use that.
    pub fn in_text_mode() -> Self {
        Self { pads_returns: true, ..Self::default() }
    }

    /// Splits what was received into the device's bytes and Telnet's own messages, in their order.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Part> {
        let mut parts = Vec::new();
        for &byte in bytes {
            if let Some(verb) = self.verb.take() {
                self.pads_returns &= (verb, byte) != (WILL, BINARY);
                parts.push(Part::Message(Message::Negotiation { verb, option: byte }));
                continue;
            }
            match (std::mem::take(&mut self.after_iac), byte) {
                (false, IAC) => self.after_iac = true,
                (false, _) | (true, IAC) => match &mut self.subnegotiation {
                    Some(body) if body.len() < LONGEST_SUBNEGOTIATION => body.push(byte),
                    // It will never end; what follows is data again.
                    Some(_) => self.subnegotiation = None,
                    None => {
                        let after_return = std::mem::replace(&mut self.after_return, byte == b'\r');
                        if !(self.pads_returns && after_return && byte == 0) {
                            push_data(&mut parts, byte);
                        }
                    }
                },
                (true, WILL..=DONT) => self.verb = Some(byte),
                (true, SB) => self.subnegotiation = Some(Vec::new()),
                (true, SE) => parts.extend(self.subnegotiation.take().map(Message::Subnegotiation).map(Part::Message)),
                // QEMU does not double the 0xFF that a device prints.
                (true, ..FIRST_COMMAND) if self.subnegotiation.is_none() => {
                    [IAC, byte].into_iter().for_each(|byte| push_data(&mut parts, byte))
                }
                (true, _) => {}
            }
        }
        parts
    }
}

pub fn escape(data: &[u8]) -> Vec<u8> {
    data.iter().flat_map(|&byte| std::iter::repeat_n(byte, if byte == IAC { 2 } else { 1 })).collect()
}

/// As [`escape`], for a server that has not agreed to binary mode.
pub fn escape_as_text(data: &[u8]) -> Vec<u8> {
    escape(data).split(|&byte| byte == b'\r').collect::<Vec<_>>().join(&b"\r\0"[..])
}

/// Whether a server that sends this first speaks Telnet.
pub fn begins_with_negotiation(bytes: &[u8]) -> bool {
    matches!(bytes, [IAC, WILL..=DONT, 0..=49, ..])
}

pub fn negotiations(wishes: impl IntoIterator<Item = (u8, u8)>) -> Vec<u8> {
    wishes.into_iter().flat_map(|(verb, option)| [IAC, verb, option]).collect()
}

/// What the other end's offer or request is due.
pub fn reply(verb: u8, option: u8, is_wanted: bool) -> Option<(u8, u8)> {
    match verb {
        DO => Some((if is_wanted { WILL } else { WONT }, option)),
        WILL => Some((if is_wanted { DO } else { DONT }, option)),
        _ => None,
    }
}

pub fn subnegotiation(body: &[u8]) -> Vec<u8> {
    [&[IAC, SB], &escape(body)[..], &[IAC, SE]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn apart(parts: impl IntoIterator<Item = Part>) -> (Vec<u8>, Vec<Message>) {
        let (mut data, mut messages) = (Vec::new(), Vec::new());
        for part in parts {
            match part {
                Part::Data(bytes) => data.extend(bytes),
                Part::Message(message) => messages.push(message),
            }
        }
        (data, messages)
    }

    #[test]
    fn a_nul_after_a_return_is_data_only_in_binary_mode() {
        let stream = [&b"a\r\0\0"[..], &[IAC, WILL, BINARY], b"\r\0"].concat();
        assert_eq!(apart(Decoder::in_text_mode().feed(&stream)).0, b"a\r\0\r\0");
    }

    #[test]
    fn a_lone_0xff_before_what_is_no_command_is_data() {
        assert_eq!(apart(Decoder::default().feed(b"\x01\xff\x02\xff\xf1\x03")).0, b"\x01\xff\x02\x03");
    }

    proptest! {
        #[test]
        fn any_bytes_survive_text_mode(data in prop::collection::vec(prop::sample::select(&b"\r\n\0\xffa"[..]), 0..20)) {
            prop_assert_eq!(apart(Decoder::in_text_mode().feed(&escape_as_text(&data))).0, data);
        }

        #[test]
        fn data_and_messages_survive_any_chunking(before: Vec<u8>, body: Vec<u8>, after: Vec<u8>, size in 1..20usize) {
            let stream = [escape(&before), subnegotiation(&body), vec![IAC, DO, IAC], escape(&after)].concat();
            let mut decoder = Decoder::default();
            let (data, messages) = apart(stream.chunks(size).flat_map(|chunk| decoder.feed(chunk)));
            prop_assert_eq!(data, [before, after].concat());
            prop_assert_eq!(messages, [Message::Subnegotiation(body), Message::Negotiation { verb: DO, option: IAC }]);
        }
    }
}
