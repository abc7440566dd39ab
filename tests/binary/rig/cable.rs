//! A slow cable to a real shell, which can be unplugged.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};

use super::{Pty, Shell};

const TICK: Duration = Duration::from_millis(4);
const BYTES_EACH_TICK: usize = 256;

pub struct Cable {
    pub port: String,
    /// None while it is unplugged, when all bytes are lost.
    host_end: Arc<Mutex<Option<Pty>>>,
    _shell: Shell,
}

fn read_ready(mut from: &File) -> Vec<u8> {
    let mut bytes = vec![0; BYTES_EACH_TICK];
    let is_ready = poll(&mut [PollFd::new(from, PollFlags::IN)], Some(&Duration::ZERO.try_into().unwrap())) == Ok(1);
    let count = if is_ready { from.read(&mut bytes).unwrap_or(0) } else { 0 };
    bytes[..count].into()
}

fn plug(link: &str) -> Pty {
    let pty = Pty::at(link.into());
    // With nobody reading, a UART drops what it has no room for.
    rustix::io::ioctl_fionbio(&pty.master, true).unwrap();
    pty
}

impl Cable {
    /// The shell works in the link's folder.
    pub fn at(link: PathBuf, program: &str) -> Self {
        let shell = Shell::at(link.with_extension("board"), program);
        let mut board = File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(&shell.port).unwrap();
        let port = link.to_str().unwrap().to_owned();
        let host_end = Arc::new(Mutex::new(Some(plug(&port))));
        let carried = Arc::downgrade(&host_end);
        std::thread::spawn(move || {
            while let Some(host_end) = carried.upgrade() {
                let output = read_ready(&board);
                let input = host_end.lock().as_ref().map(|pty| {
                    let _ = (&pty.master).write(&output);
                    read_ready(&pty.master)
                });
                drop(host_end);
                if board.write_all(&input.unwrap_or_default()).is_err() {
                    return;
                }
                std::thread::sleep(TICK);
            }
        });
        Self { port, host_end, _shell: shell }
    }

    pub fn replug(&self, after: Duration) {
        std::fs::remove_file(&self.port).unwrap();
        *self.host_end.lock() = None;
        std::thread::sleep(after);
        *self.host_end.lock() = Some(plug(&self.port));
    }
}
