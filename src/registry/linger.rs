//! What becomes of the ports of a caller that has gone without disconnecting.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::web_port::await_no_pages;
use super::{Caller, Registry};

/// The log's event, before the number of seconds.
pub const UNATTENDED: &str = "closing, since no agent has been here for ";

impl Registry {
    /// The caller's process has ended without disconnecting.
    pub fn caller_left(self: &Arc<Self>, caller: &Caller) {
        self.let_go(caller.id);
        let returns = caller.role.is_command_line();
        for entry in self.entries() {
            let Some(vanished) = entry.port.vanish(caller.id, returns) else { continue };
            let lingers = vanished.holds_console && caller.role.lingers();
            if !lingers && returns {
                continue;
            }
            if !lingers {
                entry.port.forget(vanished, returns);
            }
            // Only weak references wait, so that a port closed meanwhile frees its page and memory.
            let (port, pages) = (Arc::downgrade(&entry.port), entry.web_port.map(|served| served.pages.subscribe()));
            let registry = self.clone();
            tokio::spawn(async move {
                if lingers && let Some(pages) = pages {
                    await_no_pages(pages, registry.linger()).await;
                }
                // A command that is still at work starts this wait anew when it ends.
                let is_in_use = returns && registry.commands.load(Ordering::Relaxed) > 0;
                if let Some(port) = port.upgrade().filter(|port| !port.is_closed() && !is_in_use) {
                    // Its successor is to learn what has happened since, however late it comes.
                    if port.keeps_open() && lingers {
                        return;
                    }
                    port.forget(vanished, returns);
                    if lingers && !returns && port.holders().is_empty() {
                        port.note(format!("{UNATTENDED}{} s", registry.linger().as_secs_f64()));
                    }
                    registry.close_if_free(&port).await;
                }
            });
        }
    }
}
