//! Any script has a first statement within its lines, and any bytes come back from Python's spelling of them.
#![no_main]

use uartist::spelling::{Dialect, python, statements};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    assert_eq!(python::read_bytes_literal(&python::bytes_literal(input)).unwrap(), input);
    let text = String::from_utf8_lossy(input);
    let _ = python::read_bytes_literal(&text);
    let lines: Vec<&str> = text.lines().collect();
    assert!(lines.iter().filter_map(|line| python::in_ascii(line)).all(|line| line.is_ascii()));
    for dialect in [Dialect::Posix, Dialect::Fish] {
        assert!(statements::length_of_first(&lines, dialect).is_none_or(|length| length <= lines.len()));
    }
});
