//! Hex and escapes: any text is read or refused, and all bytes come back as they went.
#![no_main]

use uartist::frames::codec::Format;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    for format in [Format::Hex, Format::Ascii] {
        assert_eq!(format.decode("data", &format.encode(input)).unwrap(), input);
        assert!(format.decode("data", &text).map_or(0, |bytes| bytes.len()) <= text.len());
    }
    if !text.contains('\\') {
        assert_eq!(Format::Ascii.decode("data", &text).unwrap(), text.as_bytes());
    }
});
