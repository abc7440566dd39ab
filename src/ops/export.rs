//! Notes each call that could be a step of a scenario, without its secrets, and gives them back as one.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{AnyPort, Call, Caller};
use crate::base::error::{Code, Result};
use crate::console::State;
use crate::export::PastCall;
use crate::export::noting::{self, Tool};
use crate::registry::Registry;

const LARGEST_CALL: usize = 64 * 1024;

/// A call that has begun.
pub struct Noted {
    tool: Tool,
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

impl Noted {
    pub fn begin(registry: &Registry, caller: &Caller, tool: Tool, arguments: &Value) -> Self {
        let (name, size) = (noting::port_in(arguments), noting::size_of(arguments));
        let before = registry.find(caller, name.as_deref()).ok().map(|entry| {
            let (port, state) = (&entry.port, entry.port.state());
            let line =
                if state == State::Login { port.observer(|observer| observer.line().into_owned()) } else { None };
            Before { age: port.age(), state, line: line.unwrap_or_default(), writes: port.writes_by(caller.id) }
        });
        let arguments = if size <= LARGEST_CALL { Some(arguments.clone()) } else { None };
        Self { tool, size: size.min(LARGEST_CALL), arguments, name, before }
    }

    pub fn end(self, registry: &Registry, caller: &Caller, result: &Value) {
        let Ok(entry) = registry.find(caller, self.name.as_deref()) else { return };
        let (port, before) = (&entry.port, self.before.unwrap_or_default());
        let writes = port.writes_by(caller.id);
        let tidied = |arguments| noting::tidied(self.tool, arguments, caller.folder(), caller.role.is_command_line());
        let mut call = PastCall {
            tool: self.tool.name,
            arguments: self.arguments.and_then(tidied),
            began: before.age,
            ended: port.age(),
            state_before: before.state,
            line_before: before.line,
            state_after: port.state(),
            has_sent: writes.0 != before.writes.0 || caller.role.is_person() && self.tool.name == "write",
            trouble: None,
            exit_code: None,
            has_failed_lines: false,
        };
        let is_unmarked = port.observer(|observer| observer.far_side.is_proven_shell() && !observer.has_shown_mark());
        noting::add_result(&mut call, result, is_unmarked == Some(true));
        // The rest of a block that has stopped at a request for a password is likely to be that password.
        let holds_unsent_secret = call.trouble.as_deref() == Some("incomplete") && call.state_after == State::Password;
        let has_secret = writes.1 > before.writes.1 || holds_unsent_secret;
        noting::hide_secrets(&mut call, has_secret, |secret| port.variable_for(secret));
        port.keep_call(call, self.size);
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
