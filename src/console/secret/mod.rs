//! Hides passwords from a device that echoes them, before anything else sees the bytes.
//!
//! A link may hold an echo back while more keys are sent, so each password keeps a mask of its own.

mod echo_mask;
mod unechoed;

use std::time::Instant;

use echo_mask::EchoMask;
pub use unechoed::{Unechoed, Withheld};

/// Every received byte passes each mask.
const MOST_MASKS: usize = 16;

/// The keys with a star for each character. Enter and the editing keys stay.
pub fn starred(keys: &[u8]) -> Vec<u8> {
    keys.iter().map(|&key| if key.is_ascii_control() { key } else { b'*' }).collect()
}

#[derive(Default)]
pub struct Secrets {
    /// The oldest first, as their echoes come.
    masks: Vec<EchoMask>,
}

impl Secrets {
    pub fn is_idle(&self) -> bool {
        self.masks.iter().all(EchoMask::is_idle)
    }

    pub fn held_until(&self) -> Option<Instant> {
        self.masks.iter().filter_map(EchoMask::held_until).min()
    }

    /// Whether the echo of a whole secret has ended since the last call.
    pub fn take_whole_echo(&mut self) -> bool {
        let mut has_whole_echo = false;
        for mask in &mut self.masks {
            has_whole_echo |= mask.take_whole_echo();
        }
        has_whole_echo
    }

    /// Takes keys that were sent at a password prompt.
    pub fn sent(&mut self, keys: &[u8]) {
        self.masks.retain(|mask| !mask.is_idle());
        if let Some(mask) = self.masks.last_mut().filter(|mask| !mask.is_entered()) {
            return mask.sent(keys);
        }
        if self.masks.len() >= MOST_MASKS {
            // The oldest is the likeliest to be a password.
            self.masks.pop_if(|newest| newest.held_until().is_none());
        }
        let mut mask = EchoMask::default();
        mask.sent(keys);
        self.masks.push(mask);
    }

    /// Returns the bytes that can be passed on now.
    pub fn filter(&mut self, bytes: &[u8], now: Instant) -> Vec<u8> {
        let mut passed = bytes.to_vec();
        for mask in &mut self.masks {
            passed = mask.filter(&passed, now);
        }
        passed
    }

    /// Returns all that is held, since nothing more has come.
    pub fn release(&mut self, now: Instant) -> Vec<u8> {
        let mut passed = Vec::new();
        for mask in &mut self.masks {
            passed = mask.filter(&passed, now);
            passed.extend(mask.release());
        }
        passed
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_echo_is_masked_whatever_was_sent_while_the_link_held_it_back() {
        for (later_keys, later_echo, shown) in [
            (&["\x03"][..], "^C", "^C"),
            (&["\x03", "\r", "\r"], "\r\n", "\r\n"),
            (&["hunter2\r"], "hunter2\r\n", "*******\r\n"),
            (&["h", "u", "n", "t", "e", "r", "2", "\r"], "hunter2\r\n", "*******\r\n"),
            (&["hunter2\r"; 40], "hunter2\r\n", "*******\r\n"),
        ] {
            let (mut secrets, late) = (Secrets::default(), Instant::now() + Duration::from_secs(600));
            secrets.sent(b"letmein-2024!\r");
            for keys in later_keys {
                secrets.sent(keys.as_bytes());
            }
            let mut passed = secrets.filter(format!("letmein-2024!\r\n{later_echo}").as_bytes(), late);
            passed.extend(secrets.release(late));
            assert_eq!(String::from_utf8(passed).unwrap(), format!("*************\r\n{shown}"));
        }
    }

    #[test]
    fn a_secret_is_forgotten_some_time_after_the_device_has_begun_to_answer() {
        let (mut secrets, now) = (Secrets::default(), Instant::now());
        secrets.sent(b"root\r");
        secrets.filter(b"\r\n", now);
        assert_eq!(secrets.filter(b"root\r\n", now + Duration::from_secs(600)), b"root\r\n");
        assert!(secrets.is_idle());
    }
}
