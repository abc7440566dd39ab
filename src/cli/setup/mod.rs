//! `uartist setup`: adds the server and the skill to MCP clients, or takes them out again.

mod clients;
pub mod settings;
pub mod snippet;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::ValueEnum;
use serde_json::{Map, Value, json};

use super::{Cli, items, text};
use crate::base::error::{Code, Error, Result};
use crate::host::file;
pub use clients::Client;
use settings::Settings;

/// Of our server and our skill.
const NAME: &str = "uartist";
const SKILL: &str = include_str!("../../../skills/uartist/SKILL.md");
/// A client's settings may come to hold its secrets.
const PRIVATE_UMASK: u32 = 0o077;

pub(super) fn run(cli: &Cli<'_>, named: &[Client], removes: bool) -> Result<i32> {
    let is_found = |client: &Client| {
        which::which(client.program()).is_ok()
            || client.places().is_ok_and(|places| places.folder.is_dir() || places.servers.is_file())
    };
    let all = Client::value_variants().iter().copied();
    let clients: Vec<Client> =
        all.filter(|one| if named.is_empty() { is_found(one) } else { named.contains(one) }).collect();
    if clients.is_empty() {
        return Err(Code::NotFound.error("No MCP client was found. Name one, as in `uartist setup claude-code`."));
    }
    if !removes {
        clients::warn_of_a_cached_program();
    }
    let (mut results, mut lines) = (Vec::new(), Vec::new());
    for client in clients {
        let changed = if removes { remove(client) } else { add(cli, client) };
        let title = client.title();
        lines.push(match &changed {
            Ok(files) if files.is_empty() => format!("{title}: nothing to change."),
            Ok(files) => {
                format!("{title}: {} {}", if removes { "removed from" } else { "set up in" }, files.join(" and "))
            }
            Err(error) => format!("{title}: {error}"),
        });
        results.push(match changed {
            Ok(files) => json!({ "client": title, "changed": files }),
            Err(error) => json!({ "client": title, "message": error.message }),
        });
    }
    if results.iter().any(|result| items(&result["changed"]).next().is_some()) {
        lines.push("A client that is running must be restarted.".into());
    }
    let is_well = results.iter().all(|result| result["message"].is_null());
    cli.print(&json!({ "status": if is_well { "ok" } else { "error" }, "clients": results }), || lines.join("\n"));
    Ok(i32::from(!is_well))
}

/// Returns the files that have changed.
fn add(cli: &Cli<'_>, client: Client) -> Result<Vec<String>> {
    let (places, server) = (client.places()?, client.server(cli.home)?);
    let before = ClientFile::read(client, &places.servers)?.entry();
    if before.is_null() {
        run_own_command(client, &places.folder, &adding_arguments(client, &server))?;
    }
    let mut file = ClientFile::read(client, &places.servers)?;
    let changes = changes(&file.entry(), &server);
    if !changes.is_empty() {
        file.settings.set(client.key(), &changes);
        file.write()?;
    }
    let mut changed = Vec::from_iter((file.entry() != before).then_some(places.servers));
    if let Some(skill) = places.skills.map(skill_in).filter(|skill| std::fs::read(skill).ok() != Some(SKILL.into())) {
        replace(&skill, SKILL)?;
        changed.push(skill);
    }
    Ok(changed.iter().map(|path| path.display().to_string()).collect())
}

fn remove(client: Client) -> Result<Vec<String>> {
    let (places, mut changed) = (client.places()?, Vec::new());
    if !ClientFile::read(client, &places.servers)?.entry().is_null() {
        run_own_command(client, &places.folder, &removing_arguments(client))?;
        let mut file = ClientFile::read(client, &places.servers)?;
        if !file.entry().is_null() {
            file.settings.remove(client.key());
            file.write()?;
        }
        changed.push(places.servers);
    }
    if let Some(skill) = places.skills.map(skill_in).filter(|skill| skill.is_file()) {
        std::fs::remove_file(&skill).map_err(|cause| Error::io(format_args!("remove {}", skill.display()), &cause))?;
        // It stays if the user has put more in it.
        let _ = skill.parent().map(std::fs::remove_dir);
        changed.push(skill);
    }
    Ok(changed.iter().map(|path| path.display().to_string()).collect())
}

