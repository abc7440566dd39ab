//! `uartist test`: runs scenarios, step by step, through the tools themselves.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::test_report::{Failure, Tally, describe_failure, tail_of};
use super::{Cli, items, printable, say, text, told_to_end};
use crate::base::error::{Code, Error, Result};
use crate::config::Config;
use crate::ops::Cancel;
use crate::ops::catalog::Family;
use crate::scenario::expectation::{Unmet, output_of};
use crate::scenario::file::{self, LARGEST_FILE, Scenario, Step, Surroundings};
use crate::scenario::junit::{self, Case, Run, Verdict};
use crate::scenario::restarts::Restarts;
use crate::scenario::secrets::Secrets;

const EXIT_INTERRUPTED: i32 = 130;
/// For each file. Later failures of a long `--repeat` would only fill the disk.
const MOST_RECORDINGS: usize = 5;

struct Runner<'a> {
    cli: &'a Cli<'a>,
    interrupted: CancellationToken,
    /// Where the recordings of failures go.
    folder: &'a Path,
    repeat: u32,
}

pub async fn run(cli: &Cli<'_>, paths: &[PathBuf], repeat: u32, junit_path: Option<&Path>) -> Result<i32> {
    if let Some(path) = junit_path {
        check_is_no_scenario(path, paths)?;
    }
    let write_junit = |runs: &[Run]| {
        let Some(path) = junit_path else { return Ok(()) };
        let written = std::fs::create_dir_all(path.parent().unwrap_or(path))
            .and_then(|()| std::fs::write(path, junit::xml_of(runs)));
        written.map_err(|cause| Error::io(format_args!("write {}", path.display()), &cause))
    };
    // Now, so that a wrong path costs no run, and no older report passes for this one.
    write_junit(&[])?;
    let scenarios = match read_all(cli, paths).await {
        Ok(scenarios) => scenarios,
        Err(error) => return write_junit(&[Run::refused(&error.message)]).and(Err(error)),
    };
    let folder = junit_path.and_then(Path::parent).unwrap_or(Path::new(""));
    let runner = Runner { cli, interrupted: CancellationToken::new(), folder, repeat };
    let (ended, interrupted) = (told_to_end(), runner.interrupted.clone());
    tokio::spawn(async move {
        ended.await;
        interrupted.cancel();
        told_to_end().await;
        std::process::exit(EXIT_INTERRUPTED);
    });

    let (mut runs, mut tallies) = (Vec::new(), Vec::new());
    for (path, scenario) in paths.iter().zip(&scenarios) {
        let mut tally = Tally::new(path);
        while tally.runs < repeat && !runner.interrupted.is_cancelled() {
            let run = runner.run_once(path, scenario, &mut tally).await;
            if junit_path.is_some() {
                runs.push(run);
            }
        }
        tallies.push(tally);
        // The next file may want the port with other settings.
        let _ = cli.call("leave", json!({})).await;
    }
    write_junit(&runs)?;
    let has_failed = tallies.iter().any(|tally| !tally.failures.is_empty());
    let summary =
        json!({ "status": "ok", "passed": !has_failed && !runner.interrupted.is_cancelled(), "files": tallies });
    cli.print(&summary, || tallies.iter().map(Tally::describe).collect());
    Ok(if runner.interrupted.is_cancelled() { EXIT_INTERRUPTED } else { i32::from(has_failed) })
}

/// With the report's name forgotten, `--junit *.toml` would write over the first scenario.
fn check_is_no_scenario(report: &Path, scenarios: &[PathBuf]) -> Result<()> {
    let is_given = report
        .canonicalize()
        .is_ok_and(|real| scenarios.iter().flat_map(|path| path.canonicalize()).any(|path| path == real));
    if is_given || report.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml")) {
        let report = report.display();
        return Err(Error::invalid(format!(
            "--junit would write over the scenario {report}. Name a report, such as report.xml."
        )));
    }
    Ok(())
}

/// Every file is checked before any is run.
async fn read_all(cli: &Cli<'_>, paths: &[PathBuf]) -> Result<Vec<Scenario>> {
    let mut overrides = cli.connect_arguments().as_object().cloned().unwrap_or_default();
    overrides.retain(|_, value| !value.is_null());
    let mut status = Value::Null;
    if crate::hub::presence::running(cli.home).is_some() {
        status = cli.call("serial_status", json!({})).await?;
    }
    let config = Config::load(&cli.home.config)?;
    let variable = |name: &str| std::env::var(name).ok();
    let surroundings = Surroundings {
        config: &config,
        overrides: &overrides,
        default_port: status["port"].as_str(),
        variable: &variable,
    };
    let read = |path: &PathBuf| {
        let unreadable = |cause| Error::io(format_args!("read {}", path.display()), &cause);
        if path.metadata().map_err(unreadable)?.len() > LARGEST_FILE {
            return Err(Code::TooLarge.error(format!("{} is over the limit of {LARGEST_FILE} bytes.", path.display())));
        }
        let bytes = std::fs::read(path).map_err(unreadable)?;
        file::parse(&encoding_rs::UTF_8.decode(&bytes).0, &surroundings)
            .map_err(|(line, message)| Error::invalid(format!("{}, line {line}: {message}", path.display())))
    };
    paths.iter().map(read).collect()
}

