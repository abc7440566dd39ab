//! Where each port was last logged, so that its log can be read once it has closed.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Caller, Registry, file_name};
use crate::host::home;
use crate::link::Address;

const ENDING: &str = "log-folder";

#[derive(Serialize, Deserialize)]
pub struct LoggedPort {
    pub port: String,
    pub folder: PathBuf,
}

impl Registry {
    fn note_of(&self, name: &str) -> PathBuf {
        self.home.state.join("log-folders").join(file_name(name)).with_extension(ENDING)
    }

    /// Without the note, only a log outside the usual folder is not found. So a failure is no fault of the console.
    pub fn remember_log_folder(&self, port: &str, folder: &Path) {
        let (note, logged) = (self.note_of(port), LoggedPort { port: port.into(), folder: folder.into() });
        if let (Some(parent), Ok(json)) = (note.parent(), serde_json::to_vec(&logged))
            && home::create_private_folder(parent).is_ok()
        {
            let _ = std::fs::write(note, json);
        }
    }

    /// The log of the port with this name, or with none of the one that was opened last.
    pub fn last_log_of(&self, caller: &Caller, name: Option<&str>) -> Option<LoggedPort> {
        let read = |note: PathBuf| serde_json::from_slice::<LoggedPort>(&std::fs::read(note).ok()?).ok();
        let Some(name) = name.filter(|name| !name.trim().is_empty()) else {
            let notes = self.home.state.join("log-folders").read_dir().ok()?.flatten();
            return read(notes.max_by_key(|note| note.metadata().and_then(|note| note.modified()).ok())?.path());
        };
        let port = match self.config().unwrap_or_default().device(name) {
            Some((known, _)) => known.clone(),
            None => Address::parse(name, caller.folder()).ok()?.to_string(),
        };
        let usual = LoggedPort { folder: self.home.state.join("logs").join(file_name(&port)), port };
        let logged = read(self.note_of(&usual.port)).unwrap_or(usual);
        if logged.folder.is_dir() { Some(logged) } else { None }
    }
}
