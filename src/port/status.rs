//! What a port is doing now.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::approval::{Asker, Confirm};
use super::guests::SharedAt;
use super::{Port, Shared};
use crate::console::display::Follower;
use crate::console::{Observer, State};
use crate::link::garble;

const GARBLE_SAMPLE: u64 = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Put,
    Get,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Transfer {
    pub direction: Direction,
    pub remote: String,
    pub bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<usize>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Status {
    pub port: String,
    pub baudrate: u32,
    /// Such as "8N1" or "7E1 rtscts".
    pub settings: String,
    pub state: State,
    /// The device profile, if the port is a console. Under `auto`, the family that was identified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    pub rx_bytes: u64,
    pub tx_bytes: u64,
    pub viewers: usize,
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    pub open_by: Vec<String>,
    #[serde(flatten)]
    pub shared_at: SharedAt,
    /// The programs that have the shared port open.
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    pub guests: Vec<String>,
    /// Who has the turn, and for what.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    pub waiting: Vec<String>,
    /// A person has a half-typed line.
    #[serde(skip_serializing_if = "crate::is_default", default)]
    pub typing: bool,
    #[serde(skip_serializing_if = "crate::is_default", default)]
    pub taken_over: bool,
    #[serde(skip_serializing_if = "crate::is_default", default)]
    pub confirm: Confirm,
    #[serde(skip_serializing_if = "crate::is_default", default)]
    pub read_only: bool,
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    pub awaiting_approval: Vec<Asker>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transfer: Option<Transfer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

impl Port {
    pub fn status(&self) -> Status {
        self.look(|shared| {
            let observer = shared.observed.observer();
            let log_fault = shared.log.as_ref().and_then(|log| Some(log.fault()?.1));
            Status {
                port: self.name.clone(),
                baudrate: shared.settings.baudrate,
                settings: shared.settings.framing(),
                state: shared.state(),
                device: observer.map(|observer| observer.device().to_owned()),
                rx_bytes: shared.received_end(),
                tx_bytes: shared.tx_bytes,
                viewers: shared.viewers,
                open_by: shared.attachments.holders(),
                shared_at: shared.shared_at(),
                guests: shared.attachments.guests.names(),
                busy: shared.claims.holder().map(|(_, label)| label.to_owned()),
                waiting: shared.claims.waits(),
                typing: observer.is_some_and(Observer::person_is_typing),
                taken_over: shared.is_taken_over,
                confirm: shared.approvals.confirm(),
                read_only: shared.approvals.is_read_only,
                awaiting_approval: shared.approvals.askers(),
                transfer: shared.transfer.clone(),
                log_file: shared.log.as_ref().map(|log| log.todays_file().display().to_string()),
                warning: log_fault.or_else(|| shared.link_warning()).or_else(|| shared.garble_warning(0)),
            }
        })
    }

    /// Advice if the latest bytes, from `from` on, look like a wrong baud rate.
    pub fn garble_warning(&self, from: u64) -> Option<String> {
        self.look(|shared| shared.garble_warning(from))
    }

    pub fn transfer(&self) -> Option<Transfer> {
        self.look(|shared| shared.transfer.clone())
    }

    pub fn set_transfer(&self, transfer: Option<Transfer>) {
        self.update(|shared| shared.transfer = transfer);
    }

    pub fn set_progress(&self, bytes: usize, total: Option<usize>) {
        self.update(|shared| {
            if let Some(transfer) = &mut shared.transfer {
                (transfer.bytes, transfer.total) = (bytes, total);
            }
        });
    }

    pub fn is_taken_over(&self) -> bool {
        self.look(|shared| shared.is_taken_over)
    }

    pub fn set_taken_over(&self, is_taken_over: bool) {
        self.update(|shared| shared.is_taken_over = is_taken_over);
    }

    pub fn add_viewer(&self) {
        self.update(|shared| shared.viewers += 1);
        self.keep_for(Follower::Viewer);
    }

    pub fn remove_viewer(&self) {
        self.update(|shared| shared.viewers -= 1);
    }
}

impl Shared {
    fn garble_warning(&self, from: u64) -> Option<String> {
        let observer = self.observed.observer()?;
        // Garbage may end as a prompt does, but gives no echo.
        let may_be_garbage =
            observer.state() == State::Prompt && observer.prompt().is_some() && observer.echoes().is_none();
        if !matches!(observer.state(), State::Unknown | State::Running) && !may_be_garbage || self.transfer.is_some() {
            return None;
        }
        let from = from.max(self.text_from?).max(self.received_end().saturating_sub(GARBLE_SAMPLE));
        garble::warning(
            &self.observed.journal().received().read(from, usize::MAX),
            observer.encoding(),
            self.settings.baudrate,
        )
    }
}
