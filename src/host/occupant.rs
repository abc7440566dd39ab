//! Who has a Unix port, and who may open it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::base::error::{Code, Error};

#[cfg(target_os = "linux")]
pub use processes::of_socket;
use processes::{lock_owner, name_of, with_open};

pub fn is_pseudo_terminal(resolved: &Path) -> bool {
    resolved.starts_with("/dev/pts") || cfg!(target_os = "macos") && resolved.to_string_lossy().starts_with("/dev/ttys")
}

/// The other processes that have `resolved` open, as "name (pid N)", as far as this user may see.
pub fn holders(resolved: &Path) -> Vec<String> {
    let mut pids = with_open(resolved);
    pids.extend(lock_file_owner(resolved).filter(|pid| !pids.contains(pid)));
    pids.into_iter().map(describe).collect()
}

/// Those of them that may be reading it. Whoever made a pseudo-terminal keeps it open only so that it lasts.
#[cfg(target_os = "linux")]
pub fn readers(resolved: &Path) -> Vec<String> {
    // A command that we are starting has our name and our descriptors for a moment.
    let is_reader = |pid: &u32| !processes::has_made(*pid, resolved) && name_of(*pid) != name_of(std::process::id());
    with_open(resolved).into_iter().filter(is_reader).map(describe).collect()
}

pub fn describe(pid: u32) -> String {
    format!("{} (pid {pid})", name_of(pid).as_deref().unwrap_or("a process"))
}

/// minicom and ser2net announce themselves with a lock file, which other users can read too.
fn lock_file_owner(resolved: &Path) -> Option<u32> {
    let text = std::fs::read_to_string(format!("/var/lock/LCK..{}", resolved.file_name()?.to_str()?)).ok()?;
    text.split_whitespace().next()?.parse().ok().filter(|&pid| name_of(pid).is_some())
}

/// Those who would keep us from opening it. Whoever made a pseudo-terminal has it open, and is none.
pub fn rivals(resolved: &Path) -> Vec<String> {
    match lock_owner(resolved) {
        Some(pid) => vec![describe(pid)],
        None if is_pseudo_terminal(resolved) => Vec::new(),
        None => holders(resolved),
    }
}

pub fn busy(path: &Path) -> Error {
    let resolved = path.canonicalize().unwrap_or_else(|_| path.into());
    let holders = lock_owner(&resolved).map_or_else(|| holders(&resolved), |pid| vec![describe(pid)]);
    let holder = if holders.is_empty() { "another program".to_owned() } else { holders.join(", ") };
    Code::Busy.error(format!("{} is in use by {holder}. Close it there first.", path.display()))
}

pub fn permission_denied(path: &Path) -> Error {
    let gid = path.metadata().ok().filter(|metadata| metadata.mode() & 0o060 == 0o060).map(|metadata| metadata.gid());
    let group = gid.and_then(|gid| nix::unistd::Group::from_gid(gid.into()).ok()?);
    let user = nix::unistd::User::from_uid(nix::unistd::geteuid()).ok().flatten();
    let advice = match group {
        Some(group) if user.is_some_and(|user| group.mem.contains(&user.name)) => {
            format!(
                "You have joined the group {}, but this session is older. Log in again, and run `uartist stop`.",
                group.name
            )
        }
        Some(group) => format!(
            "Join the group {0} (`sudo usermod -aG {0} $USER`), log in again, and run `uartist stop`.",
            group.name
        ),
        None => "No group may use it; its owner must allow that, usually for the group dialout.".to_owned(),
    };
    Code::PermissionDenied.error(format!("Permission denied for {}. {advice}", path.display()))
}

#[cfg(target_os = "linux")]
mod processes {
    use std::os::unix::fs::MetadataExt;
    use std::path::Path;

    use procfs::LockType;
    use procfs::process::{FDTarget, Process, all_processes};

    /// The other processes with a descriptor whose target passes `test`.
    fn with_descriptor(test: impl Fn(&FDTarget) -> bool) -> Vec<u32> {
        let has_one = |process: &Process| process.fd().into_iter().flatten().flatten().any(|fd| test(&fd.target));
        let pids = all_processes().into_iter().flatten().flatten().filter(has_one).map(|process| process.pid as u32);
        pids.filter(|&pid| pid != std::process::id()).collect()
    }

    pub fn of_socket(inode: u64) -> Option<u32> {
        with_descriptor(|target| *target == FDTarget::Socket(inode)).pop()
    }

    pub fn with_open(resolved: &Path) -> Vec<u32> {
        with_descriptor(|target| matches!(target, FDTarget::Path(path) if path == resolved))
    }

    /// Whether it holds the other end of this pseudo-terminal.
    pub fn has_made(pid: u32, resolved: &Path) -> bool {
        let Ok(number) = resolved.strip_prefix("/dev/pts") else { return false };
        let is_master = |info: String| info.lines().any(|line| line == format!("tty-index:\t{}", number.display()));
        let descriptors = std::fs::read_dir(format!("/proc/{pid}/fdinfo")).into_iter().flatten().flatten();
        descriptors.filter_map(|fd| std::fs::read_to_string(fd.path()).ok()).any(is_master)
    }

    pub fn name_of(pid: u32) -> Option<String> {
        Some(Process::new(pid.try_into().ok()?).ok()?.stat().ok()?.comm)
    }

    /// The process that holds the `flock`, which on a pseudo-terminal is the one that matters.
    pub fn lock_owner(resolved: &Path) -> Option<u32> {
        let metadata = resolved.metadata().ok()?;
        let file = (rustix::fs::major(metadata.dev()), rustix::fs::minor(metadata.dev()), metadata.ino());
        let mut locks = procfs::locks().ok()?.into_iter();
        let lock =
            locks.find(|lock| lock.lock_type == LockType::FLock && (lock.devmaj, lock.devmin, lock.inode) == file)?;
        lock.pid?.try_into().ok()
    }
}

/// Only Linux tells.
#[cfg(not(target_os = "linux"))]
mod processes {
    use std::path::Path;

    pub fn with_open(_: &Path) -> Vec<u32> {
        Vec::new()
    }

    pub fn name_of(_: u32) -> Option<String> {
        None
    }

    pub fn lock_owner(_: &Path) -> Option<u32> {
        None
    }
}
