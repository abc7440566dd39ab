//! Ends what a transfer has left waiting on the board, when the link was lost under it and has returned.

use std::time::{Duration, Instant};

use super::board::FIRST_WORDS;
use super::shell_raw::GIVE_UP;
use super::stream::Stream;
use super::{Rates, board, uboot_rate};
use crate::base::error::Result;
use crate::console::conversation::Wire;
use crate::console::{Observer, State};

/// What a transfer would leave behind if it were cut off now.
#[derive(Default, Clone)]
pub struct Traces {
    /// The line that removes its temporary files.
    pub(super) removal: Option<String>,
    /// A shell's terminal may be raw, and takes any key for data until it gives up.
    pub(super) may_be_raw: bool,
    /// U-Boot may be at either rate.
    pub uboot_rates: Option<Rates>,
}

/// `known_alerts` is the number of the last alert before the link was lost.
pub async fn abandon(wire: &mut impl Wire, traces: Traces, lost_at: Instant, known_alerts: u64) -> Result<()> {
    // Any key could stop a boot, and would be taken for a name at a login.
    let has_restarted = |observer: &Observer| {
        observer.alerts_raised() > known_alerts || observer.is_booting() || observer.state() == State::Login
    };
    if wire.holds_within(FIRST_WORDS, has_restarted).await? {
        return Ok(());
    }
    if let Some(rates) = traces.uboot_rates {
        return uboot_rate::find(wire, rates).await;
    }
    if traces.may_be_raw {
        let has_given_up = |observer: &Observer| has_restarted(observer) || observer.state() == State::Prompt;
        wire.holds_within(wire.time_until(lost_at + GIVE_UP + FIRST_WORDS), has_given_up).await?;
    } else {
        Stream::open(wire, None).await?.cancel().await?;
    }
    if wire.observer(has_restarted) {
        return Ok(());
    }
    board::recover(wire).await?;
    match traces.removal.filter(|_| wire.observer(Observer::is_at_shell)) {
        Some(removal) => board::await_receipt(wire, &removal, Duration::ZERO).await,
        None => Ok(()),
    }
}
