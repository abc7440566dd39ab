//! Says in a few words what a run of bytes is under one protocol, for the page's Hex panel. Pure.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checksum::Checksum;
use super::stuffing::Stuffing;
use super::{modbus, nmea};

/// Of one run.
const MOST_NAMED: usize = 8;
const SHOWN_BYTES: usize = 32;
const SHOWN_REGISTERS: usize = 32;

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FrameProtocol {
    Modbus,
    Cobs,
    Slip,
    Nmea,
}

#[derive(Serialize, JsonSchema)]
pub struct FrameName {
    pub text: String,
    /// The frame is damaged, or reports an error.
    is_faulty: bool,
}

/// A frame's name, or its fault.
type Named = Result<String, String>;

/// A name for each frame in `bytes`, which we have either sent or received.
pub fn names_of(protocol: FrameProtocol, bytes: &[u8], is_sent: bool) -> Vec<FrameName> {
    let frames = |delimiter: u8| {
        bytes
            .split_inclusive(move |&byte| byte == delimiter)
            .filter(move |frame| **frame != [delimiter])
            .take(MOST_NAMED)
    };
    let names: Vec<Named> = match protocol {
        FrameProtocol::Modbus => vec![of_modbus(bytes, is_sent)],
        FrameProtocol::Cobs => frames(0).map(|frame| of_stuffed(Stuffing::Cobs, frame)).collect(),
        FrameProtocol::Slip => {
            frames(Stuffing::Slip.delimiter()).map(|frame| of_stuffed(Stuffing::Slip, frame)).collect()
        }
        FrameProtocol::Nmea => frames(b'\n').map(of_nmea).collect(),
    };
    names
        .into_iter()
        .map(|name| FrameName { is_faulty: name.is_err(), text: name.unwrap_or_else(|fault| fault) })
        .collect()
}

fn spaced_hex(bytes: &[u8]) -> String {
    let shown = bytes.iter().take(SHOWN_BYTES).map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(" ");
    if bytes.len() > SHOWN_BYTES { format!("{shown} …") } else { shown }
}

fn of_stuffed(stuffing: Stuffing, frame: &[u8]) -> Named {
    if frame.last() != Some(&stuffing.delimiter()) {
        return Ok("The start of a frame".into());
    }
    let payload = stuffing.decode(frame)?;
    Ok(format!("{}: {}", crate::bytes_in_words(payload.len()), spaced_hex(&payload)))
}

fn of_nmea(line: &[u8]) -> Named {
    let address = line.split(|byte| b",*\r\n".contains(byte)).next().unwrap_or_default();
    let address = address[..address.len().min(12)].escape_ascii();
    match nmea::fault_in(line) {
        Some(fault) => Err(format!("{address}: {fault}")),
        None => Ok(format!("{address}, {} fields, checksum right", line.iter().filter(|&&byte| byte == b',').count())),
    }
}

fn word(high: u8, low: u8) -> u16 {
    u16::from_be_bytes([high, low])
}

fn registers_in(bytes: &[u8]) -> String {
    let values: Vec<u16> = bytes.chunks(2).map(|pair| word(pair[0], pair[1])).collect();
    match values.split_at_checked(SHOWN_REGISTERS) {
        Some((shown, rest @ [_, ..])) => format!("{shown:?} … and {} more", rest.len()),
        _ => format!("{values:?}"),
    }
}

fn of_modbus(frame: &[u8], is_sent: bool) -> Named {
    if let Some(fault) = Checksum::Modbus.fault_in(frame) {
        return Err(fault);
    }
    let [unit, code, ref data @ .., _, _] = *frame else { return Err("Too short for Modbus".into()) };
    let name = modbus::function(code & 0x7F).map_or(format!("function {}", code & 0x7F), |(name, _)| name.into());
    let named = |details: String| format!("Unit {unit}, {name}: {details}");
    Ok(named(match (code, data) {
        (0x80.., &[exception]) => {
            return Err(named(format!("exception {exception}, {}", modbus::exception_name(exception))));
        }
        (3 | 4, [length, values @ ..]) if usize::from(*length) == values.len() && length % 2 == 0 => {
            format!("reply {}", registers_in(values))
        }
        // Three bytes of bits look just like a request from address 768 on, so the direction decides.
        (1 | 2, [length, bits @ ..]) if usize::from(*length) == bits.len() && !(is_sent && *length == 3) => {
            format!("reply {}", spaced_hex(bits))
        }
        (5 | 6, &[a, b, c, d]) => format!("address {}, value {}", word(a, b), word(c, d)),
        (1..=4 | 15 | 16, &[a, b, c, d, ..]) => format!("address {}, count {}", word(a, b), word(c, d)),
        _ => spaced_hex(data),
    }))
}
