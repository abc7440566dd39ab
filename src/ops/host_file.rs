//! A file on this computer: whether the caller may use it, and reading or writing it whole.

use std::io::Write;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::base::error::{Code, Error, Result};
use crate::config::Config;
use crate::host::home::Home;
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
    /// None for anywhere.
    folders: Option<Vec<PathBuf>>,
    own: Vec<PathBuf>,
    config: PathBuf,
}

impl Permission {
    pub fn of(home: &Home, is_confined: bool) -> Result<Self> {
        // Clients that start their servers in / have not chosen a working folder.
        let working = std::env::current_dir().ok().filter(|folder| folder.parent().is_some());
        let folders = working
            .into_iter()
            .chain(Config::load(&home.config)?.allowed_folders)
            .filter_map(|folder| folder.canonicalize().ok());
        Ok(Self {
            folders: if is_confined { Some(folders.collect()) } else { None },
            own: [&home.state, &home.config].into_iter().filter_map(|own| real(own).ok()).collect(),
            config: home.config.clone(),
        })
    }

    /// The real path of the file that was given as `argument`, if the caller may use it.
    pub fn real_path(&self, argument: &str, path: &Path) -> Result<PathBuf> {
        let real_path =
            real(path).map_err(|cause| Error::invalid(format!("`{argument}` {}: {cause}.", path.display())))?;
        self.check(&real_path).map(|()| real_path)
    }

    pub fn check(&self, real_path: &Path) -> Result<()> {
        let Some(folders) = &self.folders else { return Ok(()) };
        let is_ours = self.own.iter().any(|own| real_path.parent() == Some(own) || real_path == own);
        if is_ours && real_path.file_name().is_some_and(is_private_name)
            || !folders.iter().any(|folder| real_path.starts_with(folder))
        {
            let (file, config) = (real_path.display(), self.config.display());
            return Err(Code::Forbidden
                .error(format!("{file} is outside the working folder and the `allowed_folders` of {config}.")));
        }
        Ok(())
    }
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

/// Makes the folders that the file needs.
pub fn temporary_beside(argument: &str, path: &Path) -> Result<tempfile::NamedTempFile> {
    if path.exists() && !path.is_file() {
        return Err(Error::invalid(format!("`{argument}` {} is not a regular file.", path.display())));
    }
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(path.metadata().map_or(PermissionsExt::from_mode(0o666), |old| old.permissions()));
    let folder = path.parent().unwrap_or(path);
    let made = std::fs::create_dir_all(folder).and_then(|()| builder.prefix(".uartist-").tempfile_in(folder));
    made.map_err(|cause| Error::io(format_args!("write beside {}", path.display()), &cause))
}

/// In seconds since 1970.
pub fn modified_at(path: &Path) -> u64 {
    let time = path.metadata().and_then(|file| file.modified()).unwrap_or_else(|_| std::time::SystemTime::now());
    time.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_secs()
}

#[cfg(unix)]
pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.permissions().mode() & 0o100 != 0)
}

#[cfg(windows)]
pub fn is_executable(_: &Path) -> bool {
    false
}

/// A file that is replaced keeps its mode, unless one is given.
#[cfg_attr(windows, expect(unused_variables, reason = "Windows has no such bits"))]
pub fn write(path: &Path, data: &[u8], is_executable: bool, mode: Option<u32>) -> Result<()> {
    let unwritable = |cause| Error::io(format_args!("write {}", path.display()), &cause);
    let mut file = temporary_beside("local", path)?;
    file.write_all(data).map_err(unwritable)?;
    #[cfg(unix)]
    {
        let usual = file.as_file().metadata().map_err(unwritable)?.permissions().mode();
        let kept = if is_executable && !path.exists() { usual | (usual & 0o444) >> 2 } else { usual };
        file.as_file().set_permissions(PermissionsExt::from_mode(mode.unwrap_or(kept) & 0o777)).map_err(unwritable)?;
    }
    file.persist(path).map(drop).map_err(|failure| unwritable(failure.error))
}
