//! What a caller's process hands to the hub, so that its files and commands are handled as if by itself.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::home::expand_home_as;
use crate::base::error::{Error, Result};

/// Which files a caller may use.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reach {
    /// A person's command may use any.
    Anywhere,
    /// Those under its folder, and under `allowed_folders`.
    Folder,
    /// Only `allowed_folders`: it was started in a folder that nobody chose for it.
    NoFolder,
}

/// Paths are kept as the system spells them, since JSON's text can't hold every name.
#[derive(Clone, Serialize, Deserialize)]
pub struct Workplace {
    folder: Option<OsString>,
    home: Option<OsString>,
    pub reach: Reach,
    pub umask: u32,
    pub variables: Vec<(OsString, OsString)>,
}

impl Workplace {
    pub fn of_command() -> Self {
        Self {
            folder: std::env::current_dir().ok().map(Into::into),
            home: std::env::home_dir().map(Into::into),
            reach: Reach::Anywhere,
            umask: own_umask(),
            variables: std::env::vars_os().collect(),
        }
    }

    /// `chosen` is the folder that `--folder` names.
    pub fn of_agent(chosen: Option<&Path>) -> Result<Self> {
        let own = Self::of_command();
        // An editor that has no project open leaves its `${workspaceFolder}` as it is, or empty.
        let is_named = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.to_string_lossy().starts_with("${");
        let Some(chosen) = chosen.filter(is_named) else {
            let reach = if own.is_in_a_project() { Reach::Folder } else { Reach::NoFolder };
            return Ok(Self { reach, ..own });
        };
        let folder = own.path(chosen);
        if !folder.is_dir() {
            return Err(Error::invalid(format!("--folder {} is not a folder.", folder.display())));
        }
        Ok(Self { folder: Some(folder.into()), reach: Reach::Folder, ..own })
    }

    /// A client that has no project starts its servers in the home folder, in `/`, or in a folder of the system's.
    fn is_in_a_project(&self) -> bool {
        let real = |path: Option<&OsStr>| Path::new(path?).canonicalize().ok();
        let Some(folder) = real(self.folder.as_deref()) else { return false };
        let holds_home = real(self.home.as_deref()).is_some_and(|home| home.starts_with(&folder));
        let is_windows_own = real(self.variable("SystemRoot")).is_some_and(|system| folder.starts_with(system));
        folder.parent().is_some() && !holds_home && !is_windows_own
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref().map(Path::new)
    }

    /// As this caller means it. It stays relative if the caller's folder has been deleted.
    pub fn path(&self, given: &Path) -> PathBuf {
        let expanded = expand_home_as(given, self.home.as_deref().map(Path::new));
        self.folder().unwrap_or(Path::new("")).join(expanded)
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        let is_named = |own: &OsStr| if cfg!(windows) { own.eq_ignore_ascii_case(name) } else { own == name };
        self.variables.iter().rfind(|(own, _)| is_named(own)).map(|(_, value)| value.as_os_str())
    }

    /// For a command that starts in `folder`, if one is given, and has `variables` too.
    pub fn with(&self, folder: Option<&Path>, variables: impl Iterator<Item = (OsString, OsString)>) -> Self {
        let mut changed = self.clone();
        changed.folder = folder.map(Into::into).or(changed.folder);
        changed.variables.extend(variables);
        changed
    }
}

/// It can only be read by setting it, so this is for the start of a process, before a thread could make a file.
#[cfg(unix)]
fn own_umask() -> u32 {
    let umask = rustix::process::umask(rustix::fs::Mode::RWXG | rustix::fs::Mode::RWXO);
    rustix::process::umask(umask);
    umask.bits() as _
}

#[cfg(windows)]
fn own_umask() -> u32 {
    crate::base::file_mode::USUAL_UMASK
}
