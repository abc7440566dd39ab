//! What each MCP client needs: where its files are, and how it spells a server.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::{Value, json};

use crate::base::error::{Code, Error, Result};
use crate::config::Config;
use crate::host::home::Home;
use crate::link::labgrid;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Client {
    #[value(alias = "claude")]
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    #[value(alias = "devin")]
    Windsurf,
    #[value(alias = "code", alias = "vs-code")]
    Vscode,
    Codex,
    #[value(alias = "gemini-cli")]
    Gemini,
}

/// Where a client keeps what applies to all of a user's projects.
pub struct Places {
    /// It is there once the client has run.
    pub folder: PathBuf,
    pub servers: PathBuf,
    pub skills: Option<PathBuf>,
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(Into::into)
}

/// Where desktop applications keep their settings.
fn application_data(home: &Path) -> PathBuf {
    if cfg!(windows) {
        variable("APPDATA").unwrap_or(home.join("AppData").join("Roaming"))
    } else if cfg!(target_os = "macos") {
        home.join("Library/Application Support")
    } else {
        variable("XDG_CONFIG_HOME").unwrap_or(home.join(".config"))
    }
}

/// The Windows package reads a private copy of its settings, and not the one that its Edit Config opens.
fn packaged_claude_folder() -> Option<PathBuf> {
    let mut packages = variable("LOCALAPPDATA")?.join("Packages").read_dir().ok()?.flatten();
    let package = packages.find(|package| package.file_name().to_string_lossy().starts_with("Claude_"))?;
    Some(package.path().join("LocalCache").join("Roaming").join("Claude")).filter(|folder| folder.is_dir())
}

impl Client {
    pub fn title(self) -> &'static str {
        ["Claude Code", "Claude Desktop", "Cursor", "Windsurf", "VS Code", "Codex", "Gemini CLI"][self as usize]
    }

    /// The name of its program on the `PATH`.
    pub fn program(self) -> &'static str {
        ["claude", "claude-desktop", "cursor", "windsurf", "code", "codex", "gemini"][self as usize]
    }

    /// The key under which its servers stand.
    pub fn key(self) -> &'static str {
        match self {
            Self::Vscode => "servers",
            Self::Codex => "mcp_servers",
            _ => "mcpServers",
        }
    }

    pub fn places(self) -> Result<Places> {
        let home = std::env::home_dir().ok_or_else(|| Code::Config.error("This account has no home folder."))?;
        let within = |folder: PathBuf, file: &str| Places {
            servers: folder.join(file),
            skills: Some(folder.join("skills")),
            folder,
        };
        Ok(match self {
            Self::ClaudeCode => match variable("CLAUDE_CONFIG_DIR") {
                Some(folder) => within(folder, ".claude.json"),
                None => Places { servers: home.join(".claude.json"), ..within(home.join(".claude"), "") },
            },
            Self::ClaudeDesktop => {
                let folder = packaged_claude_folder().unwrap_or(application_data(&home).join("Claude"));
                Places { skills: None, ..within(folder, "claude_desktop_config.json") }
            }
            Self::Cursor => within(home.join(".cursor"), "mcp.json"),
            Self::Windsurf => {
                // It moved when Windsurf became Devin Desktop.
                let new = if cfg!(windows) { application_data(&home) } else { home.join(".config") }.join("devin");
                let old = home.join(".codeium").join("windsurf");
                within(if old.is_dir() && !new.is_dir() { old } else { new }, "mcp_config.json")
            }
            Self::Vscode => {
                let skills = Some(home.join(".copilot").join("skills"));
                Places { skills, ..within(application_data(&home).join("Code").join("User"), "mcp.json") }
            }
            Self::Codex => within(variable("CODEX_HOME").unwrap_or(home.join(".codex")), "config.toml"),
            Self::Gemini => within(variable("GEMINI_CLI_HOME").unwrap_or(home).join(".gemini"), "settings.json"),
        })
    }

    /// The entry that starts this very program.
    pub fn server(self, home: &Home) -> Result<Value> {
        let program = std::env::current_exe().map_err(|cause| Error::io("find this program's path", &cause))?;
        let mut server = match self {
            // They may start it in the home folder, and want to be told that it is on stdio.
            Self::Cursor | Self::Vscode => {
                let args = ["mcp", "--folder", "${workspaceFolder}"];
                json!({ "type": "stdio", "command": program.to_string_lossy(), "args": args })
            }
            _ => json!({ "command": program.to_string_lossy(), "args": ["mcp"] }),
        };
        // Clients don't pass it on, and the agent would then get another hub than this terminal has.
        if variable("UARTIST_HOME").is_some() {
            server["env"]["UARTIST_HOME"] = home.state.to_string_lossy().into();
        }
        let variables = wanted_variables(home);
        match self {
            // It passes on no others.
            Self::Codex if !variables.is_empty() => server["env_vars"] = json!(variables),
            // It withholds those whose names suggest a secret.
            Self::Gemini => variables.iter().for_each(|name| server["env"][name] = format!("${name}").into()),
            _ => {}
        }
        Ok(server)
    }
}

/// Those that `uartist mcp` needs from the user's environment.
fn wanted_variables(home: &Home) -> BTreeSet<String> {
    let devices = Config::load(&home.config).unwrap_or_default().devices.into_values();
    let labgrids = labgrid::Client::of_this_process().lab_variables().into_iter().map(Into::into);
    devices.filter_map(|device| device.login_pass_env).chain(labgrids).collect()
}

pub fn warn_of_a_cached_program() {
    let is_cache = |folder: &str| folder == "_npx" || folder.starts_with("archive-v");
    if std::env::current_exe().is_ok_and(|program| program.to_string_lossy().split(['/', '\\']).any(is_cache)) {
        eprintln!(
            "This copy of uartist is in the cache of uvx or npx, and goes when that is cleaned. \
             `uv tool install` or `npm install --global` gives it a lasting path."
        );
    }
}
