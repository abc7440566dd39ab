//! Any text is a scenario with steps, or has a mistake on one of its lines.
#![no_main]

use uartist::scenario::file::{Surroundings, parse};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (config, overrides) = (&Default::default(), &Default::default());
    match parse(text, &Surroundings { config, overrides, default_port: Some("demo"), variable: &|_| None }) {
        Ok(scenario) => assert!(!scenario.steps.is_empty()),
        Err((line, _)) => assert!((1..=text.split('\n').count()).contains(&line)),
    }
});
