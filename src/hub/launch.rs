//! Starts the hub so that it outlives its starter and holds none of its pipes.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::base::error::{Error, Result};
use crate::host::home::Home;

/// For what the hub can't put in its diagnostic log, such as why it could not start.
const ERROR_FILE: &str = "hub.err";
const LARGEST_ERROR_FILE: u64 = 64 * 1024;

fn error_file(home: &Home) -> Option<File> {
    home.create().ok()?;
    let file = File::options().create(true).append(true).open(home.state.join(ERROR_FILE)).ok()?;
    if file.metadata().ok()?.len() > LARGEST_ERROR_FILE {
        let _ = std::fs::write(home.state.join(ERROR_FILE), "");
    }
    Some(file)
}

/// Why the hub could not start, with a space behind it.
pub fn last_complaint(home: &Home) -> Option<String> {
    if let Err(error) = home.check_writable() {
        return Some(format!("{error} "));
    }
    let complaints = std::fs::read_to_string(home.state.join(ERROR_FILE)).ok()?;
    Some(format!("{} ", complaints.lines().next_back()?.strip_prefix("uartist: ")?))
}

pub fn start(home: &Home) -> Result<Child> {
    let spawn = || {
        let errors = error_file(home).map_or_else(Stdio::null, Stdio::from);
        let mut command = Command::new(this_program()?);
        command.arg("hub").stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors);
        // It must not keep its starter's folder from being unmounted or deleted.
        command.current_dir(home.state.ancestors().find(|folder| folder.is_dir()).unwrap_or(&home.state));
        // It would otherwise be readable in the hub's environment for as long as that runs.
        command.env_remove("UARTIST_LOGIN_PASS");
        if std::env::var_os("UARTIST_HOME").is_some_and(|folder| !folder.is_empty()) {
            command.env("UARTIST_HOME", &home.state);
        }
        detach(&mut command)
    };
    spawn().map_err(|cause| Error::io("start the hub", &cause))
}

/// After an upgrade this is the new version, at the path that the old one had.
fn this_program() -> std::io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    // Linux says so in the name when the file has been replaced.
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or_else(|| path.clone(), PathBuf::from))
}

#[cfg(unix)]
fn detach(command: &mut Command) -> std::io::Result<Child> {
    use std::os::unix::process::CommandExt;
    let leave_session = || {
        // Descriptors that our own parent leaked would keep its pipes, or a port, open.
        close_fds::set_fds_cloexec(3, &[]);
        Ok(rustix::process::setsid().map(drop)?)
    };
    // SAFETY: only system calls are made between fork and exec.
    unsafe { command.pre_exec(leave_session) }.spawn()
}

#[cfg(windows)]
fn detach(command: &mut Command) -> std::io::Result<Child> {
    use std::os::windows::process::CommandExt;
    use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
    use windows_sys::Win32::System::Threading::{
        CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, DETACHED_PROCESS,
    };
    // Handles are small multiples of four, and Windows has no public call that lists them.
    const HANDLES_SWEPT: usize = 4096;
    // A child gets every inheritable handle, and the MCP client would wait for the hub to close its pipes.
    // Our standard streams are not all: a launcher such as uvx passes on its own copies of them too.
    for handle in (1..HANDLES_SWEPT).map(|index| std::ptr::without_provenance_mut(index * 4)) {
        // SAFETY: it only clears a flag, and merely fails on a number that is no handle.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
    // A job may forbid leaving it. The hub then ends with the client, and the next call starts another.
    let flags = DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP;
    command.creation_flags(flags | CREATE_BREAKAWAY_FROM_JOB).spawn().or_else(|_| command.creation_flags(flags).spawn())
}
