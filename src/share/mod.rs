//! Serves a port to other programs, its guests: as an RFC 2217 server on loopback, and as a pseudo-terminal.

mod binary;
mod feed;
mod guest;
mod lines;
#[cfg(unix)]
mod pty;
mod server;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::base::error::Result;
use crate::port::Port;
use crate::port::guests::{SharedAt, Sharing};
use crate::registry::Registry;
#[cfg(unix)]
pub use pty::remove_stale_links;

pub const NEEDS_TOKEN: &str = "There is no `shared_url`, since a token is required here and RFC 2217 carries none.";

/// What each guest of one port is served from.
#[derive(Clone)]
struct Host {
    registry: Arc<Registry>,
    port: Arc<Port>,
    /// Nobody wants the port shared any more.
    ended: CancellationToken,
}

impl Host {
    fn needs_token(&self) -> bool {
        self.registry.needs_token(Default::default())
    }
}

/// The port's present sharing, or a new one.
pub fn start(registry: &Arc<Registry>, port: &Arc<Port>) -> Result<Arc<Sharing>> {
    if let Some(sharing) = port.sharing() {
        return Ok(sharing);
    }
    let host = Host { registry: registry.clone(), port: port.clone(), ended: CancellationToken::new() };
    let _serving = host.ended.clone().drop_guard();
    let shared_url = if host.needs_token() { None } else { Some(server::listen(host.clone())?) };
    let (_emptiness, found_empty) = tokio::sync::watch::channel(());
    #[cfg(unix)]
    let shared_path = Some(pty::offer(host, _emptiness)?);
    #[cfg(windows)]
    let shared_path = None;
    Ok(Arc::new(Sharing { at: SharedAt { shared_url, shared_path }, found_empty, _serving }))
}
