//! Any pattern is compiled or refused, and plain text always finds itself.
#![no_main]

use uartist::base::pattern::text_or_regex;
use uartist::console::observer::check_options;
use uartist::journal::event::Options;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    let _ = check_options(&Options { prompt_regex: Some(text.to_string()), ..Options::default() });
    if (1..1000).contains(&text.len()) {
        assert!(text_or_regex("wait_for", &text, false).unwrap().is_match(&text.replace("\r\n", "\n")));
    }
});
