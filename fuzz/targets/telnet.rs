//! Any stream decodes the same however it is cut, and escaped data comes back whole.
#![no_main]

use uartist::link::telnet::{Decoder, Part, escape};

fn bytewise(parts: impl IntoIterator<Item = Part>) -> Vec<Part> {
    let split = |part| match part {
        Part::Data(bytes) => bytes.into_iter().map(|byte| Part::Data(vec![byte])).collect(),
        message => vec![message],
    };
    parts.into_iter().flat_map(split).collect()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut decoder = Decoder::default();
    let in_pieces = bytewise(input.chunks(input.len() % 5 + 1).flat_map(|chunk| decoder.feed(chunk)));
    assert_eq!(bytewise(Decoder::default().feed(input)), in_pieces);
    assert_eq!(bytewise(Decoder::default().feed(&escape(input))), bytewise([Part::Data(input.into())]));
});
