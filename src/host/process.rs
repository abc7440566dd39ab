//! Runs a program on this computer, and ends it with all that it has started.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

#[cfg(unix)]
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use super::workplace::Workplace;
use crate::term::without_sequences;

/// Enough for a flasher's last words.
const OUTPUT_BYTES: u64 = 16 * 1024;
const OUTPUT_BUDGET: usize = 2000;
/// For a flasher to let go of its probe when it is told to end.
#[cfg(unix)]
const GRACE: Duration = Duration::from_secs(2);

pub struct HostProcess {
    child: Child,
    pub identity: Identity,
    /// A file and not a pipe, which would kill the program in mid-write if this process ended.
    output: std::fs::File,
}

/// Lets a later hub be sure that it means the same process.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Identity {
    pub pid: u32,
    fingerprint: Option<u64>,
}

impl HostProcess {
    /// On Unix the program runs only after `proceed`, and never if this process ends first. So whoever is to end it
    /// in our place can be told of it beforehand.
    pub fn start(words: &[String], workplace: &Workplace) -> std::io::Result<Self> {
        let (program, arguments) = words.split_first().ok_or(std::io::Error::other("it is empty"))?;
        let folder = workplace.folder().ok_or(std::io::Error::other("the working folder has gone"))?;
        if !folder.is_dir() {
            return Err(std::io::Error::other(format!("{} is not a folder", folder.display())));
        }
        let program = which::which_in(program, workplace.variable("PATH"), folder).map_err(std::io::Error::other)?;
        let (output, mut command) = (tempfile::tempfile()?, held_back(&program, workplace.umask));
        command.args(arguments).current_dir(folder).env_clear().envs(workplace.variables.iter().cloned());
        command.stdout(output.try_clone()?).stderr(output.try_clone()?);
        let child = command.spawn()?;
        let identity = Identity::of(child.id().unwrap_or_default());
        Ok(Self { child, identity, output })
    }

    pub async fn proceed(&mut self) {
        if let Some(mut input) = self.child.stdin.take() {
            // If it has been killed meanwhile, its exit code says so.
            let _ = input.write_all(b"\n").await;
        }
    }

    /// None if a signal ended it.
    pub async fn exit_code(&mut self) -> Option<i32> {
        self.child.wait().await.ok()?.code()
    }

    /// Ends the program if it is still running, and whatever it has left behind.
    pub async fn end(&mut self) {
        #[cfg(unix)]
        {
            // Now, since a child can't be traced once its parent has ended.
            let groups = self.identity.groups();
            signal(&groups, Signal::TERM);
            let _ = tokio::time::timeout(GRACE, self.child.wait()).await;
            signal(&groups, Signal::KILL);
        }
        self.identity.kill().await;
        let _ = self.child.kill().await;
    }

    /// The end of what it printed, with each progress line as it last stood.
    pub fn last_output(&mut self) -> String {
        let mut bytes = Vec::new();
        let start = self.output.metadata().map_or(0, |file| file.len().saturating_sub(OUTPUT_BYTES));
        let _ = self.output.seek(SeekFrom::Start(start)).and_then(|_| self.output.read_to_end(&mut bytes));
        let text = without_sequences(&String::from_utf8_lossy(&bytes));
        let lines: Vec<&str> =
            text.lines().filter_map(|line| line.rsplit('\r').find(|part| !part.is_empty())).collect();
        let text = lines.join("\n");
        text[text.ceil_char_boundary(text.len().saturating_sub(OUTPUT_BUDGET))..].to_owned()
    }
}

#[cfg(unix)]
fn held_back(program: &Path, umask: u32) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(format!(r#"umask {umask:03o}; read -r _ && exec "$0" "$@" </dev/null"#)).arg(program);
    command.stdin(Stdio::piped()).process_group(0);
    command
}

#[cfg(windows)]
fn held_back(program: &Path, _umask: u32) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null());
    command
}

/// When a running process began. Its session would not do, since in a container it may have none.
#[cfg(target_os = "linux")]
fn fingerprint_of(pid: u32) -> Option<u64> {
    let stat = procfs::process::Process::new(pid.try_into().ok()?).ok()?.stat().ok()?;
    if stat.state == 'Z' { None } else { Some(stat.starttime) }
}

/// A running process's session.
#[cfg(all(unix, not(target_os = "linux")))]
fn fingerprint_of(pid: u32) -> Option<u64> {
    let pid = nix::unistd::Pid::from_raw(pid.try_into().ok().filter(|pid| *pid > 0)?);
    nix::unistd::getsid(Some(pid)).ok()?.as_raw().try_into().ok()
}

#[cfg(windows)]
fn fingerprint_of(_: u32) -> Option<u64> {
    None
}

impl Identity {
    fn of(pid: u32) -> Self {
        Self { pid, fingerprint: fingerprint_of(pid) }
    }

    /// False where that can't be told.
    pub fn is_running(self) -> bool {
        self.fingerprint.is_some() && fingerprint_of(self.pid) == self.fingerprint
    }

    /// For a process that is not our child, and so can only be looked for. It is ended at the deadline.
    pub async fn await_end(self, deadline: SystemTime) {
        while self.is_running() {
            if SystemTime::now() >= deadline {
                return self.kill().await;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Its own, and on Linux those that its descendants have made, as `timeout` and `setsid` do.
    #[cfg(unix)]
    fn groups(self) -> Vec<i32> {
        #[cfg(target_os = "linux")]
        return groups_descended_from(self.pid as i32);
        #[cfg(not(target_os = "linux"))]
        vec![self.pid as i32]
    }

    /// Ends the process, and those that it has started.
    async fn kill(self) {
        #[cfg(unix)]
        signal(&self.groups(), Signal::KILL);
        #[cfg(windows)]
        let _ = Command::new("taskkill").args(["/T", "/F", "/PID", &self.pid.to_string()]).output().await;
    }
}

#[cfg(unix)]
fn signal(groups: &[i32], signal: Signal) {
    for group in groups.iter().copied().filter_map(rustix::process::Pid::from_raw) {
        let _ = rustix::process::kill_process_group(group, signal);
    }
}

#[cfg(target_os = "linux")]
fn groups_descended_from(group: i32) -> Vec<i32> {
    let all = procfs::process::all_processes().into_iter().flatten().flatten();
    let mut others: Vec<_> = all.filter_map(|process| process.stat().ok()).collect();
    let (mut groups, mut members) = (vec![group], Vec::new());
    while let Some(at) = others.iter().position(|other| groups.contains(&other.pgrp) || members.contains(&other.ppid)) {
        let member = others.swap_remove(at);
        members.push(member.pid);
        // One that has joined a stranger's group does not make that group ours.
        if member.pgrp == member.pid && !groups.contains(&member.pgrp) {
            groups.push(member.pgrp);
        }
    }
    groups
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use tokio::io::AsyncReadExt;

    #[tokio::test]
    async fn a_process_is_known_whatever_its_session_and_only_while_it_runs() {
        let mut command = Command::new("sh");
        command.args(["-c", "read -r _; exec setsid sh -c 'echo; read -r _'"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let identity = Identity::of(child.id().unwrap());
        child.stdin.as_mut().unwrap().write_all(b"\n").await.unwrap();
        child.stdout.as_mut().unwrap().read_u8().await.unwrap();
        assert!(identity.is_running());
        assert!(!Identity { fingerprint: identity.fingerprint.map(|began| began + 1), ..identity }.is_running());
        child.wait().await.unwrap();
        assert!(!identity.is_running());
    }
}