impl Runner<'_> {
    fn show(&self, line: &str) {
        if !self.cli.is_json {
            say(junit::visible(line));
        }
    }

    async fn call(&self, step: &Step) -> (Value, Duration) {
        let (began, cancel) = (Instant::now(), Cancel::with_token(self.interrupted.child_token()));
        (self.cli.call_with(step.operation.name, step.arguments.clone(), cancel).await, began.elapsed())
    }

    async fn add_new_alerts(&self, port: &Value, result: &mut Value) {
        // It fails on a port that is closed or is no console, which has no alerts.
        let Ok(news) = self.cli.call("new_alerts", json!({ "port": port })).await else { return };
        let last = if let Value::Array(steps) = result { steps.last_mut() } else { Some(result) };
        if let Some(last) = last.filter(|_| !news["alerts"].is_null()) {
            last["alerts"] = items(&last["alerts"]).chain(items(&news["alerts"])).cloned().collect();
        }
    }

    async fn run_once(&self, path: &Path, scenario: &Scenario, tally: &mut Tally) -> Run {
        tally.runs += 1;
        let number = if self.repeat > 1 { format!(", run {} of {}", tally.runs, self.repeat) } else { String::new() };
        let mut run = Run { name: format!("{}{number}", path.display()), cases: Vec::new() };
        self.show(&run.name);
        let (port, mut has_failed, mut reads_bytes) = (&scenario.opening.arguments["port"], false, false);
        let mut restarts = Restarts::default();
        for (index, step) in [&scenario.opening].into_iter().chain(&scenario.steps).enumerate() {
            let name = if index == 0 { "connect".into() } else { step.name.clone() };
            let mut case = Case { name, time: Duration::ZERO, verdict: Verdict::NotRun, output: String::new() };
            if !has_failed {
                let mut result;
                (result, case.time) = self.call(step).await;
                case.output = tail_of(&scenario.secrets.mask(&output_of(&result)));
                // Some tools tell of no crash, and after the last step no other would.
                if step.operation.name == "serial_capture" || index == scenario.steps.len() {
                    self.add_new_alerts(step.arguments.get("port").unwrap_or(port), &mut result).await;
                }
                let checked = step.expectation.check(&result, restarts.unexplained(step, &result));
                case.verdict =
                    self.judge((path, &scenario.secrets), (index, step), &case, (&result, checked), tally).await;
                has_failed = !matches!(case.verdict, Verdict::Passed);
                if step.operation.family == Family::Bytes && step.arguments["port"] == *port {
                    reads_bytes = step.operation.name != "close";
                }
            }
            if index > 0 || has_failed {
                run.cases.push(case);
            }
        }
        if has_failed {
            let _ = self.cli.call("wind_up", json!({ "port": port })).await;
        }
        // What a console prints until the next run is no answer to that run's script.
        if reads_bytes && scenario.opening.operation.family == Family::Console {
            let _ = self.cli.call("close", json!({ "port": port })).await;
        }
        run
    }

    /// `index` counts from the opening of the port.
    async fn judge(
        &self,
        (path, secrets): (&Path, &Secrets),
        (index, step): (usize, &Step),
        case: &Case,
        (result, checked): (&Value, Result<(), Unmet>),
        tally: &mut Tally,
    ) -> Verdict {
        let label = format!("{} ({:.1} s)", case.name, case.time.as_secs_f64());
        let Err(unmet) = checked else {
            match text(&result["web_url"]) {
                _ if index > 0 => self.show(&format!("  ok    {label}")),
                url if !url.is_empty() && tally.runs == 1 => self.show(&format!("  Watch it at {url}")),
                _ => {}
            }
            if let Some(warning) = result["warning"].as_str() {
                eprintln!("uartist: {}", printable(&secrets.mask(warning)));
            }
            return Verdict::Passed;
        };
        if self.interrupted.is_cancelled() {
            self.show(&format!("  Interrupted: {label}"));
            return Verdict::Failed { summary: "Interrupted".into(), report: String::new() };
        }
        let mut recording = None;
        if tally.failures.len() < MOST_RECORDINGS {
            let stem = path.file_stem().unwrap_or_default().display();
            let number = if self.repeat > 1 { format!("-{}", tally.runs) } else { String::new() };
            recording = Some(self.folder.join(format!("{stem}-failure{number}.jsonl")));
        }
        let unmet = Unmet { came: secrets.mask(&unmet.came), ..unmet };
        let report = describe_failure(self.cli, (path, secrets), step, &unmet, &case.output, recording).await;
        self.show(&format!(
            "  FAIL  {label}\n{}",
            report.lines().map(|line| format!("        {line}\n")).collect::<String>()
        ));
        let summary = format!("Expected {}, and got {}", unmet.expected, unmet.came.lines().next().unwrap_or_default());
        tally.failures.push(Failure {
            run: tally.runs,
            step: index,
            name: case.name.clone(),
            line: step.line,
            message: summary.clone(),
        });
        Verdict::Failed { summary, report }
    }
}
