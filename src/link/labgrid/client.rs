//! Runs `labgrid-client` as its caller would.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::process::Command;

use crate::base::error::{Code, Error, Result};

const PROGRAM: &str = "labgrid-client";
const COORDINATOR: &str = "LG_COORDINATOR";
/// Those that say where the lab is, how to reach it and who we are there.
const VARIABLES: [&str; 5] = [COORDINATOR, "LG_PROXY", "LG_HOSTNAME", "LG_USERNAME", "SSH_AUTH_SOCK"];
/// With these the client would act on other places, or drive the board to a state.
const WITHHELD: [&str; 4] = ["LG_ENV", "LG_STATE", "LG_INITIAL_STATE", "STATE"];
/// The client itself waits 10 s for a resource.
pub(super) const PATIENCE: Duration = Duration::from_secs(20);

/// A caller's part of the environment. The hub's own is that of whoever happened to start it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Client(BTreeMap<String, String>);

impl Client {
    pub fn of_this_process() -> Self {
        let value = |name: &str| Some((name.to_owned(), std::env::var(name).ok().filter(|value| !value.is_empty())?));
        Self(VARIABLES.into_iter().chain(["PATH"]).filter_map(value).collect())
    }

    pub fn has_coordinator(&self) -> bool {
        self.0.contains_key(COORDINATOR)
    }

    /// The names of the variables that are set, and that an MCP client would have to pass on.
    pub fn lab_variables(&self) -> Vec<&'static str> {
        VARIABLES.into_iter().filter(|name| self.has_coordinator() && self.0.contains_key(*name)).collect()
    }

    pub(super) fn search_path(&self) -> &str {
        self.0.get("PATH").map_or("", String::as_str)
    }

    pub(super) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(PROGRAM);
        for name in VARIABLES.into_iter().chain(WITHHELD) {
            command.env_remove(name);
        }
        // The hub's folder may have been deleted, and Python does not start in such a one.
        command.args(arguments).envs(&self.0).current_dir(std::env::temp_dir());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Returns what it printed.
    pub(super) async fn run(&self, arguments: &[&str]) -> Result<String> {
        let running = self.command(arguments).kill_on_drop(true).output();
        let output = tokio::time::timeout(PATIENCE, running).await.map_err(|_| too_slow())?.map_err(not_started)?;
        if !output.status.success() {
            return Err(failure(&output.stderr));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

pub(super) fn too_slow() -> Error {
    Code::Timeout.error(format!("{PROGRAM} did not answer within {} s. Is the coordinator up?", PATIENCE.as_secs()))
}

pub(super) fn not_started(cause: io::Error) -> Error {
    if cause.kind() != ErrorKind::NotFound {
        return Error::io(format_args!("run {PROGRAM}"), &cause);
    }
    Code::Unsupported.error(format!(
        "labgrid:// needs {PROGRAM}, which is not on the PATH. Install it with `pipx install labgrid` or `pip install labgrid`."
    ))
}

/// The client's own complaint, which follows its warnings and any traceback.
pub(super) fn failure(printed: &[u8]) -> Error {
    let printed = String::from_utf8_lossy(printed);
    let own = printed.lines().rev().find_map(|line| line.strip_prefix(PROGRAM)?.strip_prefix(": "));
    let complaint = own.or(printed.lines().next_back()).unwrap_or("it ended without a word");
    let complaint = complaint[..complaint.floor_char_boundary(400)].trim_end_matches('.');
    Code::NoSuchPort.error(format!("{PROGRAM} says: {complaint}."))
}
