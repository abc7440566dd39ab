//! Notes each call that could be a step of a scenario, without its secrets, and gives them back as one.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::catalog::{self, Operation};
use super::{AnyPort, Call, Caller};
use crate::base::arguments;
use crate::base::error::{Code, Result};
use crate::console::State;
use crate::port::Port;
use crate::registry::Registry;
use crate::scenario::export::PastCall;

/// A private operation that does a tool's work is given that tool's name and arguments under this key.
pub const AS_CALLED: &str = "as_called";
const LARGEST_CALL: usize = 64 * 1024;
/// They say nothing about the board.
const NOT_EXPORTED: [&str; 6] = ["web_port", "keep_open", "max_output", "bind", "require_token", "log_dir"];

/// A call that has begun.
pub struct Noted {
    tool: &'static Operation,
    arguments: Option<Value>,
    size: usize,
    name: Option<String>,
    /// None if its port was not open yet.
    before: Option<Before>,
}

#[derive(Default)]
struct Before {
    age: Duration,
    state: State,
    line: String,
    writes: (u64, u64),
}

fn size_of(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 16,
        Value::Array(items) => items.iter().map(size_of).sum(),
        Value::Object(fields) => fields.values().map(size_of).sum(),
        _ => 16,
    }
}

/// The page and HTTP give a file's content. A scenario takes it from a file of that name.
fn as_tools_transfer(request: &Value) -> Value {
    let mut arguments = serde_json::json!({ "local": request["name"].as_str().unwrap_or(if request["direction"] == "get" { "." } else { "file" }) });
    for key in ["direction", "remote", "protocol", "size", "mode", "port"] {
        arguments[key] = request[key].clone();
    }
    serde_json::json!({ "tool": "serial_transfer", "arguments": arguments })
}

impl Noted {
    /// None for a call that would make no step.
    pub fn begin(call: &Call, operation: &'static Operation, arguments: &mut Value) -> Option<Self> {
        let called = if operation.is_private() { arguments.as_object_mut()?.shift_remove(AS_CALLED) } else { None };
        let called =
            called.or_else(|| if operation.name == "transfer" { Some(as_tools_transfer(arguments)) } else { None });
        let (tool, arguments) = match (&called, operation.name) {
            (Some(called), _) => (catalog::find(called["tool"].as_str()?)?, &called["arguments"]),
            (None, "connect_here") => (catalog::find("serial_connect")?, &*arguments),
            (None, "serial_disconnect" | "close") => return None,
            (None, _) if operation.is_private() || operation.is_read_only => return None,
            (None, _) => (operation, &*arguments),
        };
        let (name, size) = (arguments["port"].as_str().map(String::from), size_of(arguments));
        let before = call.registry.find(&call.caller, name.as_deref()).ok().map(|entry| {
            let (port, state) = (&entry.port, entry.port.state());
            let line =
                if state == State::Login { port.observer(|observer| observer.line().into_owned()) } else { None };
            Before { age: port.age(), state, line: line.unwrap_or_default(), writes: port.writes_by(call.caller.id) }
        });
        let arguments = if size <= LARGEST_CALL { Some(arguments.clone()) } else { None };
        Some(Self { tool, size: size.min(LARGEST_CALL), arguments, name, before })
    }

    pub fn end(self, registry: &Registry, caller: &Caller, result: &Value) {
        let Ok(entry) = registry.find(caller, self.name.as_deref()) else { return };
        let (port, before) = (&entry.port, self.before.unwrap_or_default());
        let (writes, result) =
            (port.writes_by(caller.id), result.as_array().and_then(|steps| steps.last()).unwrap_or(result));
        let has_alert = |kind: &str| {
            result["alerts"].as_array().is_some_and(|alerts| alerts.iter().any(|alert| alert["kind"] == kind))
        };
        let trouble = match result["code"].as_str() {
            None if has_alert("crash") => Some("crashed"),
            None if has_alert("fault") => Some("fault"),
            code => code,
        };
        let mut call = PastCall {
            tool: self.tool.name,
            arguments: self.arguments.and_then(|arguments| tidied(self.tool, arguments, caller)),
            began: before.age,
            ended: port.age(),
            state_before: before.state,
            line_before: before.line,
            state_after: port.state(),
            has_sent: writes.0 != before.writes.0 || caller.role.is_person() && self.tool.name == "write",
            trouble: trouble.map(String::from),
            exit_code: result["exit_code"].as_u64(),
            has_failed_lines: !result["failed_lines"][0].is_null(),
        };
        // An answer that was never sent may have been meant as a password.
        if call.trouble.is_some()
            && call.tool == "serial_wait_send"
            && result["matched"] != true
            && let Some(arguments) = &mut call.arguments
        {
            arguments.shift_remove("send_data");
        }
        // A scenario would ask such a shell for the code, and might find a failure that nobody minded.
        let is_unmarked = port.observer(|observer| observer.is_proven_shell() && !observer.has_shown_mark());
        if call.tool == "serial_send"
            && call.exit_code.is_none()
            && is_unmarked == Some(true)
            && let Some(arguments) = &mut call.arguments
        {
            arguments.insert("exit_code".into(), false.into());
        }
        // The rest of a block that has stopped at a request for a password is likely to be that password.
        let holds_unsent_secret = result["code"] == "incomplete" && call.state_after == State::Password;
        hide_secrets(&mut call, writes.1 > before.writes.1 || holds_unsent_secret, port);
        port.keep_call(call, self.size);
    }
}

/// In their proper types, and without those that say nothing.
fn tidied(tool: &Operation, mut arguments: Value, caller: &Caller) -> Option<Map<String, Value>> {
    arguments.as_object_mut()?.retain(|key, _| !NOT_EXPORTED.contains(&key.as_str()));
    let mut arguments: Map<String, Value> = arguments::parse(tool.schema(), arguments).unwrap_or_default();
    arguments.retain(|key, value| {
        key != "port" && (*value != "" || matches!(key.as_str(), "command" | "init_cmd" | "content"))
    });
    if let (Some(Value::String(elf)), Some(folder)) = (arguments.get_mut("elf"), &caller.folder)
        && let Ok(relative) = Path::new(elf).strip_prefix(folder)
    {
        *elf = relative.to_string_lossy().into_owned();
    }
    // `uartist send` always asks, also of a device that would not understand.
    if caller.role.is_command_line() {
        arguments.shift_remove("exit_code");
    }
    Some(arguments)
}

/// Puts the name of a variable in place of each password.
fn hide_secrets(call: &mut PastCall, has_sent_secret: bool, port: &Arc<Port>) {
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
    let variable = port.variable_for(secret).into();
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

#[derive(Serialize, JsonSchema)]
pub struct Exported {
    /// A TOML file.
    scenario: String,
}

pub async fn export(call: Call, request: AnyPort) -> Result<Exported> {
    let port = call.registry.find(&call.caller, request.port.as_deref())?.port;
    let nothing =
        || Code::NotFound.error(format!("No command, wait or transfer has run since {} was opened.", port.name));
    Ok(Exported { scenario: port.scenario().ok_or_else(nothing)? })
}
