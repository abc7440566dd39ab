//! Any lines between a recording's first and last are replayed or refused.
#![no_main]

use uartist::recording::{first_line, last_line, replay};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    let count = text.lines().filter(|line| !line.trim().is_empty()).count();
    let start = r#"{"at":0,"event":{"known":{}}}"#;
    let _ = replay(&format!("{}\n{start}\n{text}\n{}", first_line(), last_line(count + 1)));
});
