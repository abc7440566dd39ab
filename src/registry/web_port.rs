//! A web port: one page, shared by the ports that asked for it, and served while anything holds it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use sha2::Digest;
use tokio::sync::watch;
use tokio_util::sync::DropGuard;

use super::Registry;
use crate::base::error::{Error, Result};
use crate::port::Port;

pub const DEFAULT_WEB_PORT: u16 = 8080;

/// Who may come in. Only the command line sets this.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Access {
    pub bind: Option<IpAddr>,
    pub require_token: bool,
}

impl Access {
    pub fn is_beyond_loopback(self) -> bool {
        self.bind.is_some_and(|address| !address.is_loopback())
    }
}

/// Starts to listen, and returns the port and what stops it when dropped. `http` provides this.
pub type Listen = fn(&Arc<Registry>, u16, Access) -> Result<(u16, DropGuard)>;

pub struct WebPort {
    pub port: u16,
    pub access: Access,
    /// How many pages are open.
    pub pages: watch::Sender<usize>,
    /// How many of them are not read-only.
    pub people: watch::Sender<usize>,
    /// The port that was asked for, which may have been taken.
    asked: u16,
    _listening: DropGuard,
}

impl WebPort {
    pub fn base_url(&self) -> String {
        let host = match self.access.bind {
            Some(address) if address.is_unspecified() => gethostname::gethostname().to_string_lossy().into_owned(),
            Some(IpAddr::V6(address)) => format!("[{address}]"),
            Some(address) => address.to_string(),
            None => "localhost".into(),
        };
        format!("http://{host}:{}", self.port)
    }
}

/// Returns once no page has been open for `linger`, or the web port has gone.
pub async fn await_no_pages(mut pages: watch::Receiver<usize>, linger: Duration) {
    while pages.wait_for(|&pages| pages == 0).await.is_ok() {
        if !matches!(tokio::time::timeout(linger, pages.changed()).await, Ok(Ok(()))) {
            return;
        }
    }
}

impl Registry {
    /// The web port of this number, started if need be. 0 is any free port.
    pub fn web_port(self: &Arc<Self>, web_port: u16, access: Access) -> Result<Arc<WebPort>> {
        let is_wanted = |served: &Arc<WebPort>| web_port != 0 && (served.asked == web_port || served.port == web_port);
        if let Some(served) = self.web_ports().into_iter().find(is_wanted) {
            if access != Access::default() && access != served.access {
                return Err(Error::invalid(format!(
                    "Web port {} is already served with other access settings. Choose another.",
                    served.port
                )));
            }
            return Ok(served);
        }
        let (port, listening) = (self.listen)(self, web_port, access)?;
        let (pages, people) = (watch::Sender::new(0), watch::Sender::new(0));
        let served = Arc::new(WebPort { port, access, pages, people, asked: web_port, _listening: listening });
        self.web_ports.lock().push(Arc::downgrade(&served));
        Ok(served)
    }

    pub fn web_ports(&self) -> Vec<Arc<WebPort>> {
        let mut web_ports = self.web_ports.lock();
        web_ports.retain(|served| served.strong_count() > 0);
        web_ports.iter().filter_map(std::sync::Weak::upgrade).collect()
    }

    pub fn web_port_numbered(&self, web_port: u16) -> Option<Arc<WebPort>> {
        self.web_ports().into_iter().find(|served| served.port == web_port)
    }

    /// A page that shows the port. Any does, if only the byte tools have that.
    pub fn page_for(self: &Arc<Self>, port: &Arc<Port>) -> Result<Arc<WebPort>> {
        let own = self.entries().into_iter().find(|entry| Arc::ptr_eq(&entry.port, port));
        match own.and_then(|entry| entry.web_port).or(self.web_ports().into_iter().next()) {
            Some(served) => Ok(served),
            None => self.web_port(DEFAULT_WEB_PORT, Access::default()),
        }
    }

    /// Keeps a page served with no port open, for as long as a person is using it.
    pub fn pin(self: &Arc<Self>, served: Arc<WebPort>) {
        let registry = self.clone();
        tokio::spawn(async move {
            await_no_pages(served.pages.subscribe(), registry.linger()).await;
            drop(served);
            registry.changed.send_replace(());
        });
    }

    /// Keeps a page served with no port open, until [`Registry::let_go`].
    pub fn hold(&self, caller: u64, served: Arc<WebPort>) {
        self.held_web_ports.lock().push((caller, served));
    }

    pub fn let_go(&self, caller: u64) {
        self.held_web_ports.lock().retain(|(holder, _)| *holder != caller);
        self.changed.send_replace(());
    }

    /// Lets its bearer watch and nothing else. The full token can't be worked out from it.
    pub fn viewer_token(&self) -> String {
        const_hex::encode(&sha2::Sha256::digest(format!("viewer:{}", self.token))[..24])
    }
}
