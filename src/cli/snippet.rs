//! `uartist config <client>`: what to paste into an MCP client's configuration.

use std::collections::BTreeSet;

use clap::ValueEnum;
use serde_json::json;

use crate::base::error::{Error, Result};
use crate::config::Config;
use crate::host::home::Home;
use crate::link::labgrid;

/// It moved when Windsurf became Devin Desktop.
const WINDSURF_FILE: &str = "~/.config/devin/mcp_config.json (%APPDATA%\\devin\\mcp_config.json on Windows), or \
    ~/.codeium/windsurf/mcp_config.json for an older Windsurf";

#[derive(Clone, Copy, ValueEnum)]
pub enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    Windsurf,
    Vscode,
    Codex,
}

/// Where it goes is said on standard error, so that the snippet alone can be redirected to a file.
pub fn print(client: Client, home: &Home) -> Result<()> {
    let program = std::env::current_exe().map_err(|cause| Error::io("find this program's path", &cause))?;
    let program = program.to_string_lossy();
    let mut server = json!({ "type": "stdio", "command": program, "args": ["mcp"] });
    // Clients don't pass it on, and the agent would then get another hub than this terminal has.
    if let Some(folder) = std::env::var_os("UARTIST_HOME").and_then(|folder| std::path::absolute(folder).ok()) {
        server["env"] = json!({ "UARTIST_HOME": folder.to_string_lossy() });
    }
    let variables = wanted_variables(home);
    if matches!(client, Client::Codex) && !variables.is_empty() {
        // Codex passes on no others.
        server["env_vars"] = json!(variables);
    }
    // The other clients take a server with a `command` to be on stdio.
    if !matches!(client, Client::Vscode | Client::Cursor) {
        server.as_object_mut().and_then(|server| server.shift_remove("type"));
    }
    let under = |key: &str| json!({ key: { "uartist": server } });
    let usual = || format!("{:#}", under("mcpServers"));
    let (place, snippet) = match client {
        Client::ClaudeCode => (".mcp.json in the project's folder", usual()),
        Client::ClaudeDesktop => ("claude_desktop_config.json (Settings, Developer, Edit Config)", usual()),
        Client::Cursor => (".cursor/mcp.json in the project's folder, or ~/.cursor/mcp.json", usual()),
        Client::Windsurf => (WINDSURF_FILE, usual()),
        Client::Vscode => (".vscode/mcp.json in the project's folder", format!("{:#}", under("servers"))),
        Client::Codex => ("~/.codex/config.toml", toml::to_string(&under("mcp_servers")).expect("it has no nulls")),
    };
    if is_in_a_cache(&program) {
        eprintln!(
            "This copy of uartist is in the cache of uvx or npx, and goes when that is cleaned. \
             `uv tool install` or `npm install --global` gives it a lasting path."
        );
    }
    eprintln!("Add this to {place}:");
    super::say(snippet.trim_end());
    Ok(())
}

/// Those that `uartist mcp` needs from the user's environment.
fn wanted_variables(home: &Home) -> BTreeSet<String> {
    let devices = Config::load(&home.config).unwrap_or_default().devices.into_values();
    let labgrids = labgrid::Client::of_this_process().lab_variables().into_iter().map(Into::into);
    devices.filter_map(|device| device.login_pass_env).chain(labgrids).collect()
}

fn is_in_a_cache(program: &str) -> bool {
    program.split(['/', '\\']).any(|folder| folder == "_npx" || folder.starts_with("archive-v"))
}
