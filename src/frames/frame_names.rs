//! Says in a few words what a run of bytes is under one protocol, for the page's Hex panel. Pure.

use schemars::JsonSchema;
use serde::Deserialize;

use super::checksum::Checksum;
use super::stuffing::Stuffing;
use super::{modbus, nmea};

/// Of one run.
const MOST_NAMED: usize = 8;
const SHOWN_BYTES: usize = 32;

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FrameProtocol {
    Modbus,
    Cobs,
    Slip,
    Nmea,
}

/// A name for each frame in `bytes`.
pub fn names_of(protocol: FrameProtocol, bytes: &[u8]) -> Vec<String> {
    let frames = |delimiter: u8| {
        bytes
            .split_inclusive(move |&byte| byte == delimiter)
            .filter(move |frame| **frame != [delimiter])
            .take(MOST_NAMED)
    };
    match protocol {
        FrameProtocol::Modbus => vec![of_modbus(bytes)],
        FrameProtocol::Cobs => frames(0).map(|frame| of_stuffed(Stuffing::Cobs, frame)).collect(),
        FrameProtocol::Slip => {
            frames(Stuffing::Slip.delimiter()).map(|frame| of_stuffed(Stuffing::Slip, frame)).collect()
        }
        FrameProtocol::Nmea => frames(b'\n').map(of_nmea).collect(),
    }
}

fn spaced_hex(bytes: &[u8]) -> String {
    let shown = bytes.iter().take(SHOWN_BYTES).map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(" ");
    if bytes.len() > SHOWN_BYTES { format!("{shown} …") } else { shown }
}

fn of_stuffed(stuffing: Stuffing, frame: &[u8]) -> String {
    match stuffing.decode(frame) {
        _ if frame.last() != Some(&stuffing.delimiter()) => "The start of a frame".into(),
        Ok(payload) => format!("{}: {}", crate::bytes_in_words(payload.len()), spaced_hex(&payload)),
        Err(fault) => fault.into(),
    }
}

fn of_nmea(line: &[u8]) -> String {
    let address = line.split(|byte| b",*\r\n".contains(byte)).next().unwrap_or_default();
    let address = address[..address.len().min(12)].escape_ascii();
    match nmea::fault_in(line) {
        Some(fault) => format!("{address}: {fault}"),
        None => format!("{address}, {} fields, checksum right", line.iter().filter(|&&byte| byte == b',').count()),
    }
}

fn of_modbus(frame: &[u8]) -> String {
    if let Some(fault) = Checksum::Modbus.fault_in(frame) {
        return fault;
    }
    let [unit, code, ref data @ .., _, _] = *frame else { return "Too short for Modbus".into() };
    let name = modbus::function(code & 0x7F).map_or(format!("function {}", code & 0x7F), |(name, _)| name.into());
    let word = |high, low| u16::from_be_bytes([high, low]);
    let details = match (code, data) {
        (0x80.., &[exception]) => format!("exception {exception}, {}", modbus::exception_name(exception)),
        (3 | 4, [length, values @ ..]) if usize::from(*length) == values.len() && length % 2 == 0 => {
            format!(
                "reply {:?}",
                values.chunks(2).take(SHOWN_BYTES).map(|pair| word(pair[0], pair[1])).collect::<Vec<_>>()
            )
        }
        // Three bytes of bits look just like a request from address 768 on.
        (1 | 2, [length, bits @ ..]) if usize::from(*length) == bits.len() => format!("reply {}", spaced_hex(bits)),
        (5 | 6, &[a, b, c, d]) => format!("address {}, value {}", word(a, b), word(c, d)),
        (1..=4 | 15 | 16, &[a, b, c, d, ..]) => format!("address {}, count {}", word(a, b), word(c, d)),
        _ => spaced_hex(data),
    };
    format!("Unit {unit}, {name}: {details}")
}
