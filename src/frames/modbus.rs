//! Modbus RTU, as a client: requests, and what to make of the bytes that come back. Pure.

use std::time::Duration;

use super::checksum::Checksum;
use crate::base::error::{Error, Result};

const EXCEPTION: u8 = 0x80;
const COIL_ON: u16 = 0xFF00;

pub struct Request {
    /// With its checksum.
    pub frame: Vec<u8>,
    /// How many values it reads or writes.
    count: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Reply {
    /// Empty for a write.
    Values(Vec<u16>),
    Exception(u8),
    /// Why it is no answer to the request.
    Wrong(String),
}

/// 3.5 characters, and above 19200 baud the fixed time that the specification advises.
pub fn silence(byte_time: Duration) -> Duration {
    (byte_time * 7 / 2).max(Duration::from_micros(1750))
}

pub fn exception_name(code: u8) -> &'static str {
    match code {
        1 => "illegal function",
        2 => "illegal data address",
        3 => "illegal data value",
        4 => "server device failure",
        5 => "acknowledge",
        6 => "server device busy",
        7 => "negative acknowledge",
        8 => "memory parity error",
        10 => "gateway path unavailable",
        11 => "gateway target device failed to respond",
        _ => "unknown exception",
    }
}

/// Its name, and the most values that it takes.
pub fn function(code: u8) -> Option<(&'static str, usize)> {
    Some(match code {
        1 => ("read coils", 2000),
        2 => ("read discrete inputs", 2000),
        3 => ("read holding registers", 125),
        4 => ("read input registers", 125),
        5 => ("write coil", 1),
        6 => ("write register", 1),
        15 => ("write coils", 1968),
        16 => ("write registers", 123),
        _ => return None,
    })
}

/// The length of the reply that begins so, if that can be told.
pub fn reply_length(start: &[u8]) -> Option<usize> {
    match *start {
        [_, code, ..] if code & EXCEPTION != 0 => Some(5),
        [_, 1..=4, bytes, ..] => Some(5 + usize::from(bytes)),
        [_, 5 | 6 | 15 | 16, ..] => Some(8),
        _ => None,
    }
}

impl Request {
    pub fn new(unit: u8, code: u8, address: u16, count: Option<usize>, values: Option<&[i32]>) -> Result<Self> {
        let unknown =
            || Error::invalid(format!("`function` is {code}; use 1 to 6, 15 or 16, or a write step with a checksum."));
        let ((name, most), is_read) = (function(code).ok_or_else(unknown)?, code <= 4);
        let count = match (is_read, values) {
            (true, None) if unit == 0 => {
                return Err(Error::invalid("`unit` 0 is a broadcast, which no device answers."));
            }
            (true, None) => count.unwrap_or(1),
            (true, Some(_)) => {
                return Err(Error::invalid(format!("`values` does not go with function {code}, {name}.")));
            }
            (false, None) => return Err(Error::invalid(format!("Function {code}, {name}, needs `values`."))),
            (false, Some(values)) if count.is_some_and(|count| count != values.len()) => {
                return Err(Error::invalid("`count` is not the number of `values`."));
            }
            (false, Some(values)) => values.len(),
        };
        if !(1..=most).contains(&count) || usize::from(address) + count > 1 << 16 {
            let argument = if is_read { "count" } else { "values" };
            return Err(Error::invalid(format!(
                "`{argument}`: function {code}, {name}, takes from 1 to {most}, up to address 65535."
            )));
        }
        let values = values.unwrap_or_default();
        if matches!(code, 5 | 15) && values.iter().any(|value| !matches!(value, 0 | 1)) {
            return Err(Error::invalid("`values` must be 0 or 1 for coils."));
        }
        // A negative value goes as its two's complement.
        let (word, data): (u16, Vec<u8>) = match code {
            5 => (values[0] as u16 * COIL_ON, Vec::new()),
            6 => (values[0] as u16, Vec::new()),
            15 => (
                count as u16,
                values.chunks(8).map(|bits| bits.iter().rfold(0, |byte, &bit| byte << 1 | bit as u8)).collect(),
            ),
            _ => (count as u16, values.iter().flat_map(|&value| (value as u16).to_be_bytes()).collect()),
        };
        let mut frame = [[unit, code], address.to_be_bytes(), word.to_be_bytes()].concat();
        if !data.is_empty() {
            frame.push(data.len() as u8);
            frame.extend(data);
        }
        Checksum::Modbus.append_to(&mut frame);
        Ok(Self { frame, count })
    }

    pub fn is_broadcast(&self) -> bool {
        self.frame[0] == 0
    }

    /// Whether its reply is a copy of itself, and so looks like an adapter's echo.
    pub fn is_answered_by_copy(&self) -> bool {
        matches!(self.frame[1], 5 | 6)
    }

    /// None while `bytes` are too few to tell.
    pub fn reply_in(&self, bytes: &[u8]) -> Option<Reply> {
        let (unit, code) = (self.frame[0], self.frame[1]);
        let wrong = |why: String| Some(Reply::Wrong(why));
        if bytes.get(1)? & !EXCEPTION != code {
            return wrong(format!("The reply is damaged, or is to another function than {code}."));
        }
        let frame = bytes.get(..reply_length(bytes)?)?;
        if let Some(fault) = Checksum::Modbus.fault_in(frame) {
            return wrong(fault);
        }
        let data = &frame[3..frame.len() - 2];
        match code {
            _ if frame[0] != unit => wrong(format!("The reply is from unit {}, not {unit}.", frame[0])),
            _ if frame[1] != code => Some(Reply::Exception(frame[2])),
            1 | 2 if data.len() == self.count.div_ceil(8) => {
                Some(Reply::Values((0..self.count).map(|bit| u16::from(data[bit / 8] >> (bit % 8) & 1)).collect()))
            }
            3 | 4 if data.len() == self.count * 2 => {
                Some(Reply::Values(data.chunks(2).map(|pair| u16::from_be_bytes([pair[0], pair[1]])).collect()))
            }
            1..=4 => wrong(format!("The reply has {} bytes of data, which is not {} values.", data.len(), self.count)),
            _ if frame[..6] == self.frame[..6] => Some(Reply::Values(Vec::new())),
            _ => wrong("The reply confirms another address or value than was written.".into()),
        }
    }
}
