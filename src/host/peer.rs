//! Who is at the other end of a connection.

use std::net::SocketAddr;

use tokio::net::TcpStream;
use tokio::sync::OnceCell;

pub struct Peer {
    remote: SocketAddr,
    local: SocketAddr,
    is_this_user: OnceCell<bool>,
}

impl Peer {
    pub fn of(stream: &TcpStream) -> std::io::Result<Self> {
        Ok(Self { remote: stream.peer_addr()?, local: stream.local_addr()?, is_this_user: OnceCell::new() })
    }

    /// Only Linux can tell users apart. Elsewhere everyone on loopback passes.
    pub async fn is_this_user(&self) -> bool {
        let (remote, local) = (self.remote, self.local);
        let look_up = async || tokio::task::spawn_blocking(move || is_ours(remote, local)).await.unwrap_or(false);
        remote.ip().is_loopback() && *self.is_this_user.get_or_init(look_up).await
    }

    /// Its process, as "name (pid N)". Only Linux tells.
    pub async fn process(&self) -> Option<String> {
        let (remote, local) = (self.remote, self.local);
        tokio::task::spawn_blocking(move || process_at(remote, local)).await.ok()?
    }
}

#[cfg(not(target_os = "linux"))]
fn is_ours(_remote: SocketAddr, _local: SocketAddr) -> bool {
    true
}

#[cfg(not(target_os = "linux"))]
fn process_at(_remote: SocketAddr, _local: SocketAddr) -> Option<String> {
    None
}

#[cfg(target_os = "linux")]
fn is_ours(remote: SocketAddr, local: SocketAddr) -> bool {
    far_socket(remote, local).is_some_and(|socket| socket.uid == rustix::process::geteuid().as_raw())
}

#[cfg(target_os = "linux")]
fn process_at(remote: SocketAddr, local: SocketAddr) -> Option<String> {
    super::occupant::of_socket(far_socket(remote, local)?.inode).map(super::occupant::describe)
}

/// Finds the caller's end of the connection in the kernel's table, which has each socket's owner.
#[cfg(target_os = "linux")]
fn far_socket(remote: SocketAddr, local: SocketAddr) -> Option<procfs::net::TcpNetEntry> {
    use procfs::net::{TcpNetEntry, tcp, tcp6};
    let plain = |address: SocketAddr| (address.ip().to_canonical(), address.port());
    // A socket that its process has closed is listed as root's, with no inode.
    let is_callers = |socket: &TcpNetEntry| {
        (plain(socket.local_address), plain(socket.remote_address)) == (plain(remote), plain(local))
            && socket.inode != 0
    };
    // A table is read in pieces, and a row can be missed while others come and go.
    let mut sockets = [tcp, tcp6].into_iter().cycle().take(6).filter_map(|table| table().ok()).flatten();
    sockets.find(is_callers)
}
