//! Which files on this computer a caller may use.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::error::{Code, Error, Result};
use crate::config::Config;
use crate::host::home::Home;
use crate::host::workplace::{Reach, Workplace};

/// With every symlink followed. What does not exist yet can't be one, and may hold no `..`.
fn real(path: &Path) -> std::io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Err(_), Some(folder), Some(name)) if !path.is_symlink() => Ok(real(folder)?.join(name)),
        (real, ..) => real,
    }
}

/// Where on this computer a caller may read and write.
pub struct Permission {
    pub workplace: Arc<Workplace>,
    folders: Vec<PathBuf>,
    own: Vec<PathBuf>,
    config: PathBuf,
}

impl Permission {
    pub fn of(workplace: Arc<Workplace>, home: &Home, config: &Config) -> Self {
        let working = workplace.folder().filter(|_| workplace.reach == Reach::Folder);
        let folders = working.into_iter().chain(config.allowed_folders.iter().map(PathBuf::as_path));
        Self {
            folders: folders.filter_map(|folder| workplace.path(folder).canonicalize().ok()).collect(),
            own: [&home.state, &home.config].into_iter().filter_map(|own| real(own).ok()).collect(),
            config: home.config.clone(),
            workplace,
        }
    }

    /// The real path of the file that was given as `argument`, if the caller may use it.
    pub fn real_path(&self, argument: &str, given: &Path) -> Result<PathBuf> {
        let wrong =
            |cause: &dyn std::fmt::Display| Error::invalid(format!("`{argument}` {}: {cause}.", given.display()));
        let path = self.workplace.path(given);
        if path.is_relative() {
            return Err(wrong(&"the working folder has gone"));
        }
        let real_path = real(&path).map_err(|cause| wrong(&cause))?;
        self.check(&real_path).map(|()| real_path)
    }

    pub fn check(&self, real_path: &Path) -> Result<()> {
        let is_ours = self.own.iter().any(|own| real_path.parent() == Some(own) || real_path == own);
        let is_private = is_ours && real_path.file_name().is_some_and(is_private_name);
        let is_inside = self.folders.iter().any(|folder| real_path.starts_with(folder));
        let (file, config) = (real_path.display(), self.config.display());
        let refusal = match self.workplace.reach {
            Reach::Anywhere => return Ok(()),
            _ if is_inside && !is_private => return Ok(()),
            Reach::Folder => format!("{file} is outside the working folder and the `allowed_folders` of {config}."),
            Reach::NoFolder => format!(
                "{file} is outside the `allowed_folders` of {config}, and there is no working folder: the home folder and \
                 those above it don't count as one. The user can start the server as `uartist mcp --folder DIR`."
            ),
        };
        Err(Code::Forbidden.error(refusal))
    }
}

/// Our own files hold passwords and the limits on the agent itself.
fn is_private_name(name: &std::ffi::OsStr) -> bool {
    ["config.toml", "token", "hub.json", "jobs.json"].iter().any(|private| name == *private)
}
