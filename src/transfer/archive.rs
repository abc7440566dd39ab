//! A folder as a list of entries, and as a tar archive. What a device has made is checked before anything is written.

use std::collections::HashSet;
use std::io::Read;

use tar::EntryType;

use super::{LARGEST_FILE, failed};
use crate::base::error::{Code, Error, Result};
use crate::base::file_mode;

pub const MOST_ENTRIES: usize = 10_000;

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    /// Plain names joined by `/`, below the folder itself.
    pub path: String,
    pub kind: Kind,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    Folder {
        mode: u32,
    },
    File {
        data: Vec<u8>,
        mode: u32,
        modified: u64,
    },
    Link(String),
    /// A device node, a pipe or a socket.
    Special,
}

pub fn too_large() -> Error {
    Code::TooLarge.error(format!("The folder is over the limit of {LARGEST_FILE} bytes or {MOST_ENTRIES} entries."))
}

pub fn file_bytes(entries: &[Entry]) -> usize {
    entries.iter().map(|entry| if let Kind::File { data, .. } = &entry.kind { data.len() } else { 0 }).sum()
}

/// `umask` is the board's, which `tar` would ignore as root.
pub fn pack(entries: &[Entry], umask: u32) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for Entry { path, kind } in entries {
        let (mut header, mut content) = (tar::Header::new_gnu(), &[][..]);
        header.set_mode(0o755);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(1);
        match kind {
            Kind::Folder { mode } => {
                header.set_entry_type(EntryType::Directory);
                header.set_mode(file_mode::of_new_folder(*mode, umask));
            }
            Kind::Link(_) => header.set_entry_type(EntryType::Symlink),
            Kind::File { data, mode, modified } => {
                header.set_mode(file_mode::of_new_file(*mode, umask));
                header.set_mtime(*modified);
                content = data;
            }
            Kind::Special => continue,
        }
        header.set_size(content.len() as u64);
        let added = match kind {
            Kind::Link(target) => archive.append_link(&mut header, path, target),
            _ => archive.append_data(&mut header, path, content),
        };
        added.map_err(|cause| Error::invalid(format!("{path:?} can't be sent: {cause}.")))?;
    }
    archive.into_inner().map_err(|cause| Error::io("pack the folder", &cause))
}

/// None if it could lead outside the folder, on any system.
fn plain_path(path: &[u8]) -> Option<String> {
    let path = std::str::from_utf8(path).ok().filter(|path| !path.starts_with('/'))?;
    let names: Vec<&str> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    let is_plain = |name: &&str| {
        *name != ".."
            && !name.contains('\0')
            && !(cfg!(windows) && (name.contains(['\\', ':']) || name.ends_with(['.', ' '])))
    };
    if names.iter().all(is_plain) { Some(names.join("/")) } else { None }
}

/// Refuses an archive in which a name leads outside the folder, or that unpacks past the limit.
pub fn unpack(bytes: &[u8]) -> Result<Vec<Entry>> {
    let damaged = |cause: std::io::Error| failed(format!("The folder's archive is damaged: {cause}."));
    let (mut entries, mut size, mut leaves) = (Vec::<Entry>::new(), 0u64, HashSet::new());
    for entry in tar::Archive::new(bytes).entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let name = entry.path_bytes().into_owned();
        let unsafe_name = || {
            failed(format!(
                "The folder has the name \"{}\", which is no plain path inside it. Nothing was written.",
                name[..name.len().min(200)].escape_ascii()
            ))
        };
        let path = plain_path(&name).ok_or_else(unsafe_name)?;
        let target = entry.link_name_bytes().unwrap_or_default().into_owned();
        if size.saturating_add(entry.size()) > LARGEST_FILE as u64 || entries.len() == MOST_ENTRIES {
            return Err(too_large());
        }
        let mode = entry.header().mode().unwrap_or_default();
        let kind = match entry.header().entry_type() {
            _ if path.is_empty() => continue,
            EntryType::Directory => Kind::Folder { mode },
            EntryType::Symlink => Kind::Link(String::from_utf8_lossy(&target).into_owned()),
            // A second name of a file becomes a copy.
            EntryType::Link => {
                let original = plain_path(&target).and_then(|target| entries.iter().find(|other| other.path == target));
                original.ok_or_else(unsafe_name)?.kind.clone()
            }
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let (header, mut data) = (entry.header().clone(), Vec::new());
                entry.read_to_end(&mut data).map_err(damaged)?;
                Kind::File { data, mode, modified: header.mtime().unwrap_or_default() }
            }
            _ => Kind::Special,
        };
        if let Kind::File { data, .. } = &kind {
            size += data.len() as u64;
        }
        if !matches!(kind, Kind::Folder { .. }) {
            // In lower case, since the host may not tell `A` from `a`.
            leaves.insert(path.to_lowercase());
        }
        entries.push(Entry { path, kind });
    }
    if size > LARGEST_FILE as u64 {
        return Err(too_large());
    }
    let is_below_leaf =
        |entry: &&Entry| entry.path.match_indices('/').any(|(at, _)| leaves.contains(&entry.path[..at].to_lowercase()));
    match entries.iter().find(is_below_leaf) {
        Some(entry) => Err(failed(format!(
            "{:?} lies behind a link or a file of the same folder. Nothing was written.",
            entry.path
        ))),
        None => Ok(entries),
    }
}

/// Whether a link at `path` leads to a place inside the folder. A `..` after a name could climb out of another link.
pub fn stays_inside(path: &str, target: &str) -> bool {
    let names: Vec<&str> = target.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    let climbs = names.iter().take_while(|name| **name == "..").count();
    !target.is_empty()
        && !target.starts_with('/')
        && climbs <= path.matches('/').count()
        && plain_path(names[climbs..].join("/").as_bytes()).is_some()
}
