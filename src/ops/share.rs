//! Shares a port for a caller: at `serial_connect`, and for `uartist share`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::session::Session;
use super::{AnyPort, Call, Nothing, approval};
use crate::base::error::Result;
use crate::port::approval::Intent;
use crate::port::guests::SharedAt;
use crate::share;

/// A guest that is still there by then is another program, or holds the port by itself.
const LAST_BYTES: Duration = Duration::from_secs(1);

#[derive(Deserialize, JsonSchema)]
pub struct Share {
    port: Option<String>,
    /// What will use it. A flasher would give up before a person had allowed its first byte.
    command: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Shared {
    #[serde(flatten)]
    pub at: SharedAt,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

pub fn hold(call: &Call, session: &Session, is_approved: bool) -> Result<Shared> {
    let port = &session.handle.port;
    let sharing = share::start(&call.registry, port)?;
    let warnings = [
        sharing.at.shared_url.is_none().then_some(share::NEEDS_TOKEN),
        port.is_read_only().then_some("The port is `read_only`, so a guest that writes to it is sent away."),
    ];
    let warning = Some(warnings.into_iter().flatten().collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty());
    let at = sharing.at.clone();
    port.hold_sharing(call.caller.id, sharing, is_approved);
    Ok(Shared { at, warning })
}

pub async fn share(call: Call, request: Share) -> Result<Shared> {
    let mut session = Session::console(&call, request.port.as_deref())?;
    let mut is_approved = false;
    if let Some(command) = request.command.filter(|_| !session.handle.port.is_read_only()) {
        let intent = |_: &_| Intent::new("let other programs write to the port while it runs", command, true);
        is_approved = approval::obtain(&call, &mut session.handle, approval::PATIENCE, intent).await?;
    }
    session.handle.port.hold_console(call.caller.id);
    hold(&call, &session, is_approved)
}

/// A quick command has come and gone before its bytes were noticed.
pub async fn await_last_bytes(call: Call, request: AnyPort) -> Result<Nothing> {
    if let Some(sharing) = call.registry.find(&call.caller, request.port.as_deref())?.port.sharing() {
        let mut found_empty = sharing.found_empty.clone();
        found_empty.mark_unchanged();
        let _ = tokio::time::timeout(LAST_BYTES, found_empty.changed()).await;
    }
    Ok(Nothing {})
}
