//! What a person does to the terminal itself: its size, and clearing it.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::error::{Code, Result};
use crate::console::conversation::{Wire, resync, setup};
use crate::console::{Observer, State};
use crate::journal::event::Event;
use crate::ops::session::Session;
use crate::ops::{AnyPort, Call, Nothing};
use crate::port::Handle;

#[derive(Deserialize, JsonSchema)]
pub struct Fit {
    port: String,
    #[schemars(range(min = 20, max = 500))]
    cols: usize,
    #[schemars(range(min = 5, max = 200))]
    rows: usize,
}

/// Sets the size. Only a shell can be told of it, now or by a later set-up.
pub async fn fit(call: Call, Fit { port, cols, rows }: Fit) -> Result<Nothing> {
    let mut wire = Session::console(&call, Some(&port))?.handle;
    if wire.observer(|observer| observer.is_shell() || observer.is_at_shell()) {
        let _turn = wire.take_free_line("fit to window", Duration::ZERO).await?;
        resync::make_ready(&mut wire, Duration::ZERO).await?;
        setup::fit(&mut wire, cols, rows).await?;
    } else {
        check_unused(&wire)?;
        wire.record(Event::Stretched { cols, rows });
    }
    wire.port.choose_width(cols);
    Ok(Nothing {})
}

#[derive(Deserialize, JsonSchema)]
pub struct Stretch {
    port: String,
    #[schemars(range(min = 5, max = 200))]
    rows: usize,
}

/// Gives the terminal a window's height, and sends nothing. It keeps the rows that the device counts on.
pub async fn stretch(call: Call, request: Stretch) -> Result<Nothing> {
    let wire = Session::console(&call, Some(&request.port))?.handle;
    let (cols, present) = wire.observer(|observer| observer.shown().terminal.size());
    let rows = request.rows.max(wire.port.least_rows().min(present));
    if rows != present {
        check_unused(&wire)?;
        wire.record(Event::Stretched { cols, rows });
    }
    Ok(Nothing {})
}

/// Empties the scrollback, and the screen above the cursor's line.
pub async fn clear(call: Call, request: AnyPort) -> Result<Nothing> {
    let wire = Session::console(&call, request.port.as_deref())?.handle;
    check_unused(&wire)?;
    wire.record(Event::RowsRemoved(usize::MAX));
    Ok(Nothing {})
}

/// Refuses while a program or a call counts on the screen as it is.
fn check_unused(wire: &Handle) -> Result<()> {
    if let Some((_, holder)) = wire.port.turn_holder() {
        return Err(Code::Busy.error(format!("The terminal is in use ({holder}). Try again when that has ended.")));
    }
    let is_laid_out =
        |observer: &Observer| observer.state() == State::Fullscreen || observer.shown().terminal.is_laid_out();
    if wire.observer(is_laid_out) {
        return Err(Code::Busy.error("A full-screen program has the terminal. Leave it first."));
    }
    Ok(())
}
