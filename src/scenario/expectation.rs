//! What a step expects of its result, and whether that holds. Pure.

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::base::error::{Code, Error, Result};
use crate::base::pattern;
use crate::console::State;

/// These fail a step as an error does, though their result is ok.
const OTHER_TROUBLES: [&str; 4] = ["fault", "reboot", "uncertain", "unfinished"];

#[derive(Default)]
pub struct Expectation {
    text: Option<Regex>,
    rejected: Option<Regex>,
    code: Option<u32>,
    /// The step has `exit_code = false`.
    pub takes_any_code: bool,
    error: Option<String>,
    /// Lines that the step types, whose echo is in its output.
    typed: Vec<String>,
    /// The states in which the step must not leave its command.
    unfinished: Vec<State>,
}

#[derive(Debug, PartialEq)]
pub struct Unmet {
    pub expected: String,
    pub came: String,
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The device's part of any tool's result.
pub fn output_of(result: &Value) -> String {
    if let Some(steps) = result.as_array() {
        let outputs =
            steps.iter().filter(|step| step.get("data").or(step.get("values")).is_some() || step["op"].is_null());
        return outputs.map(output_of).collect::<Vec<_>>().join("\n");
    }
    if let Some(kinds) = result.get("kinds") {
        return items(kinds).filter_map(|kind| kind["example"].as_str()).collect::<Vec<_>>().join("\n");
    }
    match ["output", "screen", "values", "data", "lines"].into_iter().find_map(|field| result.get(field)) {
        Some(Value::String(text)) => text.clone(),
        Some(lines) if lines[0].is_string() => items(lines).filter_map(Value::as_str).collect::<Vec<_>>().join("\n"),
        Some(values @ Value::Array(_)) => values.to_string(),
        _ => result.to_string(),
    }
}

/// Each thing that went wrong, by the name that `expect_error` has for it, and in words.
fn troubles_in(result: &Value) -> Vec<(&str, String)> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    // A script ends at its first error.
    let result = items(result).last().unwrap_or(result);
    let mut troubles = Vec::new();
    if let Some(code) = result["code"].as_str() {
        troubles.push((code, format!("the error {code}: {}", text(&result["message"]))));
    } else if result["matched"] == false && result.get("op").is_none() && result.get("next").is_some() {
        troubles.push(("timeout", "the command ended, and `wait_for` had not appeared".into()));
    } else if result["fields"].as_object().is_some_and(serde_json::Map::is_empty) {
        troubles.push(("mismatch", format!("a capture with no readings: {}", text(&result["warning"]))));
    }
    for alert in items(&result["alerts"]).filter(|alert| alert["kind"] != "reboot") {
        let kind = text(&alert["kind"]);
        let frames: String = items(&alert["backtrace"]).map(|frame| format!("\n  in {}", text(frame))).collect();
        troubles.push((
            if kind == "crash" { "crashed" } else { "fault" },
            format!("a {kind}: {}{frames}", text(&alert["line"])),
        ));
    }
    if let Some(doubt) = result["uncertain"].as_str() {
        troubles.push(("uncertain", format!("an uncertain result: {doubt}")));
    }
    troubles
}

impl Expectation {
    pub fn new(expect: Option<&str>, reject: Option<&str>, code: Option<u32>, error: Option<&str>) -> Result<Self> {
        let compile =
            |key, source: Option<&str>| source.map(|source| pattern::text_or_regex(key, source, true)).transpose();
        let error = error.map(|name| name.trim().to_lowercase());
        if let Some(name) = &error
            && !OTHER_TROUBLES.contains(&name.as_str())
            && serde_json::from_value::<Code>(name.as_str().into()).is_err()
        {
            return Err(Error::invalid(format!(
                "`expect_error` is {name:?}; use an error's code, such as timeout or crashed, or fault, reboot, uncertain or unfinished."
            )));
        }
        Ok(Self {
            text: compile("expect", expect)?,
            rejected: compile("reject", reject)?,
            code,
            error,
            ..Self::default()
        })
    }

    /// A shell that waits for the rest of a command would swallow the later steps, and each would pass.
    pub fn require_whole_command(&mut self) {
        self.unfinished.push(State::Continuation);
    }

    /// For a command that no later step answers.
    pub fn require_no_question(&mut self) {
        self.unfinished.extend([State::Question, State::Password]);
    }

    /// For a command whose end no later step could wait for, and which might yet fail.
    pub fn require_end(&mut self) {
        self.unfinished.push(State::Running);
    }

