//! Ends what a transfer has left waiting on the board, when the link was lost under it and has returned.

use std::time::Duration;

use super::stream::Stream;
use super::{board, shell};
use crate::base::error::Result;
use crate::console::conversation::Wire;
use crate::console::{Observer, State};

/// A board that lost its power with the link has begun to boot by then.
const FIRST_WORDS: Duration = Duration::from_secs(1);

/// `known_alerts` is the number of the last alert before the link was lost.
pub async fn abandon(wire: &mut impl Wire, known_alerts: u64) -> Result<()> {
    // Any key could stop a boot, and would be taken for a name at a login.
    let has_restarted = |observer: &Observer| {
        observer.alerts_raised() > known_alerts || observer.is_booting() || observer.state() == State::Login
    };
    if wire.holds_within(FIRST_WORDS, has_restarted).await? {
        return Ok(());
    }
    Stream::open(wire, None).await?.cancel().await?;
    if wire.observer(has_restarted) {
        return Ok(());
    }
    board::recover(wire).await?;
    if wire.observer(Observer::is_at_shell) {
        board::silently(wire, &format!("{}; {}", shell::REMOVE_PARTS, shell::FORGET_NAMES)).await?;
    }
    Ok(())
}
