//! Finds the echo of one password, and puts stars in its place.
//!
//! Only the whole password is masked, so bytes that may begin it are held back until the next ones
//! tell. A password that is a plain word, such as `root`, is masked only on the line that asked for it
//! and where it is a line of its own: stars in a prompt would spoil the prompt and give the password away.

use std::time::Instant;

use super::starred;
use crate::console::timing::{SECRET_HOLD, SECRET_WINDOW};

const LONGEST_SECRET: usize = 1024;
/// A line of another program that is longer is not waited for.
const LONGEST_HELD: usize = 2048;
/// An echo may have lost this many characters in a row.
const MOST_LOST: usize = 2;
/// And have this many lines of other programs in it, beside the kernel's, which come in bursts.
const MOST_INTERJECTIONS: usize = 3;
/// Fewer characters begin a line by chance.
const TELLING_START: usize = 4;

enum Match {
    /// These bytes are the echo.
    At(Vec<usize>),
    /// These are the echo of so many keys, and the rest may follow the kernel's lines.
    Start(Vec<usize>, usize),
    Undecided,
    None,
}

#[derive(Default)]
pub struct EchoMask {
    secret: Vec<u8>,
    /// How much of it has been echoed.
    echoed: usize,
    is_entered: bool,
    /// When the first byte came after that.
    answered_at: Option<Instant>,
    held: Vec<u8>,
    held_until: Option<Instant>,
    /// The next byte directly follows a key, or begins a line.
    follows_key: bool,
    begins_line: bool,
    /// No line has ended since the last key, and the last byte was no part of a word.
    is_on_asking_line: bool,
    follows_word: bool,
    has_whole_echo: bool,
}

impl EchoMask {
    pub fn is_idle(&self) -> bool {
        self.secret.is_empty() && self.held.is_empty()
    }

    pub fn held_until(&self) -> Option<Instant> {
        self.held_until
    }

    /// Whether the echo of a whole secret has ended since the last call.
    pub fn take_whole_echo(&mut self) -> bool {
        std::mem::take(&mut self.has_whole_echo)
    }

    pub fn is_entered(&self) -> bool {
        self.is_entered
    }

    pub fn sent(&mut self, keys: &[u8]) {
        for &key in keys {
            match key {
                b'\r' | b'\n' | 0x03 => {
                    self.is_entered = true;
                    break;
                }
                0x08 | 0x7F => _ = self.secret.pop(),
                0x15 => self.secret.clear(),
                b' '.. if self.secret.len() < LONGEST_SECRET => self.secret.push(key),
                _ => {}
            }
            self.echoed = self.echoed.min(self.secret.len().saturating_sub(usize::from(key >= b' ' && key != 0x7F)));
        }
        self.follows_key |= self.held.is_empty();
        self.is_on_asking_line = true;
    }

    /// Returns the bytes that can be passed on now.
    pub fn filter(&mut self, bytes: &[u8], now: Instant) -> Vec<u8> {
        self.held.extend(bytes);
        if self.is_entered && !bytes.is_empty() && now - *self.answered_at.get_or_insert(now) > SECRET_WINDOW {
            self.secret.clear();
            self.echoed = 0;
        }
        let passed = self.scan(false);
        self.held_until = if self.held.is_empty() { None } else { Some(now + SECRET_HOLD) };
        passed
    }

    /// Returns all that is held, since nothing more has come.
    pub fn release(&mut self) -> Vec<u8> {
        self.held_until = None;
        // The link has stalled in the middle of the echo, whose rest must still be known when it comes.
        let rest = &self.secret[self.echoed..];
        if self.follows_key && self.is_on_asking_line && rest.len() > self.held.len() && rest.starts_with(&self.held) {
            self.echoed += self.held.len();
            return starred(&std::mem::take(&mut self.held));
        }
        self.scan(true)
    }

