//! `uartist config <client>`: what to paste into an MCP client's configuration.

use serde_json::json;

use super::NAME;
use super::clients::{Client, warn_of_a_cached_program};
use crate::base::error::Result;
use crate::host::home::Home;

/// Where it goes is said on standard error, so that the snippet alone can be redirected to a file.
pub fn print(client: Client, home: &Home) -> Result<()> {
    let settings = json!({ client.key(): { NAME: client.server(home)? } });
    let place = match client {
        Client::ClaudeCode => ".mcp.json in the project's folder",
        Client::ClaudeDesktop => "claude_desktop_config.json (Settings, Developer, Edit Config)",
        Client::Cursor => ".cursor/mcp.json in the project's folder, or ~/.cursor/mcp.json",
        Client::Windsurf => {
            "~/.config/devin/mcp_config.json (%APPDATA%\\devin\\mcp_config.json on Windows), or \
             ~/.codeium/windsurf/mcp_config.json for an older Windsurf"
        }
        Client::Vscode => ".vscode/mcp.json in the project's folder",
        Client::Codex => "~/.codex/config.toml",
        Client::Gemini => ".gemini/settings.json in the project's folder, or ~/.gemini/settings.json",
    };
    warn_of_a_cached_program();
    eprintln!("Add this to {place}:");
    crate::cli::say(match client {
        Client::Codex => toml::to_string(&settings).expect("it has no nulls").trim_end().to_owned(),
        _ => format!("{settings:#}"),
    });
    Ok(())
}