fn skill_in(skills: PathBuf) -> PathBuf {
    skills.join(NAME).join("SKILL.md")
}

/// The fields that `present` needs to become `wanted`. What a user has added stays, their arguments too.
fn changes(present: &Value, wanted: &Value) -> Map<String, Value> {
    let change = |(name, value): (&String, &Value)| {
        let (old, has) = (&present[name], |one: &Value| items(&present[name]).any(|other| other == one));
        let new = match value {
            Value::Object(_) => Some(changes(old, value)).filter(|inner| !inner.is_empty())?.into(),
            Value::Array(_) if name == "args" && old[0] == "mcp" && has(&"--folder".into()) => return None,
            Value::Array(_) if name == "args" && old[0] != "mcp" => value.clone(),
            Value::Array(list) => items(old).chain(list.iter().filter(|one| !has(one))).cloned().collect(),
            _ => value.clone(),
        };
        (new != *old).then(|| (name.clone(), new))
    };
    wanted.as_object().into_iter().flatten().filter_map(change).collect()
}

/// Empty for a client whose command can't be used. VS Code's can't remove, and Gemini's writes the values of other
/// servers' variables into the file.
fn adding_arguments(client: Client, server: &Value) -> Vec<String> {
    let words = |words: &[&str]| words.iter().map(ToString::to_string).collect();
    match client {
        Client::ClaudeCode => words(&["mcp", "add-json", "--scope", "user", NAME, &server.to_string()]),
        Client::Codex => words(&["mcp", "add", NAME, "--", text(&server["command"]), "mcp"]),
        _ => Vec::new(),
    }
}

fn removing_arguments(client: Client) -> Vec<String> {
    match client {
        Client::ClaudeCode => ["mcp", "remove", "--scope", "user", NAME].map(Into::into).into(),
        Client::Codex => ["mcp", "remove", NAME].map(Into::into).into(),
        _ => Vec::new(),
    }
}

/// A client that is running may be writing its file too, and its own command knows how to share that.
fn run_own_command(client: Client, folder: &Path, arguments: &[String]) -> Result<()> {
    let Some(program) = which::which(client.program()).ok().filter(|_| !arguments.is_empty()) else { return Ok(()) };
    let unrun = |cause| Error::io(format_args!("run {}", program.display()), &cause);
    crate::host::home::create_private_folder(folder).map_err(unrun)?;
    let output = Command::new(&program).args(arguments).stdin(Stdio::null()).output().map_err(unrun)?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
    Err(Code::Config.error(format!("`{} {}` has failed: {said}", client.program(), arguments[..2].join(" "))))
}

struct ClientFile<'a> {
    path: &'a Path,
    key: &'static str,
    settings: Settings,
    /// Its byte order mark and line endings stay.
    original: String,
}

impl<'a> ClientFile<'a> {
    fn read(client: Client, path: &'a Path) -> Result<Self> {
        let text = match std::fs::read_to_string(path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => String::new(),
            read => read.map_err(|cause| Error::io(format_args!("read {}", path.display()), &cause))?,
        };
        let settings = Settings::parse(text.trim_start_matches('\u{feff}'), client == Client::Codex, client.key());
        let unparsed = |cause| {
            Code::Config.error(format!("{} was left as it is, since it has a mistake: {cause}", path.display()))
        };
        Ok(Self { path, key: client.key(), settings: settings.map_err(unparsed)?, original: text })
    }

    fn entry(&self) -> Value {
        self.settings.value()[self.key][NAME].clone()
    }

    fn write(&self) -> Result<()> {
        let start = if self.original.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        let mut text = format!("{start}{}", self.settings.text());
        if self.original.contains("\r\n") {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        replace(self.path, &text)
    }
}

/// Whole or not at all. A link, as into a folder of dotfiles, stays a link, and a file keeps its mode.
fn replace(path: &Path, text: &str) -> Result<()> {
    let path = path.canonicalize().unwrap_or(path.into());
    let mode = file::mode_of(&path);
    file::write("the file", &path, mode, Some(mode), PRIVATE_UMASK, |file| file.write_all(text.as_bytes())).map(drop)
}
