//! The lines of a recording, for `uartist record`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::console::conversation::Wire;
use crate::ops::Call;
use crate::ops::session::Session;
use crate::recording::Cursor;

const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// Lets a burst gather, so that a flood costs few calls. The journal holds far more than comes in this time.
const BATCH: Duration = Duration::from_millis(20);

#[derive(Deserialize, JsonSchema)]
pub struct Request {
    port: Option<String>,
    /// An earlier result's, to go on from there.
    cursor: Option<Cursor>,
    /// For a line, if there is none yet.
    wait: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Lines {
    port: String,
    lines: Vec<String>,
    cursor: Cursor,
}

pub async fn recording(call: Call, request: Request) -> Result<Lines> {
    let mut wire = Session::console(&call, request.port.as_deref())?.handle;
    wire.outlasts_link = true;
    let (mut cursor, deadline) = (request.cursor.unwrap_or_default(), wire.now() + LONGEST_WAIT);
    let mut lines = wire.port.recording(&mut cursor);
    while lines.is_empty() && request.wait == Some(true) && wire.now() < deadline {
        wire.wait(deadline).await?;
        tokio::time::sleep(BATCH).await;
        lines = wire.port.recording(&mut cursor);
    }
    Ok(Lines { port: wire.port.name.clone(), lines, cursor })
}
