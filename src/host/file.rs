//! A file on this computer, read whole or written whole, with its mode.

use std::io::Write;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::base::error::{Code, Error, Result};
use crate::base::file_mode;

pub fn read(path: &Path, most_bytes: usize) -> Result<Vec<u8>> {
    let unreadable = |cause| Error::invalid(format!("`local` {}: {cause}.", path.display()));
    match path.metadata().map_err(unreadable)? {
        file if !file.is_file() => Err(Error::invalid(format!("`local` {} is not a regular file.", path.display()))),
        file if file.len() > most_bytes as u64 => {
            Err(Code::TooLarge.error(format!("The file is over the limit of {most_bytes} bytes.")))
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
    super::home::create_private_folder(path)?;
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
