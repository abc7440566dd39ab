//! Changes how people type on a port.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::error::{Error, Result};
use crate::journal::event::ReceivedEnding;
use crate::ops::session::Session;
use crate::ops::{Call, Nothing};
use crate::port::terminal_settings::{Backspace, SentEnding, TerminalSettings};

const LONGEST_COMMAND: usize = 1024;

/// What is left out stays as it is.
#[derive(Deserialize, JsonSchema)]
pub struct SettingsChange {
    port: String,
    enter: Option<SentEnding>,
    received: Option<ReceivedEnding>,
    backspace: Option<Backspace>,
    local_echo: Option<bool>,
    line_mode: Option<bool>,
    #[schemars(length(max = 12))]
    commands: Option<Vec<String>>,
}

pub async fn set_terminal(call: Call, change: SettingsChange) -> Result<Nothing> {
    let port = Session::console(&call, Some(&change.port))?.handle.port;
    let is_line = |command: &String| command.len() <= LONGEST_COMMAND && !command.contains(['\r', '\n']);
    if !change.commands.iter().flatten().all(is_line) {
        return Err(Error::invalid(format!("A saved command is one line of at most {LONGEST_COMMAND} bytes.")));
    }
    let present = port.terminal_settings();
    port.set_terminal_settings(TerminalSettings {
        enter: change.enter.unwrap_or(present.enter),
        received: change.received.unwrap_or(present.received),
        backspace: change.backspace.unwrap_or(present.backspace),
        local_echo: change.local_echo.unwrap_or(present.local_echo),
        line_mode: change.line_mode.or(present.line_mode),
        commands: change.commands.unwrap_or(present.commands),
    })?;
    Ok(Nothing {})
}
