//! Any report is cut to its budget, and any file decodes or gives a warning.
#![no_main]

use uartist::crash::report::{Address, facts_in, useful_part};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    assert!(useful_part(&text).len() <= 900);
    let (mut facts, file) = (facts_in(&text), tempfile::NamedTempFile::new().unwrap());
    facts.addresses.push(Address::Exact(0x10000));
    std::fs::write(&file, input).unwrap();
    let decoded = uartist::crash::elf::decode(file.path(), &facts);
    assert!(decoded.warning.is_some() || !decoded.backtrace.is_empty());
});
