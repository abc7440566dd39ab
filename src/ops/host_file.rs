//! A file on this computer: whether the caller may use it, and reading or writing it whole.

use std::io::Write;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::error::{Code, Error, Result};
use crate::base::file_mode;
use crate::config::Config;
use crate::host::home::Home;
use crate::host::workplace::{Reach, Workplace};
use crate::transfer::LARGEST_FILE;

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

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |cause| Error::invalid(format!("`local` {}: {cause}.", path.display()));
    match path.metadata().map_err(unreadable)? {
        file if !file.is_file() => Err(Error::invalid(format!("`local` {} is not a regular file.", path.display()))),
        file if file.len() > LARGEST_FILE as u64 => {
            Err(Code::TooLarge.error(format!("The file is over the limit of {LARGEST_FILE} bytes.")))
        }
        _ => std::fs::read(path).map_err(unreadable),
    }
}

/// Makes it with this mode, and those above it as `mkdir -p` would. One that exists is left as it is.
pub fn create_folder(path: &Path, mode: u32, umask: u32) -> std::io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    if let Some(parent) = path.parent() {
        create_folder(parent, file_mode::of_new_folder(file_mode::PLAIN_FOLDER, umask), umask)?;
    }
    crate::host::home::create_private_folder(path)?;
    set_mode(path, mode)
}

/// Only its owner can read it. Makes the folders that the file needs.
pub fn temporary_beside(argument: &str, path: &Path, umask: u32) -> Result<tempfile::NamedTempFile> {
    if path.exists() && !path.is_file() {
        return Err(Error::invalid(format!("`{argument}` {} is not a regular file.", path.display())));
    }
    let folder = path.parent().unwrap_or(path);
    let made = create_folder(folder, file_mode::of_new_folder(file_mode::PLAIN_FOLDER, umask), umask)
        .and_then(|()| tempfile::Builder::new().prefix(".uartist-").tempfile_in(folder));
    made.map_err(|cause| Error::io(format_args!("write beside {}", path.display()), &cause))
}

/// In seconds since 1970.
pub fn modified_at(path: &Path) -> u64 {
    let time = path.metadata().and_then(|file| file.modified()).unwrap_or_else(|_| std::time::SystemTime::now());
    time.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_secs()
}

/// Its permission bits. One that can't be looked at counts as private.
#[cfg(unix)]
pub fn mode_of(path: &Path) -> u32 {
    path.metadata().map_or(0o600, |file| file.permissions().mode() & 0o7777)
}

#[cfg(windows)]
pub fn mode_of(path: &Path) -> u32 {
    if path.is_dir() { file_mode::PLAIN_FOLDER } else { file_mode::PLAIN_FILE }
}

#[cfg(unix)]
fn set_mode(path: &Path, mode: u32) -> std::io::Result<()> {
    match std::fs::set_permissions(path, PermissionsExt::from_mode(mode & 0o777)) {
        // A FAT file system has no modes to give, even to a file's owner.
        Err(cause) if cause.kind() == std::io::ErrorKind::PermissionDenied => Ok(()),
        set => set,
    }
}

#[cfg(windows)]
fn set_mode(_: &Path, _: u32) -> std::io::Result<()> {
    Ok(())
}

/// Whole or not at all, with what `fill` writes. Returns a warning if a file that it replaces has become more private.
pub fn write(
    argument: &str,
    path: &Path,
    source_mode: u32,
    wanted_mode: Option<u32>,
    umask: u32,
    fill: impl FnOnce(&mut dyn Write) -> std::io::Result<()>,
) -> Result<Option<String>> {
    let unwritable = |cause| Error::io(format_args!("write {}", path.display()), &cause);
    let mut file = temporary_beside(argument, path, umask)?;
    fill(&mut file).map_err(unwritable)?;
    let old = if cfg!(unix) && path.exists() { Some(mode_of(path) & 0o777) } else { None };
    let mode = wanted_mode.unwrap_or(match old {
        Some(old) => file_mode::of_replaced_file(old, source_mode),
        None => file_mode::of_new_file(source_mode, umask),
    });
    set_mode(file.path(), mode).map_err(unwritable)?;
    file.persist(path).map_err(|failure| unwritable(failure.error))?;
    let narrowed = old.filter(|old| *old != mode && wanted_mode.is_none());
    Ok(narrowed.map(|old| file_mode::narrowing_warning(&path.display().to_string(), old, mode)))
}
