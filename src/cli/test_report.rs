//! What `uartist test` says of a failure, and of all the runs of a file.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use super::{Cli, items, recording, text};
use crate::scenario::expectation::Unmet;
use crate::scenario::file::Step;
use crate::scenario::secrets::Secrets;

const LOG_LINES: usize = 25;
const OUTPUT_BYTES: usize = 4000;

#[derive(Serialize)]
pub struct Tally {
    file: String,
    pub runs: u32,
    pub failures: Vec<Failure>,
}

#[derive(Serialize)]
pub struct Failure {
    pub run: u32,
    /// From 1; 0 is the connection.
    pub step: usize,
    pub name: String,
    pub line: usize,
    pub message: String,
}

impl Tally {
    pub fn new(path: &Path) -> Self {
        Self { file: path.display().to_string(), runs: 0, failures: Vec::new() }
    }

    pub fn describe(&self) -> String {
        let (file, runs, failed) = (&self.file, self.runs, self.failures.len());
        let mut text = format!("\n{file}: {failed} of {runs} runs failed.");
        let mut by_step = BTreeMap::<usize, Vec<&Failure>>::new();
        for failure in &self.failures {
            by_step.entry(failure.step).or_default().push(failure);
        }
        for (step, failures) in by_step {
            let (Failure { name, line, .. }, count) = (failures[0], failures.len());
            let numbers =
                failures.iter().take(20).map(|failure| failure.run.to_string()).collect::<Vec<_>>().join(", ");
            let _ = write!(text, "\n  {count} at step {step}, line {line}, {name}: in run {numbers}");
        }
        text
    }
}

pub fn tail_of(output: &str) -> String {
    match output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_BYTES)) {
        0 => output.into(),
        cut => format!("[... {cut} bytes before this ...]\n{}", &output[cut..]),
    }
}

fn add_section<'a>(report: &mut String, title: &str, lines: impl Iterator<Item = &'a str>) {
    let lines: String = lines.map(|line| format!("\n  {line}")).collect();
    if !lines.is_empty() {
        let _ = write!(report, "\n{title}:{lines}");
    }
}

/// A port that never opened, or is no console, has no log and no recording.
pub async fn describe_failure(
    cli: &Cli<'_>,
    (path, secrets): (&Path, &Secrets),
    step: &Step,
    unmet: &Unmet,
    output: &str,
    recording: Option<PathBuf>,
) -> String {
    let Unmet { expected, came } = unmet;
    let mut report = format!("{}, line {}\nExpected: {expected}\nGot: {came}", path.display(), step.line);
    add_section(&mut report, "Output", output.lines());
    let port = &step.arguments["port"];
    if !cli.call("serial_status", json!({ "port": port })).await.is_ok_and(|status| status["log_file"].is_string()) {
        return report;
    }
    if let Ok(log) = cli.call("serial_log", json!({ "port": port, "lines": LOG_LINES })).await {
        // Without their times, since a secret may be broken over two lines.
        let (times, lines): (Vec<&str>, Vec<&str>) =
            items(&log["lines"]).map(|line| text(line).split_once("  ").unwrap_or(("", text(line)))).unzip();
        let masked = secrets.mask(&lines.join("\n"));
        let lines: Vec<String> =
            times.iter().zip(masked.split('\n')).map(|(time, line)| format!("{time}  {line}")).collect();
        add_section(&mut report, "The end of the log", lines.iter().map(String::as_str));
    }
    if let Some(file) = recording {
        let _ = match recording::save(cli, port.as_str(), &file, secrets, None).await {
            Ok(_) => write!(report, "\nRecording: {}", file.display()),
            Err(error) => write!(report, "\nNo recording: {error}"),
        };
    }
    report
}
