//! Takes out of a line what varies between lines of one kind: numbers, addresses, times and random names.

use std::hash::{DefaultHasher, Hasher};

const NUMBER: u8 = b'#';
/// So many numbers in a row are a hex dump.
const DUMP_WIDTH: usize = 8;
const DAYS_AND_MONTHS: [&[u8; 3]; 19] = [
    b"Mon", b"Tue", b"Wed", b"Thu", b"Fri", b"Sat", b"Sun", b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul",
    b"Aug", b"Sep", b"Oct", b"Nov", b"Dec",
];

/// A line with `#` for each run of numbers. It is kept from line to line for the sake of its buffer.
#[derive(Default)]
pub struct Mask(Vec<u8>);

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

fn is_hex(word: &[u8]) -> bool {
    word.iter().all(u8::is_ascii_hexdigit)
}

/// Such as `12`, `0x1f`, `ff`, `0688ch`, `Jan` or `k3Jx9Qa2`.
fn varies(word: &[u8]) -> bool {
    let has_digit = || word.iter().any(u8::is_ascii_digit);
    let digit_runs = || word.windows(2).filter(|pair| !pair[0].is_ascii_digit() && pair[1].is_ascii_digit()).count();
    match word {
        // A letter alone may be a level.
        [only] => only.is_ascii_digit(),
        [b'0', b'x' | b'X', ..] => true,
        _ if is_hex(word) => !word.eq_ignore_ascii_case(b"bad") && !word.eq_ignore_ascii_case(b"dead"),
        [digits @ .., b'h'] if is_hex(digits) && has_digit() => true,
        [_, _, _] => DAYS_AND_MONTHS.iter().any(|name| *name == word),
        _ => word.len() >= 8 && word.is_ascii() && digit_runs() >= if word.len() >= 16 { 1 } else { 2 },
    }
}

fn names_errors(word: &[u8]) -> bool {
    let begins = |start: &[u8]| word.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start));
    begins(b"err") || begins(b"fail")
}

impl Mask {
    pub fn read(&mut self, line: &str) {
        let mut rest = line.trim().as_bytes();
        self.0.clear();
        // The kernel's level is a number too.
        if let [b'<', level @ b'0'..=b'7', b'>', after @ ..] = rest {
            self.0.push(*level);
            rest = after;
        }
        let (mut last_word, mut numbers_in_a_row): (&[u8], usize) = (b"", 0);
        while let [first, after @ ..] = rest {
            if !is_in_word(*first) {
                rest = after;
                match first {
                    // The same bytes follow as text.
                    b'|' if numbers_in_a_row >= DUMP_WIDTH => return,
                    b' ' | b'\t' if self.0.last() == Some(&b' ') => {}
                    b'\t' => self.0.push(b' '),
                    _ => self.0.push(*first),
                }
                continue;
            }
            let word;
            (word, rest) = rest.split_at(rest.iter().position(|&byte| !is_in_word(byte)).unwrap_or(rest.len()));
            // `errors=0` is good news, and must not hide the one `errors=3`.
            let is_zero = word == b"0" && !matches!(rest, [b'.', b'0'..=b'9', ..]);
            if is_zero && (names_errors(last_word) || rest.strip_prefix(b" ").is_some_and(names_errors)) {
                self.0.push(b'0');
            } else if varies(word) {
                self.push_number();
                numbers_in_a_row += 1;
            } else {
                self.push_word(word);
                numbers_in_a_row = 0;
            }
            last_word = word;
        }
    }

    /// Signs, padding and separators go with it, so that an address or a list of any length is one number.
    fn push_number(&mut self) {
        while matches!(self.0.last(), Some(b' ' | b'+' | b'-' | b'.' | b',' | b':' | b'/' | b'_')) {
            self.0.pop();
        }
        if self.0.last() != Some(&NUMBER) {
            self.0.push(NUMBER);
        }
    }

    fn push_word(&mut self, word: &[u8]) {
        for &byte in word {
            if byte.is_ascii_digit() { self.push_number() } else { self.0.push(byte) }
        }
    }

    /// The same for all lines of a kind.
    pub fn id(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        hasher.write(&self.0);
        hasher.finish()
    }

    /// A line without words counts as one, so that its shape can be rare.
    pub fn words(&self) -> impl Iterator<Item = &[u8]> {
        let whole = Some(&self.0[..]).filter(|mask| !mask.iter().any(|&byte| is_in_word(byte)));
        self.0.split(|&byte| !is_in_word(byte)).filter(|word| !word.is_empty()).chain(whole)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn are_one_kind([one, other]: [&str; 2]) -> bool {
        let id = |line| {
            let mut mask = Mask::default();
            mask.read(line);
            mask.id()
        };
        id(one) == id(other)
    }

    #[test]
    fn numbers_addresses_and_times_make_no_difference() {
        for pair in [
            ["I (9) adc: v=3.3V t=5", "I (123456) adc: v=-12V t=1e-05"],
            ["[    1.500000] eth0: rx 5", "[12345.678901] eth12: rx    100"],
            ["[00:00:01.250,000] <inf> bt: AA:BB:CC:DD:EE:FF", "[10:20:31.000,100] <inf> bt: 01:2b:33:e4:05:66"],
            ["peer 10.0.0.1:80 at 0x3ffb", "peer 192.168.100.20:8080 at 0XDEADBEEF"],
            ["rx: 02 01 06", "rx: ff ab 00 11 de ad be ef"],
            ["size=0688ch ( 26764)", "size=15328h (186824)"],
            ["Mon Jan  4 09:15:02 up", "Tue Feb 12 10:00:00 up"],
            ["job 123e4567-e89b-12d3-a456-426614174000", "job ffffffff-0000-abcd-a456-aaaaaaaaaaaa"],
            ["token k3Jx9Qa2", "token Zz81hT0pQ"],
            ["61 62 63 64 65 66 67 68 |abcdefgh|", "00 01 7a 7a 04 05 06 07 |..zz....|"],
            ["errors=2", "errors=31"],
        ] {
            assert!(are_one_kind(pair), "{pair:?}");
        }
    }

    #[test]
    fn words_levels_and_an_error_count_of_zero_do() {
        for pair in [
            ["E (5) app: x", "D (5) app: x"],
            ["<3>[ 1.0] usb: x", "<6>[ 1.0] usb: x"],
            ["crc bad", "crc 1f"],
            ["link up", "link down"],
            ["温度 5", "湿度 5"],
            ["rx 5 errors=0", "rx 5 errors=3"],
            ["0 failed", "1 failed"],
        ] {
            assert!(!are_one_kind(pair), "{pair:?}");
        }
    }
}
