//! The lines that a port receives, page by page, for a capture or a plot.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Call;
use crate::base::error::{Code, Result};
use crate::console::State;
use crate::port::text_lines::{LineCursor, Piece};

/// Lets lines gather, so that a flood costs few calls.
const BATCH: Duration = Duration::from_millis(25);

#[derive(Deserialize, JsonSchema)]
pub struct LinesRequest {
    pub port: Option<String>,
    /// An earlier result's. Without one, it begins with the oldest line that is held, and waits for none.
    pub cursor: Option<LineCursor>,
    /// For a line, if there is none yet.
    #[schemars(range(min = 0, max = 60))]
    pub wait: Option<f64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Lines {
    pub port: String,
    /// Tells this opening of the port from another.
    pub opening: u64,
    /// Times are in seconds since the port opened.
    pub pieces: Vec<(f64, Piece)>,
    pub now: f64,
    pub has_more: bool,
    pub cursor: LineCursor,
    pub state: State,
}

pub async fn lines(call: Call, request: LinesRequest) -> Result<Lines> {
    let port = call.registry.find(&call.caller, request.port.as_deref())?.port;
    let is_first = request.cursor.is_none();
    let mut cursor = request.cursor.unwrap_or_else(|| port.begin_lines());
    let (mut pieces, mut has_more) = port.lines(&mut cursor);
    let patience = Duration::from_secs_f64(request.wait.unwrap_or_default());
    if !has_more && !is_first && !patience.is_zero() {
        let waiting = async {
            tokio::time::sleep(BATCH.min(patience)).await;
            port.holds_within(patience.saturating_sub(BATCH), |port| {
                let more;
                (more, has_more) = port.lines(&mut cursor);
                pieces.extend(more);
                !pieces.is_empty() || port.is_closed()
            })
            .await
        };
        call.cancel.token.run_until_cancelled(waiting).await;
    }
    if port.is_closed() {
        return Err(Code::NotConnected.error(format!("{} was closed.", port.name)));
    }
    let (now, state) = (port.age().as_secs_f64(), port.state());
    Ok(Lines { port: port.name.clone(), opening: port.id, pieces, now, has_more, cursor, state })
}

/// The lines of a piece of text as a terminal would show them, without the blank ones.
pub fn lines_in(text: &str) -> impl Iterator<Item = String> {
    text.split(['\r', '\n']).map(crate::term::without_sequences).filter(|line| !line.trim().is_empty())
}
