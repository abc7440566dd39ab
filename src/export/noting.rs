//! Makes a call's arguments and result into what a scenario's step needs, without its secrets. Pure.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::PastCall;
use crate::base::arguments;
use crate::console::State;

/// They say nothing about the board.
const NOT_EXPORTED: [&str; 6] = ["web_port", "keep_open", "max_output", "bind", "require_token", "log_dir"];

#[derive(Clone, Copy)]
pub struct Tool {
    pub name: &'static str,
    pub schema: &'static Value,
}

pub fn port_in(arguments: &Value) -> Option<String> {
    arguments["port"].as_str().map(String::from)
}

/// About as many bytes as it takes.
pub fn size_of(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 16,
        Value::Array(items) => items.iter().map(size_of).sum(),
        Value::Object(fields) => fields.values().map(size_of).sum(),
        _ => 16,
    }
}

/// The page and HTTP give a file's content. A scenario takes it from a file of that name.
pub fn as_tools_transfer(request: &Value) -> Value {
    let unnamed = if request["direction"] == "get" { "." } else { "file" };
    let mut arguments = json!({ "local": request["name"].as_str().unwrap_or(unnamed) });
    for key in ["direction", "remote", "protocol", "size", "mode", "port"] {
        arguments[key] = request[key].clone();
    }
    arguments
}

/// In their proper types, and without those that say nothing. `folder` is the caller's.
pub fn tidied(
    tool: Tool,
    mut arguments: Value,
    folder: Option<&Path>,
    is_command_line: bool,
) -> Option<Map<String, Value>> {
    arguments.as_object_mut()?.retain(|key, _| !NOT_EXPORTED.contains(&key.as_str()));
    let mut arguments: Map<String, Value> = arguments::parse(tool.schema, arguments).unwrap_or_default();
    arguments.retain(|key, value| {
        let is_empty =
            *value == "" && !matches!(key.as_str(), "command" | "init_cmd" | "content") || *value == json!([]);
        key != "port" && !is_empty
    });
    if let (Some(Value::String(elf)), Some(folder)) = (arguments.get_mut("elf"), folder)
        && let Ok(relative) = Path::new(elf).strip_prefix(folder)
    {
        *elf = relative.to_string_lossy().into_owned();
    }
    // `uartist send` always asks, also of a device that would not understand.
    if is_command_line {
        arguments.shift_remove("exit_code");
    }
    Some(arguments)
}

/// Notes how the call ended. `is_unmarked` is for a shell that gives no exit codes by itself.
pub fn add_result(call: &mut PastCall, result: &Value, is_unmarked: bool) {
    let result = result.as_array().and_then(|steps| steps.last()).unwrap_or(result);
    let has_alert =
        |kind: &str| result["alerts"].as_array().is_some_and(|alerts| alerts.iter().any(|alert| alert["kind"] == kind));
    let trouble = match result["code"].as_str() {
        None if has_alert("crash") => Some("crashed"),
        None if has_alert("fault") => Some("fault"),
        None if result["fields"].as_object().is_some_and(Map::is_empty) => Some("mismatch"),
        code => code,
    };
    (call.trouble, call.exit_code) = (trouble.map(String::from), result["exit_code"].as_u64());
    call.has_failed_lines = !result["failed_lines"][0].is_null();
    let Some(arguments) = &mut call.arguments else { return };
    // An answer that was never sent may have been meant as a password.
    if trouble.is_some() && call.tool == "serial_wait_send" && result["matched"] != true {
        arguments.shift_remove("send_data");
    }
    // A scenario would ask such a shell for the code, and might find a failure that nobody minded.
    if call.tool == "serial_send" && call.exit_code.is_none() && is_unmarked {
        arguments.insert("exit_code".into(), false.into());
    }
}

/// Puts the name of a variable in place of each password.
pub fn hide_secrets(call: &mut PastCall, has_sent_secret: bool, variable_for: impl Fn(&str) -> String) {
    let Some(arguments) = &mut call.arguments else { return };
    let key = match call.tool {
        "serial_connect" => "login_pass",
        _ if !has_sent_secret => return,
        "serial_send" => "command",
        "serial_raw" => "data",
        "serial_wait_send" if call.state_before != State::Password => "send_data",
        _ => return call.arguments = None,
    };
    let Some(Value::String(given)) = arguments.shift_remove(key) else { return };
    let mut secret = given.as_str();
    if key != "login_pass" {
        secret = secret.trim_end_matches(['\r', '\n']);
    }
    if matches!(key, "data" | "send_data") {
        secret = secret.trim_end_matches("\\n").trim_end_matches("\\r");
    }
    if key != "login_pass" && secret.contains(['\r', '\n']) {
        return call.arguments = None;
    }
    let variable = variable_for(secret).into();
    match key {
        // A named device's password stays in `config.toml`.
        "login_pass" if !arguments.contains_key("login_user") => {}
        "data" if secret != given => {
            call.tool = "serial_send";
            arguments.insert("command_env".into(), variable);
        }
        _ => {
            if key == "send_data" && secret != given {
                arguments.insert("enter".into(), true.into());
            }
            arguments.insert(format!("{key}_env"), variable);
        }
    }
}
