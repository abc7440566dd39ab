//! COBS and SLIP: frames that end in a byte which their content has been freed of.

use schemars::JsonSchema;
use serde::Deserialize;

const END: u8 = 0xC0;
const ESCAPE: u8 = 0xDB;
const ESCAPED_END: u8 = 0xDC;
const ESCAPED_ESCAPE: u8 = 0xDD;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stuffing {
    Cobs,
    Slip,
}

impl Stuffing {
    pub fn delimiter(self) -> u8 {
        if self == Self::Cobs { 0 } else { END }
    }

    /// The whole frame. SLIP's also begins with its delimiter, which ends any noise before it.
    pub fn encode(self, payload: &[u8]) -> Vec<u8> {
        let mut frame = match self {
            Self::Cobs if payload.is_empty() => vec![1],
            Self::Cobs => cobs::encode_vec(payload),
            Self::Slip => {
                let mut frame = vec![END];
                for &byte in payload {
                    match byte {
                        END => frame.extend([ESCAPE, ESCAPED_END]),
                        ESCAPE => frame.extend([ESCAPE, ESCAPED_ESCAPE]),
                        _ => frame.push(byte),
                    }
                }
                frame
            }
        };
        frame.push(self.delimiter());
        frame
    }

    /// The payload of a frame, which may have delimiters at either end, or why it is damaged.
    pub fn decode(self, frame: &[u8]) -> Result<Vec<u8>, &'static str> {
        let body = frame.split(|&byte| byte == self.delimiter()).find(|part| !part.is_empty()).unwrap_or_default();
        if self == Self::Cobs {
            return cobs::decode_vec(&[body, &[0]].concat())
                .map_err(|_| "The COBS frame is damaged: a code in it points past its end.");
        }
        let (mut payload, mut bytes) = (Vec::with_capacity(body.len()), body.iter());
        while let Some(&byte) = bytes.next() {
            payload.push(match byte {
                ESCAPE => match bytes.next() {
                    Some(&ESCAPED_END) => END,
                    Some(&ESCAPED_ESCAPE) => ESCAPE,
                    _ => return Err("The SLIP frame is damaged: an escape in it is followed by neither DC nor DD."),
                },
                _ => byte,
            });
        }
        Ok(payload)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn a_payload_comes_back_and_its_frame_has_no_delimiter_inside(payload in prop::collection::vec(any::<u8>(), 0..600)) {
            for stuffing in [Stuffing::Cobs, Stuffing::Slip] {
                let frame = stuffing.encode(&payload);
                prop_assert!(!frame[1..frame.len() - 1].contains(&stuffing.delimiter()));
                prop_assert_eq!(&stuffing.decode(&frame).unwrap(), &payload);
            }
        }
    }
}