    fn scan(&mut self, is_final: bool) -> Vec<u8> {
        let mut bytes = std::mem::take(&mut self.held);
        for at in 0..bytes.len() {
            let is_final = is_final || bytes.len() - at > LONGEST_HELD;
            match self.match_at(&bytes[at..], is_final) {
                Match::Undecided => {
                    self.held = bytes.split_off(at);
                    break;
                }
                Match::At(echo) => {
                    for index in echo {
                        bytes[at + index] = b'*';
                    }
                    self.has_whole_echo = self.is_entered || self.secret.len() - self.echoed > 1;
                    self.echoed = self.secret.len();
                }
                Match::Start(echo, keys) => {
                    for index in echo {
                        bytes[at + index] = b'*';
                    }
                    self.echoed = self.echoed % self.secret.len() + keys;
                }
                Match::None => {}
            }
            // A colour or a return may stand between the key and its echo.
            self.follows_key &= bytes[at].is_ascii_control();
            self.is_on_asking_line &= bytes[at] != b'\n';
            self.follows_word = bytes[at].is_ascii_alphanumeric();
            self.begins_line = matches!(bytes[at], b'\r' | b'\n') || self.begins_line && bytes[at].is_ascii_control();
        }
        bytes
    }

    fn match_at(&self, bytes: &[u8], is_final: bool) -> Match {
        if self.follows_key || self.begins_line {
            // After one echo the device may repeat it all, on a line of its own.
            let is_repeat = self.echoed == self.secret.len() && self.is_entered;
            let found = self.match_echo(bytes, &self.secret[if is_repeat { 0 } else { self.echoed }..], is_final);
            if !matches!(found, Match::None) {
                return found;
            }
        }
        let is_distinctive = self.is_distinctive();
        if bytes.first() != self.secret.first() || !is_distinctive && (!self.is_on_asking_line || self.follows_word) {
            return Match::None;
        }
        if !bytes.starts_with(&self.secret) {
            return if self.secret.starts_with(bytes) && !is_final { Match::Undecided } else { Match::None };
        }
        match bytes.get(self.secret.len()) {
            None if !is_distinctive && !is_final && self.is_entered => Match::Undecided,
            // A longer word, or a user's name in a prompt.
            Some(next) if !is_distinctive && (next.is_ascii_alphanumeric() || *next == b'@') => Match::None,
            _ => Match::At((0..self.secret.len()).collect()),
        }
    }

