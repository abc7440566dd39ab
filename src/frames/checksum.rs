//! Checksums at the end of a frame, in the byte order that each is usually sent in.

use crc::Crc;
use schemars::JsonSchema;
use serde::Deserialize;

use super::nmea;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Checksum {
    #[serde(rename = "crc16-modbus")]
    Modbus,
    #[serde(rename = "crc16-xmodem")]
    Xmodem,
    #[serde(rename = "crc16-ccitt-false")]
    CcittFalse,
    #[serde(rename = "crc8")]
    Crc8,
    #[serde(rename = "crc32")]
    Crc32,
    #[serde(rename = "xor")]
    Xor,
    #[serde(rename = "sum")]
    Sum,
    #[serde(rename = "nmea")]
    Nmea,
}

impl Checksum {
    /// The bytes that follow `data`. None do for NMEA, whose checksum stands inside the line.
    pub fn of(self, data: &[u8]) -> Vec<u8> {
        match self {
            Self::Modbus => const { Crc::<u16>::new(&crc::CRC_16_MODBUS) }.checksum(data).to_le_bytes().into(),
            Self::Xmodem => const { Crc::<u16>::new(&crc::CRC_16_XMODEM) }.checksum(data).to_be_bytes().into(),
            Self::CcittFalse => const { Crc::<u16>::new(&crc::CRC_16_IBM_3740) }.checksum(data).to_be_bytes().into(),
            Self::Crc8 => vec![const { Crc::<u8>::new(&crc::CRC_8_SMBUS) }.checksum(data)],
            Self::Crc32 => const { Crc::<u32>::new(&crc::CRC_32_ISO_HDLC) }.checksum(data).to_le_bytes().into(),
            Self::Xor => vec![data.iter().fold(0, |sum, byte| sum ^ byte)],
            Self::Sum => vec![data.iter().fold(0, |sum, &byte| byte.wrapping_add(sum))],
            Self::Nmea => Vec::new(),
        }
    }

    pub fn append_to(self, data: &mut Vec<u8>) {
        if self == Self::Nmea { *data = nmea::with_checksums(data) } else { data.extend(self.of(data)) }
    }

    pub fn length(self) -> usize {
        self.of(&[]).len()
    }

    /// Why the frame's last bytes are not the checksum of the rest.
    pub fn fault_in(self, frame: &[u8]) -> Option<String> {
        if self == Self::Nmea {
            return nmea::fault_in(frame);
        }
        let Some(length) = frame.len().checked_sub(self.length()).filter(|&length| length > 0) else {
            return Some(format!(
                "A frame of {} is too short to end in a checksum.",
                crate::bytes_in_words(frame.len())
            ));
        };
        let (found, right) =
            (const_hex::encode_upper(&frame[length..]), const_hex::encode_upper(self.of(&frame[..length])));
        (found != right).then(|| format!("Checksum mismatch: the frame ends in {found}, and its data gives {right}."))
    }
}

#[cfg(test)]
mod tests {
    use super::Checksum::*;

    #[test]
    fn gives_the_published_check_values() {
        let values = [
            (Modbus, "374B"),
            (Xmodem, "31C3"),
            (CcittFalse, "29B1"),
            (Crc8, "F4"),
            (Crc32, "2639F4CB"),
            (Xor, "31"),
            (Sum, "DD"),
        ];
        for (checksum, value) in values {
            let mut frame = b"123456789".to_vec();
            checksum.append_to(&mut frame);
            assert_eq!(const_hex::encode_upper(&frame[9..]), value);
            assert_eq!(checksum.fault_in(&frame), None);
            frame[0] ^= 1;
            assert!(checksum.fault_in(&frame).is_some());
        }
    }
}
