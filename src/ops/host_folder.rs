//! A folder on this computer, read whole or written whole. No link is ever followed.

use std::fs;
use std::path::Path;

use super::host_file::{self, Permission};
use crate::base::error::{Code, Error, Result};
use crate::transfer::LARGEST_FILE;
use crate::transfer::archive::{self, Entry, Kind, MOST_ENTRIES};

/// Each folder comes before what it holds.
pub fn read(root: &Path, permission: &Permission) -> Result<Vec<Entry>> {
    let (mut entries, mut folders, mut size) = (Vec::new(), vec![String::new()], 0);
    while let Some(folder) = folders.pop() {
        let unreadable = |cause| Error::invalid(format!("`local` {}: {cause}.", root.join(&folder).display()));
        for found in root.join(&folder).read_dir().map_err(unreadable)? {
            let found = found.map_err(unreadable)?;
            let (real, file_type) = (found.path(), found.file_type().map_err(unreadable)?);
            let unsendable = |why: &str| Error::invalid(format!("`local` holds {real:?}, which {why}."));
            let name = found.file_name().into_string().ok().filter(|name| !name.contains(char::is_control));
            let path = folder.clone() + &name.ok_or_else(|| unsendable("has a name that is no plain text"))?;
            permission.check(&real)?;
            let kind = if file_type.is_dir() {
                folders.push(format!("{path}/"));
                Kind::Folder
            } else if file_type.is_symlink() {
                Kind::Link(real.read_link().map_err(unreadable)?.to_string_lossy().into_owned())
            } else if file_type.is_file() {
                let data = host_file::read(&real)?;
                size += data.len();
                Kind::File {
                    data,
                    is_executable: host_file::is_executable(&real),
                    modified: host_file::modified_at(&real),
                }
            } else {
                return Err(unsendable("is no file, folder or link"));
            };
            entries.push(Entry { path, kind });
            if size > LARGEST_FILE || entries.len() > MOST_ENTRIES {
                return Err(archive::too_large());
            }
        }
    }
    entries.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(entries)
}

/// Returns a warning about what was left out: device nodes, and links that lead outside the folder.
pub fn write(root: &Path, entries: &[Entry], permission: &Permission) -> Result<Option<String>> {
    let (wanted, left_out): (Vec<&Entry>, Vec<&Entry>) = entries.iter().partition(|entry| match &entry.kind {
        Kind::Link(target) => cfg!(unix) && archive::stays_inside(&entry.path, target),
        kind => *kind != Kind::Special,
    });
    for entry in &wanted {
        check_way_to(root, entry)?;
        permission.check(&root.join(&entry.path))?;
    }
    let unwritable = |path: &Path, cause| Error::io(format_args!("write {}", path.display()), &cause);
    fs::create_dir_all(root).map_err(|cause| unwritable(root, cause))?;
    for entry in wanted {
        // Again, since this host may take two of the device's names for one.
        check_way_to(root, entry)?;
        let path = root.join(&entry.path);
        if path.is_symlink() {
            fs::remove_file(&path).map_err(|cause| unwritable(&path, cause))?;
        }
        match &entry.kind {
            Kind::Folder => fs::create_dir_all(&path).map_err(|cause| unwritable(&path, cause))?,
            Kind::File { data, is_executable, .. } => host_file::write(&path, data, *is_executable, None)?,
            #[cfg(unix)]
            Kind::Link(target) => {
                let _ = fs::remove_file(&path);
                let made = fs::create_dir_all(path.parent().unwrap_or(root))
                    .and_then(|()| std::os::unix::fs::symlink(target, &path));
                made.map_err(|cause| unwritable(&path, cause))?;
            }
            _ => {}
        }
    }
    let Some(first) = left_out.first() else { return Ok(None) };
    let (count, first) = (left_out.len(), &first.path[..first.path.floor_char_boundary(200)]);
    Ok(Some(format!(
        "{count} device nodes, or links that lead outside the folder, were left out. The first is {first:?}."
    )))
}

fn check_way_to(root: &Path, entry: &Entry) -> Result<()> {
    match entry.path.match_indices('/').map(|(at, _)| root.join(&entry.path[..at])).find(|folder| folder.is_symlink()) {
        Some(link) => {
            Err(Code::Forbidden.error(format!("{} is a link, and nothing is written through one.", link.display())))
        }
        None => Ok(()),
    }
}
