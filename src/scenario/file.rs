//! Reads a scenario, and checks all of it without touching a device.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::expectation::Expectation;
use super::secrets::Secrets;
use crate::base::arguments::{self, Fault};
use crate::base::error::{Code, Error};
use crate::base::toml_file::{self, Mistake};
use crate::config::Config;
use crate::console::observer::orders_reboot;
use crate::frames::codec;
use crate::ops::catalog::{self, Family, Operation};

pub const LARGEST_FILE: u64 = 16 << 20;
/// The newest that this version reads. A file that names none is of the first.
const FORMAT: u32 = 1;
const OWN_KEYS: [&str; 6] = ["name", "tool", "expect", "reject", "expect_code", "expect_error"];
/// `login_pass_env = "NAME"` takes `login_pass` from that variable, and so for any text.
const FROM_ENVIRONMENT: &str = "_env";
/// The others, such as `port`, say where and how, and a report needs them. A login's password never leaves the hub.
const MAY_BE_SECRET: [&str; 7] = ["command", "data", "send_data", "trigger", "ascii", "content", "init_cmd"];

pub struct Scenario {
    /// The call that opens the port.
    pub opening: Step,
    pub steps: Vec<Step>,
    pub secrets: Secrets,
}

pub struct Step {
    pub name: String,
    pub line: usize,
    pub operation: &'static Operation,
    pub arguments: Value,
    pub expectation: Expectation,
    /// What it types or puts that came from the environment.
    secrets: Vec<String>,
}

/// What a scenario is read against.
pub struct Surroundings<'a> {
    pub config: &'a Config,
    /// `serial_connect`'s arguments from the command line, which override the file's.
    pub overrides: &'a Map<String, Value>,
    /// For a file that names none.
    pub default_port: Option<&'a str>,
    pub variable: &'a dyn Fn(&str) -> Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct OwnKeys {
    name: Option<String>,
    tool: Option<String>,
    expect: Option<String>,
    reject: Option<String>,
    expect_code: Option<u32>,
    expect_error: Option<String>,
}

fn fault(key: &str, message: impl Into<String>) -> Fault {
    Fault { path: vec![key.into()], code: Code::InvalidArgument, message: message.into() }
}

/// Our errors name the argument that is wrong in backticks, and a script's the step.
fn path_in(error: &Error) -> Vec<String> {
    let mut path = Vec::new();
    if let Some(step) = error.fields.get("step") {
        path.extend(["steps".into(), step.to_string()]);
    }
    path.extend(error.message.split('`').nth(1).into_iter().flat_map(|key| key.split('.')).map(String::from));
    path
}

pub fn parse(text: &str, surroundings: &Surroundings) -> Result<Scenario, Mistake> {
    let line_of = |place: &[String], path: &[String]| toml_file::line_of(text, &[place, path].concat());
    let mistake = |place: &[String], error: Error| (line_of(place, &path_in(&error)), error.message);
    let Value::Object(mut top) = toml_file::parse(text)? else { return Err((1, "this is no table.".into())) };
    let tables = steps_of(&mut top).map_err(|fault| mistake(&[], fault.into()))?;
    top.extend(surroundings.overrides.clone());
    if let Some(port) = surroundings.default_port {
        top.entry("port").or_insert(port.into());
    }
    if surroundings.overrides.contains_key("login_pass") {
        top.shift_remove("login_pass_env");
    }
    let opening = step_of("serial_connect", top.clone(), surroundings).map_err(|error| mistake(&[], error))?;
    // Finding a line parses the file, which a long one can't afford for each step.
    let mut headers = (1..).zip(text.lines()).filter(|(_, line)| line.replace(' ', "").starts_with("[[step]]"));
    let (mut steps, count) = (Vec::new(), tables.len());
    for (index, table) in tables.into_iter().enumerate() {
        let step = read_step(table, &top, index + 1 == count, surroundings)
            .map_err(|error| mistake(&["step".into(), index.to_string()], error))?;
        steps.push(Step { line: headers.next().map_or(1, |header| header.0), ..step });
    }
    let is_binary = steps.iter().all(|step| step.operation.family == Family::Bytes);
    let secrets =
        Secrets::of(&steps.iter().chain([&opening]).flat_map(|step| step.secrets.clone()).collect::<Vec<_>>());
    Ok(Scenario { opening: if is_binary { as_open(opening) } else { opening }, steps, secrets })
}

fn steps_of(top: &mut Map<String, Value>) -> Result<Vec<Map<String, Value>>, Fault> {
    if let Some(format) = top.shift_remove("format")
        && format != FORMAT
        && format.as_str().and_then(|text| text.parse().ok()) != Some(FORMAT)
    {
        return Err(fault("format", format!("is {format}, and this version of uartist reads only {FORMAT}")));
    }
    let misspelled = |key| fault(key, "must be written as [[step]], once for each step");
    match top.shift_remove("step") {
        _ if top.contains_key("steps") => Err(misspelled("steps")),
        Some(Value::Array(steps)) if !steps.is_empty() => steps
            .into_iter()
            .map(|step| if let Value::Object(table) = step { Ok(table) } else { Err(misspelled("step")) })
            .collect(),
        None | Some(Value::Array(_)) => Err(fault("step", "is missing: a scenario needs at least one [[step]]")),
        Some(_) => Err(misspelled("step")),
    }
}

