//! Any lines give a small result, in which each line is accounted for, and a CSV file whose rows are numbers.
#![no_main]

use uartist::readings::csv::Spool;
use uartist::readings::tally::Tally;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (text, mut tally, mut csv) = (String::from_utf8_lossy(input), Tally::new(None, Spool::new().ok()), Vec::new());
    for line in text.lines() {
        tally.add_line(0.0, line).unwrap();
    }
    let result = serde_json::json!(tally.finish(&mut csv).unwrap());
    let counted = result["lines"].as_u64().unwrap() + result["skipped"].as_u64().unwrap_or(0);
    assert!(counted == text.lines().count() as u64 && result.to_string().len() < 16 * 1024);
    for row in String::from_utf8(csv).unwrap().lines().skip(1) {
        assert!(row.split(',').all(|cell| cell.is_empty() || cell.parse::<f64>().is_ok()), "{row}");
    }
});
