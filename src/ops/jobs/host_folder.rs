//! A folder on this computer, read whole or written whole. No link is ever followed.

use std::fs;
use std::path::Path;

use crate::base::error::{Code, Error, Result};
use crate::base::file_mode;
use crate::host::file;
use crate::ops::permission::Permission;
use crate::transfer::LARGEST_FILE;
use crate::transfer::archive::{self, Entry, Kind, MOST_ENTRIES};
use crate::transfer::exclude::Exclusions;

/// Each folder comes before what it holds.
pub fn read(root: &Path, exclusions: &Exclusions, permission: &Permission) -> Result<Vec<Entry>> {
    let (mut entries, mut folders, mut size) = (Vec::new(), vec![String::new()], 0);
    while let Some(folder) = folders.pop() {
        let unreadable = |cause| Error::invalid(format!("`local` {}: {cause}.", root.join(&folder).display()));
        for found in root.join(&folder).read_dir().map_err(unreadable)? {
            let found = found.map_err(unreadable)?;
            let (real, file_type) = (found.path(), found.file_type().map_err(unreadable)?);
            if exclusions.covers(&format!("{folder}{}", found.file_name().display())) {
                continue;
            }
            let unsendable = |why: &str| Error::invalid(format!("`local` holds {real:?}, which {why}."));
            let name = found.file_name().into_string().ok().filter(|name| !name.contains(char::is_control));
            let path = folder.clone() + &name.ok_or_else(|| unsendable("has a name that is no plain text"))?;
            permission.check(&real)?;
            let kind = if file_type.is_dir() {
                folders.push(format!("{path}/"));
                Kind::Folder { mode: file::mode_of(&real) }
            } else if file_type.is_symlink() {
                Kind::Link(real.read_link().map_err(unreadable)?.to_string_lossy().into_owned())
            } else if file_type.is_file() {
                let data = file::read(&real, LARGEST_FILE)?;
                size += data.len();
                Kind::File { data, mode: file::mode_of(&real), modified: file::modified_at(&real) }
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

/// `mode` is that of the board's folder. Returns the warnings, such as of device nodes and outward links, which are left out.
pub fn write(root: &Path, mode: u32, entries: &[Entry], permission: &Permission) -> Result<Vec<String>> {
    let (wanted, left_out): (Vec<&Entry>, Vec<&Entry>) = entries.iter().partition(|entry| match &entry.kind {
        Kind::Link(target) => cfg!(unix) && archive::stays_inside(&entry.path, target),
        kind => *kind != Kind::Special,
    });
    for entry in &wanted {
        check_way_to(root, entry)?;
        permission.check(&root.join(&entry.path))?;
    }
    let unwritable = |path: &Path, cause| Error::io(format_args!("write {}", path.display()), &cause);
    let (umask, mut warnings) = (permission.workplace.umask, Vec::new());
    let create = |path: &Path, mode| {
        file::create_folder(path, file_mode::of_new_folder(mode, umask), umask).map_err(|cause| unwritable(path, cause))
    };
    create(root, mode)?;
    for entry in wanted {
        // Again, since this host may take two of the device's names for one.
        check_way_to(root, entry)?;
        let path = root.join(&entry.path);
        if path.is_symlink() {
            fs::remove_file(&path).map_err(|cause| unwritable(&path, cause))?;
        }
        match &entry.kind {
            Kind::Folder { mode } => create(&path, *mode)?,
            Kind::File { data, mode, .. } => {
                warnings.extend(file::write("local", &path, *mode, None, umask, |file| file.write_all(data))?);
            }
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
    if let Some(first) = left_out.first() {
        let (count, first) = (left_out.len(), &first.path[..first.path.floor_char_boundary(200)]);
        let left = format!("{count} device nodes, or links that lead outside the folder, were left out.");
        warnings.insert(0, format!("{left} The first is {first:?}."));
    }
    Ok(warnings)
}

fn check_way_to(root: &Path, entry: &Entry) -> Result<()> {
    match entry.path.match_indices('/').map(|(at, _)| root.join(&entry.path[..at])).find(|folder| folder.is_symlink()) {
        Some(link) => {
            Err(Code::Forbidden.error(format!("{} is a link, and nothing is written through one.", link.display())))
        }
        None => Ok(()),
    }
}