/// A console would answer what looks like a terminal's query, in the middle of a binary protocol.
fn as_open(mut opening: Step) -> Step {
    let open = catalog::find("open").expect("it is a tool");
    let Some(arguments) = opening.arguments.as_object_mut() else { return opening };
    arguments.shift_remove("web_port");
    if arguments.keys().all(|key| open.schema()["properties"].get(key).is_some()) {
        opening.operation = open;
    }
    opening
}

fn read_step(
    mut table: Map<String, Value>,
    top: &Map<String, Value>,
    is_last: bool,
    surroundings: &Surroundings,
) -> Result<Step, Error> {
    let own = OWN_KEYS.into_iter().filter_map(|key| Some((key.to_owned(), table.shift_remove(key)?)));
    let own: OwnKeys = arguments::parse(&arguments::schema_of::<OwnKeys>(), Value::Object(own.collect()))?;
    let tool = own.tool.as_deref().map_or("serial_send", str::trim);
    let operation = catalog::find_public(tool).map_err(|error| Error::invalid(format!("`tool`: {error}")))?;
    let is_same_port = table.get("port").is_none_or(|port| Some(port) == top.get("port"));
    if operation.name == "serial_connect" && is_same_port {
        for (key, value) in top {
            let plain = key.trim_end_matches(FROM_ENVIRONMENT);
            if !table.keys().any(|own| own.trim_end_matches(FROM_ENVIRONMENT) == plain) {
                table.insert(key.clone(), value.clone());
            }
        }
    } else if operation.schema()["properties"].get("port").is_some() {
        table.entry("port").or_insert(top["port"].clone());
    }
    if own.expect_code.is_some() && operation.name == "serial_send" {
        table.entry("exit_code").or_insert(true.into());
    }
    // What is left out of the middle of an output could hold what is expected, or rejected.
    if (own.expect.is_some() || own.reject.is_some()) && operation.schema()["properties"].get("max_output").is_some() {
        table.entry("max_output").or_insert(json!(16 << 20));
    }
    let step = step_of(operation.name, table, surroundings)?;
    let mut expectation =
        Expectation::new(own.expect.as_deref(), own.reject.as_deref(), own.expect_code, own.expect_error.as_deref())?;
    if operation.name == "serial_send" {
        expectation.takes_any_code = step.arguments["exit_code"] == false && own.expect_code.is_none();
        expectation.require_whole_command();
        if is_last {
            expectation.require_no_question();
        }
        // A reboot has no end of its own to wait for.
        if is_last && !step.arguments["command"].as_str().is_some_and(orders_reboot) {
            expectation.require_end();
        }
    }
    for key in ["trigger", "send_data"] {
        if let Some(keys) = step.arguments[key].as_str() {
            let keys = codec::unescape(key, keys, &[], |plain| Ok(plain.into()))?;
            expectation.ignore_echo_of(&String::from_utf8_lossy(&keys));
        }
    }
    Ok(Step { name: own.name.unwrap_or(step.name.clone()), expectation, ..step })
}

fn step_of(tool: &str, table: Map<String, Value>, surroundings: &Surroundings) -> Result<Step, Error> {
    let operation = catalog::find(tool).expect("it is a tool");
    let name = name_of(tool, &table);
    let (mut arguments, mut secrets) = (Map::new(), Vec::new());
    for (key, value) in table {
        let plain = key
            .strip_suffix(FROM_ENVIRONMENT)
            .filter(|plain| operation.schema()["properties"][plain]["type"] == "string");
        let Some(plain) = plain else {
            arguments.insert(key, value);
            continue;
        };
        let variable = value.as_str().ok_or_else(|| fault(&key, "must be the name of a variable"))?;
        let text = (surroundings.variable)(variable)
            .ok_or_else(|| fault(&key, format!("names {variable}, which is not set")))?;
        if MAY_BE_SECRET.contains(&plain) {
            secrets.push(text.clone());
        }
        // A password's backslash is no escape.
        let has_escapes = matches!(plain, "data" | "send_data" | "trigger" | "ascii");
        arguments.insert(plain.into(), if has_escapes { text.replace('\\', "\\\\") } else { text }.into());
    }
    let arguments = Value::Object(arguments);
    operation.check(arguments.clone(), surroundings.config)?;
    Ok(Step { name, line: 1, operation, arguments, expectation: Expectation::default(), secrets })
}

/// From the file's own text, so that no variable's value is shown.
fn name_of(tool: &str, table: &Map<String, Value>) -> String {
    let subject =
        ["command", "action", "wait_for", "data", "remote"].into_iter().find_map(|key| table.get(key)?.as_str());
    let subject = subject.unwrap_or_default().lines().next().unwrap_or_default();
    let subject = &subject[..subject.floor_char_boundary(70)];
    if tool == "serial_send" && !subject.is_empty() {
        subject.into()
    } else {
        format!("{tool} {subject}").trim_end().into()
    }
}
