//! The lines that a port receives, page by page, for a capture or a plot.

use std::time::Duration;

use crate::base::error::{Code, Result};
use crate::port::text_lines::{LineCursor, Piece};
use crate::port::{Cancel, Port};

/// Lets lines gather, so that a flood costs few turns.
const BATCH: Duration = Duration::from_millis(25);

/// Times are in seconds since the port opened.
pub struct Page {
    pub pieces: Vec<(f64, Piece)>,
    pub now: f64,
    pub has_more: bool,
}

/// What has come from `cursor` on, which moves past it. With none there, it waits for a line for up to `patience`.
pub async fn next_page(port: &Port, cursor: &mut LineCursor, patience: Duration, cancel: &Cancel) -> Result<Page> {
    let (mut pieces, mut has_more) = port.lines(cursor);
    if !has_more && !patience.is_zero() {
        let waiting = async {
            tokio::time::sleep(BATCH.min(patience)).await;
            port.holds_within(patience.saturating_sub(BATCH), |port| {
                let more;
                (more, has_more) = port.lines(cursor);
                pieces.extend(more);
                !pieces.is_empty() || port.is_closed()
            })
            .await
        };
        cancel.token.run_until_cancelled(waiting).await;
    }
    if port.is_closed() {
        return Err(Code::NotConnected.error(format!("{} was closed.", port.name)));
    }
    Ok(Page { pieces, now: port.age().as_secs_f64(), has_more })
}

/// The lines of a piece of text as a terminal would show them, without the blank ones.
pub fn lines_in(text: &str) -> impl Iterator<Item = String> {
    text.split(['\r', '\n']).map(crate::term::without_sequences).filter(|line| !line.trim().is_empty())
}
