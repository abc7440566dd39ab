//! Whether a port is shared with other programs, and which of them are there.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use tokio::sync::watch;
use tokio_util::sync::DropGuard;

use super::Port;

/// What a guest that reads slowly may fall behind by.
const BACKLOG_BYTES: usize = 1 << 20;

/// Where other programs reach the port.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct SharedAt {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_path: Option<String>,
}

/// Guests are admitted until it is dropped.
pub struct Sharing {
    pub at: SharedAt,
    /// Ticks whenever the pseudo-terminal is seen to have no guest, and no bytes of one.
    pub found_empty: watch::Receiver<()>,
    pub _serving: DropGuard,
}

/// One caller's wish that the port be shared.
pub(super) struct ShareHold {
    sharing: Arc<Sharing>,
    /// A person has allowed guests to write for as long as this lasts.
    is_approved: bool,
}

struct Present {
    id: u64,
    name: String,
    holds_port: bool,
}

#[derive(Default)]
pub(super) struct Guests {
    present: Vec<Present>,
    last_id: u64,
}

impl Guests {
    pub fn names(&self) -> Vec<String> {
        self.present.iter().map(|guest| guest.name.clone()).collect()
    }

    pub fn holders(&self) -> impl Iterator<Item = String> {
        self.present.iter().filter(|guest| guest.holds_port).map(|guest| guest.name.clone())
    }
}

/// Lists a guest in the port's status until it is dropped.
pub struct Seat {
    port: Arc<Port>,
    id: u64,
}

impl Seat {
    /// A guest that is at work keeps the port open, so that no flasher is cut short.
    pub fn hold_port(&self, holds_port: bool) {
        self.port.update(|shared| {
            let mut present = shared.attachments.guests.present.iter_mut();
            present.find(|guest| guest.id == self.id).into_iter().for_each(|guest| guest.holds_port = holds_port);
        });
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.port.update(|shared| shared.attachments.guests.present.retain(|guest| guest.id != self.id));
    }
}

impl super::Shared {
    fn sharing(&self) -> Option<&Arc<Sharing>> {
        self.attachments.share_holds().map(|hold| &hold.sharing).next()
    }

    pub(super) fn shared_at(&self) -> SharedAt {
        self.sharing().map(|sharing| sharing.at.clone()).unwrap_or_default()
    }
}

impl Port {
    pub fn sharing(&self) -> Option<Arc<Sharing>> {
        self.look(|shared| shared.sharing().cloned())
    }

    /// Keeps the port shared for as long as this caller, who has joined, has its place.
    pub fn hold_sharing(&self, caller: u64, sharing: Arc<Sharing>, is_approved: bool) {
        self.update(|shared| {
            shared.observed.keep_received(BACKLOG_BYTES);
            if let Some(own) = shared.attachments.of_mut(caller) {
                own.share = Some(ShareHold { sharing, is_approved });
            }
        });
    }

    pub fn are_guests_approved(&self) -> bool {
        self.look(|shared| shared.attachments.share_holds().any(|hold| hold.is_approved))
    }

    pub fn seat_guest(self: &Arc<Self>, name: &str) -> Seat {
        let id = self.update(|shared| {
            let guests = &mut shared.attachments.guests;
            guests.last_id += 1;
            guests.present.push(Present { id: guests.last_id, name: name.into(), holds_port: false });
            guests.last_id
        });
        Seat { port: self.clone(), id }
    }
}
