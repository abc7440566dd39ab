//! Any lines give a small summary and a small output, in both of which each line is shown or counted.
#![no_main]

use uartist::sift::filter::Filter;
use uartist::sift::kinds::Kinds;
use uartist::sift::rows::{Layout, Line};
use uartist::sift::summary::{SUMMARY_BUDGET, summarize};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (text, mut kinds) = (String::from_utf8_lossy(input), Kinds::default());
    text.lines().for_each(|line| kinds.add(line, ()));
    let summary = summarize(kinds, (50, SUMMARY_BUDGET), |kind| (kind.example.clone(), ()));
    let summary = serde_json::json!(summary);
    let listed: u64 = summary["kinds"].as_array().unwrap().iter().map(|kind| kind["count"].as_u64().unwrap()).sum();
    assert_eq!(listed + summary["hidden"].as_u64().unwrap_or(0), text.lines().count() as u64);
    assert!(summary.to_string().len() < 2000);

    let lines: Vec<Line> =
        (0..).zip(text.lines()).map(|(offset, text)| Line { text, port: 0, offset, time: None }).collect();
    let filter = Filter::new(Some("[a-m]"), Some("z"), input.len() % 3).unwrap();
    let layout = Layout { filter, times: None, ports: Vec::new(), budget: 200, pages: input.len().is_multiple_of(2) };
    let output = layout.lay_out(&lines, None);
    assert!(output.text.len() <= 200 && output.notable.len() <= 5 && output.hidden <= lines.len() as u64);
});
