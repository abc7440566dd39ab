//! What a transfer carries: a file or folder that is read from this computer, or the place where one is to be saved.

use std::path::{Path, PathBuf};

use super::host_folder;
use crate::base::error::{Error, Result};
use crate::base::file_mode::PLAIN_FILE;
use crate::host::file;
use crate::ops::permission::Permission;
use crate::transfer::archive::{self, Entry};
use crate::transfer::exclude::Exclusions;
use crate::transfer::{Done, LARGEST_FILE};

pub enum Cargo {
    Put(Source),
    Get(Destination),
}

pub enum Destination {
    Disk(Target),
    /// The result has the file, or a folder as a tar archive.
    Browser,
    /// The result has the file. A folder is refused, since a program would save its archive as the file.
    Program,
}

pub struct Source {
    /// Empty for text, which has no name, so that `remote` can't be a folder.
    pub name: String,
    /// In seconds since 1970; now, if none.
    pub modified: Option<u32>,
    pub mode: u32,
    pub content: Content,
}

pub enum Content {
    File(Vec<u8>),
    Folder(Vec<Entry>),
}

/// Only the board tells which of the two it is.
pub struct Target {
    file: PathBuf,
    folder: PathBuf,
    mode: Option<u32>,
    permission: Permission,
}

impl Source {
    pub fn of_bytes(name: String, modified: Option<u32>, data: Vec<u8>) -> Self {
        Self { name, modified, mode: PLAIN_FILE, content: Content::File(data) }
    }

    /// Blocks.
    pub fn read(local: &str, has_mode: bool, exclusions: &Exclusions, permission: &Permission) -> Result<Self> {
        let path = permission.real_path("local", Path::new(local))?;
        let name = Path::new(local).file_name().filter(|name| *name != "~").or(path.file_name());
        let content = match path.is_dir() {
            true if has_mode => return Err(Error::invalid("`mode` is for one file. A folder's files keep their own.")),
            true => Content::Folder(host_folder::read(&path, exclusions, permission)?),
            false => Content::File(file::read(&path, LARGEST_FILE)?),
        };
        Ok(Self {
            name: name.map_or("file".into(), |name| name.to_string_lossy().into_owned()),
            modified: u32::try_from(file::modified_at(&path)).ok(),
            mode: file::mode_of(&path),
            content,
        })
    }

    pub fn size(&self) -> usize {
        match &self.content {
            Content::File(data) => data.len(),
            Content::Folder(entries) => archive::file_bytes(entries),
        }
    }
}

impl Target {
    /// Blocks.
    pub fn new(local: &str, remote: &str, mode: Option<u32>, permission: Permission) -> Result<Self> {
        let (given, name) = (Path::new(local), Path::new(remote).file_name().unwrap_or_default());
        let is_folder = local.ends_with('/') || permission.workplace.path(given).is_dir();
        let file = if is_folder { given.join(name) } else { given.to_owned() };
        // "." and "~" are no names for a folder, so the board's own is kept.
        let is_named = given.file_name().is_some() && given != Path::new("~");
        let folder = if is_named { given.to_owned() } else { given.join(name) };
        let (file, folder) = (permission.real_path("local", &file)?, permission.real_path("local", &folder)?);
        // A folder that can't be written is found before the transfer, not after.
        if !file.is_dir() {
            file::temporary_beside("local", &file, permission.workplace.umask)?;
        }
        Ok(Self { file, folder, mode, permission })
    }

    /// Returns the size of the files, and the warnings. Blocks.
    pub fn save(&self, data: &[u8], done: &Done, exclusions: &Exclusions) -> Result<(usize, Vec<String>)> {
        if !done.is_folder {
            let (source_mode, umask) = (done.source_mode.unwrap_or(PLAIN_FILE), self.permission.workplace.umask);
            let warning = file::write("local", &self.file, source_mode, self.mode, umask, |file| file.write_all(data))?;
            return Ok((data.len(), Vec::from_iter(warning)));
        }
        let mut entries = archive::unpack(data)?;
        entries.retain(|entry| !exclusions.covers(&entry.path));
        // With no `ls` on the board, nothing shows that others may read it.
        let mode = done.source_mode.unwrap_or(0o700);
        Ok((archive::file_bytes(&entries), host_folder::write(&self.folder, mode, &entries, &self.permission)?))
    }
}
