//! Any pattern is compiled or refused, and plain text finds itself unless it has a backspace or a form feed.
#![no_main]

use uartist::base::pattern::text_or_regex;
use uartist::console::observer::check_options;
use uartist::journal::event::Options;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    let _ = check_options(&Options { prompt_regex: Some(text.to_string()), ..Options::default() });
    if (1..1000).contains(&text.len()) {
        let is_found = text_or_regex("wait_for", &text, false).map(|plain| plain.is_match(&text.replace("\r\n", "\n")));
        assert_eq!(is_found.ok(), (!text.contains(['\x08', '\x0c'])).then_some(true));
    }
});
