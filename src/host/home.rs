//! Where the per-user files are, and the secrets among them.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::base::error::{Code, Error, Result};

#[derive(Debug, Clone)]
pub struct Home {
    pub config: PathBuf,
    /// The hub's address and lock, the token, and the logs.
    pub state: PathBuf,
}

impl Home {
    pub fn find() -> Result<Self> {
        if let Some(folder) = std::env::var_os("UARTIST_HOME").filter(|folder| !folder.is_empty()) {
            let state = std::path::absolute(folder).map_err(|cause| Error::io("find UARTIST_HOME", &cause))?;
            return Ok(Self { config: state.join("config.toml"), state });
        }
        let home = std::env::home_dir().filter(|home| home.is_absolute()).ok_or_else(|| {
            Code::Config.error("This account has no home folder. Set UARTIST_HOME to a folder of yours.")
        })?;
        // An MCP client must find the hub that a terminal started. So not by XDG variables, which clients
        // don't pass on, nor in AppData, of which a packaged Windows app and its children see a private copy.
        Ok(Self {
            config: home.join(".config").join("uartist").join("config.toml"),
            state: home.join(".local").join("state").join("uartist"),
        })
    }

    pub fn create(&self) -> Result<()> {
        create_private_folder(&self.state)
            .map_err(|cause| Error::io(format_args!("create {}", self.state.display()), &cause))
    }

    pub fn check_writable(&self) -> Result<()> {
        self.create()?;
        let written = tempfile::tempfile_in(&self.state).and_then(|mut file| file.write_all(&[0; 4096]));
        written.map_err(|cause| Error::io(format_args!("write in {}", self.state.display()), &cause))
    }
}

/// With the home folder in place of a leading `~`.
pub fn expand_home(path: &Path) -> PathBuf {
    expand_home_as(path, std::env::home_dir().as_deref())
}

pub fn expand_home_as(path: &Path, home: Option<&Path>) -> PathBuf {
    match (path.strip_prefix("~"), home) {
        (Ok(rest), Some(home)) if rest.as_os_str().is_empty() => home.into(),
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

pub fn create_private_folder(folder: &Path) -> std::io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Readable by its owner only, also if it replaces a file that was not. A device such as `/dev/stdout` stays as it is.
pub fn create_private_file(path: &Path) -> std::io::Result<std::fs::File> {
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.write(true).create(true).truncate(true).open(path)?;
    #[cfg(unix)]
    if file.metadata()?.is_file() {
        // A FAT file system has no modes to give.
        let _ = file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600));
    }
    Ok(file)
}

pub fn random_key() -> String {
    let mut key = [0; 24];
    getrandom::fill(&mut key).expect("the OS has a source of randomness");
    const_hex::encode(key)
}

/// Whole or not at all, and readable by its owner only.
pub fn write_private(path: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(content)?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|cause| Error::io(format_args!("write {}", path.display()), &cause))
}
