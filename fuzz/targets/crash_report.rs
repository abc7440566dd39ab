//! Any report is cut to its budget, and any file decodes or gives a warning, whatever stack the report dumps.
#![no_main]

use uartist::crash::repeats::repeated_line;
use uartist::crash::report::{Address, add_line, facts_of, start_of, useful_part};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    assert!(repeated_line(&text).is_none_or(|line| text.matches(line).count() >= 3));
    assert!(useful_part(&text).len() <= 900);
    let (before, after) = text.split_once("FAULT").unwrap_or(("", &text));
    let mut report = start_of(before, "FAULT", false);
    after.lines().for_each(|line| add_line(&mut report, line));
    let (mut facts, file) = (facts_of("FAULT", &report), tempfile::NamedTempFile::new().unwrap());
    facts.addresses.push(Address::Exact(0x10000));
    std::fs::write(&file, input).unwrap();
    let decoded = uartist::crash::elf::decode(file.path(), &facts);
    assert!(decoded.warning.is_some() || !decoded.backtrace.is_empty());
});