    fn unfinished_in(&self, result: &Value) -> Option<(&str, String)> {
        let state = State::deserialize(&result["state"]).ok().filter(|state| self.unfinished.contains(state))?;
        let words = match state {
            _ if result["status"] != "ok" => return None,
            State::Continuation => "an unfinished command: the device waits for the rest, as after an open quote",
            State::Running => "an unfinished command: it is still running, and no serial_read step waits for its end",
            _ => "an unfinished command: it asks a question, and no step answers",
        };
        Some(("unfinished", words.into()))
    }

    pub fn ignore_echo_of(&mut self, keys: &str) {
        self.typed
            .extend(keys.split(char::is_control).map(str::trim).filter(|line| !line.is_empty()).map(String::from));
    }

    fn without_echoes(&self, output: &str) -> String {
        let mut lines: Vec<&str> = output.split('\n').collect();
        for typed in &self.typed {
            let before_echo = |line: &str| {
                let before = line.trim_end().strip_suffix(typed.as_str())?;
                if before.ends_with(char::is_alphanumeric) { None } else { Some(before.len()) }
            };
            if let Some(line) = lines.iter_mut().find(|line| before_echo(line).is_some()) {
                *line = &line[..before_echo(line).unwrap_or_default()];
            }
        }
        lines.join("\n")
    }

    pub fn expects_text(&self, text: &str) -> bool {
        self.text.as_ref().is_some_and(|expected| expected.is_match(text))
    }

    /// `restart` tells of one that no step explains.
    pub fn check(&self, result: &Value, restart: Option<String>) -> Result<(), Unmet> {
        let unmet = |expected: String, came: String| Err(Unmet { expected, came });
        let mut troubles = troubles_in(result);
        troubles.extend(self.unfinished_in(result));
        let is_going_down = items(&result["alerts"]).any(|alert| alert["kind"] == "reboot");
        let is_awaited = is_going_down && self.error.as_deref() == Some("reboot");
        troubles.extend(restart.or(is_awaited.then(|| "a restart".into())).map(|words| ("reboot", words)));
        // A crash's report has faults in it, and an error's output is in doubt anyway.
        let is_excused = |name: &str| match self.error.as_deref() {
            Some(expected) => {
                name == expected
                    || name == "fault" && expected == "crashed"
                    || name == "reboot" && expected == "boot_loop"
                    || name == "uncertain" && expected != "fault"
            }
            None => false,
        };
        let came = troubles.iter().map(|(_, words)| words.as_str()).collect::<Vec<_>>().join("\n");
        let is_as_expected =
            self.error.as_ref().is_none_or(|expected| troubles.iter().any(|(name, _)| name == expected));
        if !is_as_expected || troubles.iter().any(|(name, _)| !is_excused(name)) {
            let expected = self.error.as_ref().map_or("no error".into(), |name| format!("the error {name}"));
            return unmet(expected, if came.is_empty() { "no error".into() } else { came });
        }
        let exit_code = result["exit_code"].as_u64().filter(|_| !self.takes_any_code);
        // A system that goes down kills the command that told it to.
        let is_judged = exit_code.is_some_and(|code| code < 128 || !is_going_down) && result["code"].is_null();
        let wanted_code = self.code.or(if is_judged { Some(0) } else { None });
        if let Some(wanted) = wanted_code.filter(|&wanted| exit_code != Some(wanted.into())) {
            return unmet(
                format!("exit code {wanted}"),
                exit_code.map_or("no exit code".into(), |code| format!("exit code {code}")),
            );
        }
        if let Some(line) = items(&result["failed_lines"]).next()
            && self.code.is_none()
            && !(self.takes_any_code && result["exit_code"].is_u64())
            && self.error.is_none()
        {
            return unmet("no line that fails".into(), format!("a failure of line {line}"));
        }
        let output = self.without_echoes(&output_of(result));
        if let Some(text) = self.text.as_ref().filter(|text| !text.is_match(&output)) {
            return unmet(format!("output that matches {text}"), "output that does not".into());
        }
        if let Some(rejected) = &self.rejected {
            let expected = format!("output that does not match {rejected}");
            if let Some(found) = rejected.find(&output) {
                return unmet(
                    expected,
                    format!("{:?} in it", &found.as_str()[..found.as_str().floor_char_boundary(200)]),
                );
            }
            if result.get("kinds").is_some() {
                return unmet(expected, "a summary, which has only examples, and can't be checked".into());
            }
            if let Some(omitted) = result["omitted"].as_u64() {
                return unmet(expected, format!("output of which {omitted} bytes were left out, and can't be checked"));
            }
        }
        Ok(())
    }
}
