//! Tells the hub's address when its files can't: the disk is full, or the state folder was deleted.
//!
//! It is an abstract socket, which needs no file. Anyone can connect to one or take its name, so both ends
//! check that the other is the same user.

use std::io::{self, Read};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::SocketAddr;
use std::time::Duration;

use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt};
use rustix::process::geteuid;
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;

use super::Address;
use crate::host::home::Home;

const PATIENCE: Duration = Duration::from_secs(2);

fn name(home: &Home) -> String {
    let folder = Sha256::digest(home.state.as_os_str().as_bytes());
    format!("uartist-{}-{}", geteuid().as_raw(), const_hex::encode(&folder[..16]))
}

/// Fails if the name is taken.
pub fn start(home: &Home, address: Vec<u8>, is_in_files: fn(&Home) -> bool) -> io::Result<()> {
    let listener = std::os::unix::net::UnixListener::bind_addr(&SocketAddr::from_abstract_name(name(home))?)?;
    listener.set_nonblocking(true)?;
    let (listener, home) = (tokio::net::UnixListener::from_std(listener)?, home.clone());
    tokio::spawn(async move {
        loop {
            let Ok((mut stream, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let is_this_user = stream.peer_cred().is_ok_and(|peer| peer.uid() == geteuid().as_raw());
            // While the files do their job, a sandbox that hides them keeps its programs out.
            if is_this_user && !is_in_files(&home) {
                let _ = stream.write_all(&address).await;
            }
        }
    });
    Ok(())
}

pub fn ask(home: &Home) -> Option<Address> {
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None).ok()?;
    // Connecting waits for as long as sending would, if the listener's queue is full.
    for direction in [sockopt::Timeout::Send, sockopt::Timeout::Recv] {
        sockopt::set_socket_timeout(&socket, direction, Some(PATIENCE)).ok()?;
    }
    rustix::net::connect(&socket, &SocketAddrUnix::new_abstract_name(name(home).as_bytes()).ok()?).ok()?;
    if sockopt::socket_peercred(&socket).ok()?.uid != geteuid() {
        return None;
    }
    serde_json::from_reader(io::BufReader::new(std::fs::File::from(socket).take(super::LONGEST_GREETING))).ok()
}
