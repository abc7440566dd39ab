//! Pseudo-terminals that stand for a serial port, with the test or a real shell at the other end.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, ptsname, unlockpt};
use rustix::termios::{OptionalActions, Winsize, tcgetattr, tcsetattr, tcsetwinsize};

use super::{PATIENCE, Process};

/// Unplugged when dropped.
pub struct Pty {
    pub port: String,
    pub master: File,
    pub slave: File,
}

fn pair() -> (File, File) {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags).unwrap();
    unlockpt(&master).unwrap();
    let slave = ioctl_tiocgptpeer(&master, flags).unwrap();
    (master.into(), slave.into())
}

impl Pty {
    pub fn at(link: PathBuf) -> Self {
        let (master, slave) = pair();
        let mut settings = tcgetattr(&slave).unwrap();
        settings.make_raw();
        tcsetattr(&slave, OptionalActions::Now, &settings).unwrap();
        let _ = std::fs::remove_file(&link);
        std::os::unix::fs::symlink(ptsname(&master, Vec::new()).unwrap().to_str().unwrap(), &link).unwrap();
        Self { port: link.to_str().unwrap().into(), master, slave }
    }

    /// What `port` is a link to.
    pub fn node(&self) -> String {
        ptsname(&self.master, Vec::new()).unwrap().into_string().unwrap()
    }

    pub fn prints(&self, bytes: impl AsRef<[u8]>) {
        (&self.master).write_all(bytes.as_ref()).unwrap();
    }

    fn read(&self, most: usize, patience: Duration) -> Vec<u8> {
        let mut bytes = vec![0; most];
        let is_ready =
            poll(&mut [PollFd::new(&self.master, PollFlags::IN)], Some(&patience.try_into().unwrap())).unwrap() > 0;
        let count = if is_ready { (&self.master).read(&mut bytes).unwrap() } else { 0 };
        bytes[..count].into()
    }

    #[track_caller]
    pub fn receives(&self, expected: impl AsRef<[u8]>) {
        let (expected, mut got) = (expected.as_ref(), Vec::new());
        while got.len() < expected.len() && expected.starts_with(&got) {
            let more = self.read(expected.len() - got.len(), PATIENCE);
            assert!(!more.is_empty(), "only {} came", got.escape_ascii());
            got.extend(more);
        }
        assert_eq!(got.escape_ascii().to_string(), expected.escape_ascii().to_string());
    }

    #[track_caller]
    pub fn take(&self, count: usize) -> Vec<u8> {
        let mut got = Vec::new();
        while got.len() < count {
            let more = self.read(count - got.len(), PATIENCE);
            assert!(!more.is_empty(), "only {} came", got.escape_ascii());
            got.extend(more);
        }
        got
    }

    /// All that comes until the line is quiet.
    pub fn drain(&self) -> Vec<u8> {
        let reads = std::iter::repeat_with(|| self.read(65536, Duration::from_millis(300)));
        reads.take_while(|read| !read.is_empty()).flatten().collect()
    }

    #[track_caller]
    pub fn receives_nothing(&self) {
        assert_eq!(self.drain().escape_ascii().to_string(), "");
    }

    /// Whether another program, such as a flasher, could have the port to itself.
    pub fn is_free(&self) -> bool {
        self.slave.try_lock().is_ok() && self.slave.unlock().is_ok()
    }
}

pub struct Shell {
    pub port: String,
    output: Arc<Mutex<Lane>>,
    _line: File,
    _process: Process,
}

impl Shell {
    pub fn at(link: PathBuf, program: &str) -> Self {
        let folder = link.parent().unwrap().to_owned();
        let (Pty { port, master: line, slave }, (master, terminal)) = (Pty::at(link), pair());
        tcsetwinsize(&master, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let copy = |file: &File| file.try_clone().unwrap();
        let mut command = Command::new(program);
        command.args((program == "bash").then_some("--norc")).arg("-i").env_clear().current_dir(&folder);
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &folder).env("HISTFILE", "");
        command.envs([("TERM", "xterm"), ("LANG", "C.UTF-8"), ("PS1", "board$ ")]);
        command.stdin(copy(&terminal)).stdout(copy(&terminal)).stderr(terminal);
        let take_terminal = || {
            // A test run started in the background ignores Ctrl+C, and would pass that on.
            // SAFETY: no handler is installed.
            unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(std::io::stdin())?)
        };
        // SAFETY: only system calls are made between fork and exec.
        let process = Process(unsafe { command.pre_exec(take_terminal) }.spawn().unwrap());
        let output = Arc::new(Mutex::new(Lane { to: copy(&line), held: None }));
        let input = Arc::new(Mutex::new(Lane { to: copy(&master), held: None }));
        for (mut from, lane) in [(line, input), (master, output.clone())] {
            std::thread::spawn(move || {
                let mut buffer = [0; 4096];
                while from.read(&mut buffer).is_ok_and(|count| count > 0 && lane.lock().carry(&buffer[..count])) {}
            });
        }
        Self { port, output, _line: slave, _process: process }
    }

    /// Stalls the link from the shell.
    pub fn hold_output(&self) {
        self.output.lock().held = Some(Vec::new());
    }

    pub fn held_output(&self) -> String {
        String::from_utf8(self.output.lock().held.clone().unwrap()).unwrap()
    }

    /// Lets this many of the held bytes through, and goes on holding the rest.
    pub fn pass_output(&self, count: usize) {
        let Lane { to, held } = &mut *self.output.lock();
        to.write_all(held.as_mut().unwrap().drain(..count).as_slice()).unwrap();
    }

    pub fn release_output(&self) {
        let mut lane = self.output.lock();
        let held = lane.held.take().unwrap();
        assert!(lane.carry(&held));
    }
}

/// One direction of a shell's cable.
struct Lane {
    to: File,
    held: Option<Vec<u8>>,
}

impl Lane {
    fn carry(&mut self, bytes: &[u8]) -> bool {
        let Some(held) = &mut self.held else { return self.to.write_all(bytes).is_ok() };
        held.extend(bytes);
        true
    }
}
