//! A transfer's file on this computer: whether the caller may use it, and reading or writing it whole.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::config::Config;
use crate::error::{Code, Error, Result, from_json};
use crate::home::Home;
use crate::transfer::LARGEST_FILE;

/// With every symlink followed. What does not exist yet can't be one, and may hold no `..`.
fn real(path: &Path) -> std::io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Err(_), Some(folder), Some(name)) if !path.is_symlink() => Ok(real(folder)?.join(name)),
        (real, ..) => real,
    }
}

/// The real path of the file that was given as `argument`, if the caller may use it.
pub fn permitted(argument: &str, path: &Path, home: &Home, is_confined: bool) -> Result<PathBuf> {
    let real_path = real(path).map_err(|cause| Error::invalid(format!("`{argument}` {}: {cause}.", path.display())))?;
    // Clients that start their servers in / have not chosen a working folder.
    let working = std::env::current_dir().ok().filter(|folder| folder.parent().is_some());
    let mut folders = working
        .into_iter()
        .chain(Config::load(&home.config)?.allowed_folders)
        .filter_map(|folder| folder.canonicalize().ok());
    let is_ours = [&home.state, &home.config]
        .iter()
        .any(|own| real(own).is_ok_and(|own| real_path.parent() == Some(&own) || real_path == own));
    if is_confined
        && (is_ours && real_path.file_name().is_some_and(is_private_name)
            || !folders.any(|folder| real_path.starts_with(folder)))
    {
        let (file, config) = (real_path.display(), home.config.display());
        return Err(Code::Forbidden
            .error(format!("{file} is outside the working folder and the `allowed_folders` of {config}.")));
    }
    Ok(real_path)
}

/// Our own files hold passwords and the limits on the agent itself.
fn is_private_name(name: &std::ffi::OsStr) -> bool {
    ["config.toml", "token", "hub.json"].iter().any(|private| name == *private)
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

pub fn temporary_beside(path: &Path) -> Result<tempfile::NamedTempFile> {
    if path.exists() && !path.is_file() {
        return Err(Error::invalid(format!("`local` {} is not a regular file.", path.display())));
    }
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(
        path.metadata().map_or(std::os::unix::fs::PermissionsExt::from_mode(0o666), |old| old.permissions()),
    );
    let made = builder.prefix(".uartist-").tempfile_in(path.parent().unwrap_or(path));
    made.map_err(|cause| Error::io(format_args!("write beside {}", path.display()), &cause))
}

/// Moves a download's content from the result into its file.
pub fn save(result: Value, path: &Path) -> Result<Value> {
    let mut result = from_json(result)?;
    let (data, mut file) = (super::take_data(&mut result)?, temporary_beside(path)?);
    let saved = file.write_all(&data).and_then(|()| file.persist(path).map_err(|failure| failure.error));
    saved.map_err(|cause| Error::io(format_args!("write {}", path.display()), &cause))?;
    Ok(result)
}