    /// Whether `bytes` begin with the echo of `keys`.
    fn match_echo(&self, bytes: &[u8], keys: &[u8], is_final: bool) -> Match {
        let (mut echo, mut next_key, mut at, mut interjections) = (Vec::new(), 0, 0, 0);
        let mut kernel_lines = 0;
        let is_most = |echo: &[usize]| !echo.is_empty() && echo.len() * 4 >= keys.len() * 3;
        while next_key < keys.len() {
            let Some(byte) = bytes.get(at) else {
                return match is_final {
                    false => Match::Undecided,
                    true if interjections > kernel_lines => Match::None,
                    true if kernel_lines > 0 && echo.len() >= TELLING_START => Match::Start(echo, next_key),
                    true if kernel_lines == 0 && is_most(&echo) => Match::At(echo),
                    true => Match::None,
                };
            };
            if let Some(lost) = keys[next_key..].iter().take(MOST_LOST + 1).position(|key| key == byte) {
                echo.push(at);
                (next_key, at) = (next_key + lost + 1, at + 1);
            } else if matches!(byte, b'\r' | b'\n') && is_most(&echo) {
                return Match::At(echo);
            } else if echo.is_empty() || interjections - kernel_lines == MOST_INTERJECTIONS {
                return Match::None;
            } else {
                kernel_lines += usize::from(*byte == b'[');
                at = memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |end| at + end + 1);
                interjections += 1;
            }
        }
        let is_being_typed = !self.is_entered;
        match bytes.get(at) {
            _ if is_being_typed && self.follows_key && interjections == 0 && !echo.is_empty() => Match::At(echo),
            _ if !is_most(&echo) => Match::None,
            _ if is_being_typed || self.is_distinctive() => Match::At(echo),
            None if !is_final => Match::Undecided,
            // The bracket begins a kernel message.
            None | Some(b'\r' | b'\n' | b'[') => Match::At(echo),
            Some(_) => Match::None,
        }
    }

    /// Whether it would hardly turn up in a device's own text.
    fn is_distinctive(&self) -> bool {
        let is_one_class =
            self.secret.iter().all(u8::is_ascii_alphabetic) || self.secret.iter().all(u8::is_ascii_digit);
        self.secret.len() >= if is_one_class { 12 } else { 6 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is let through of `output`, in reads of every size.
    fn passed(secret: &str, output: &str) -> String {
        let results: Vec<String> = (1..=output.len())
            .map(|size| {
                let (mut mask, now) = (EchoMask::default(), Instant::now());
                mask.sent(format!("{secret}\r").as_bytes());
                let mut passed: Vec<u8> =
                    output.as_bytes().chunks(size).flat_map(|read| mask.filter(read, now)).collect();
                passed.extend(mask.release());
                String::from_utf8(passed).unwrap()
            })
            .collect();
        assert!(results.iter().all(|result| *result == results[0]), "{results:?}");
        results[0].clone()
    }

    #[test]
    fn text_that_merely_shares_letters_with_it_is_untouched() {
        for (secret, output) in [
            ("letmein-2024!", "Welcome to the router\r\nlet me see\r\n# "),
            ("Welcome1", "Welcome to the router\r\n# "),
            ("root", "\r\nroot@board:~# "),
            ("demo", "\r\nWelcome to the demo\r\nroot@demo:~# "),
            ("1234", "\r\n[ 1234.500000] eth0: up\r\n"),
        ] {
            assert_eq!(passed(secret, output), output);
        }
    }

    #[test]
    fn an_echo_is_masked_wherever_it_lands() {
        for (secret, output, masked) in [
            ("root", "root\r\nroot@b# ", "****\r\nroot@b# "),
            ("root", "\r\nroot\r\n", "\r\n****\r\n"),
            ("hunter2", "[ 1.0] eth0: up\r\nhunter2\r\n", "[ 1.0] eth0: up\r\n*******\r\n"),
            ("hunter2", "hun[ 1.0] eth0: up\r\nter2\r\n", "***[ 1.0] eth0: up\r\n****\r\n"),
            ("12345678", " 12345678 OK\r\n", " ******** OK\r\n"),
            ("sunshine", "\r\x1b[0KPassword: sunshine\r\n", "\r\x1b[0KPassword: ********\r\n"),
            ("hunter2", "huner2\r\n", "******\r\n"),
            ("hunter2", "hunter2\r\nsh: hunter2: not found\r\n", "*******\r\nsh: *******: not found\r\n"),
        ] {
            assert_eq!(passed(secret, output), masked);
        }
    }

    #[test]
    fn an_echo_is_masked_wherever_the_link_stalls() {
        for secret in ["letmein-2024!", "root"] {
            for cut in 1..secret.len() {
                let (mut mask, now) = (EchoMask::default(), Instant::now());
                mask.sent(format!("{secret}\r").as_bytes());
                let mut passed = mask.filter(&secret.as_bytes()[..cut], now);
                passed.extend(mask.release());
                passed.extend(mask.filter(format!("{}\r\nWelcome\r\n", &secret[cut..]).as_bytes(), now));
                assert_eq!(String::from_utf8(passed).unwrap(), format!("{}\r\nWelcome\r\n", "*".repeat(secret.len())));
            }
        }
    }

    #[test]
    fn an_echo_is_masked_around_a_burst_of_kernel_lines_however_long_or_slow() {
        for (count, stalls) in [(5, false), (5, true), (200, false)] {
            let (mut mask, now) = (EchoMask::default(), Instant::now());
            let burst = "[  101.08] mmc0: error -110\r\n".repeat(count);
            mask.sent(b"letmein-148247!\r");
            let mut passed = mask.filter(b"letmein-14", now);
            for line in burst.split_inclusive('\n') {
                passed.extend(mask.filter(line.as_bytes(), now));
                if stalls {
                    passed.extend(mask.release());
                }
            }
            passed.extend(mask.filter(b"8247!\r\nWelcome\r\n", now));
            assert_eq!(String::from_utf8(passed).unwrap(), format!("**********{burst}*****\r\nWelcome\r\n"));
        }
    }

    #[test]
    fn keys_that_are_echoed_one_by_one_are_masked_at_once() {
        let (mut mask, now) = (EchoMask::default(), Instant::now());
        for key in b"root" {
            mask.sent(&[*key]);
            assert_eq!(mask.filter(&[*key], now), b"*");
        }
    }
}
