//! What became of each run of a scenario, and the same as JUnit XML.

use std::collections::HashSet;
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

pub struct Run {
    /// The file, and with `--repeat` the run's number.
    pub name: String,
    pub cases: Vec<Case>,
}

impl Run {
    /// Stands for files of which none ran, because one was wrong.
    pub fn refused(reason: &str) -> Self {
        let verdict = Verdict::Failed { summary: reason.into(), report: String::new() };
        let case = Case { name: "check the files".into(), time: Duration::ZERO, verdict, output: String::new() };
        Self { name: "scenarios".into(), cases: vec![case] }
    }
}

pub struct Case {
    pub name: String,
    pub time: Duration,
    pub verdict: Verdict,
    pub output: String,
}

pub enum Verdict {
    Passed,
    Failed { summary: String, report: String },
    NotRun,
}

/// XML can't hold most control characters, and a terminal would obey them.
pub fn visible(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') || matches!(character, '\u{fffe}' | '\u{ffff}') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

pub fn xml_of(runs: &[Run]) -> String {
    let mut report = Report::new("uartist");
    for run in runs {
        let mut suite = TestSuite::new(visible(&run.name));
        let mut names = HashSet::new();
        for case in &run.cases {
            // GitLab shows only one of the cases that have the same name.
            let numbered = (2..).map(|number| format!("{} ({number})", case.name));
            let name = [case.name.clone()].into_iter().chain(numbered).find(|name| names.insert(name.clone()));
            let mut status = TestCaseStatus::success();
            match &case.verdict {
                Verdict::Passed => {}
                Verdict::Failed { summary, report } => {
                    status = TestCaseStatus::non_success(NonSuccessKind::Failure);
                    status.set_message(visible(summary)).set_description(visible(report));
                }
                Verdict::NotRun => {
                    status = TestCaseStatus::skipped();
                    status.set_message("An earlier step failed.");
                }
            }
            let mut test = TestCase::new(visible(&name.unwrap_or_default()), status);
            test.set_classname(visible(&run.name)).set_time(case.time);
            if !case.output.is_empty() {
                test.set_system_out(visible(&case.output));
            }
            suite.add_test_case(test);
        }
        suite.set_time(run.cases.iter().map(|case| case.time).sum());
        report.add_test_suite(suite);
    }
    report.to_string().expect("text is written to memory")
}
