//! Opens a port for a person who wants only its bytes, and feeds the terminal of `uartist term`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::error::{Code, Result};
use crate::base::line_settings::LineOptions;
use crate::console::Observer;
use crate::console::conversation::Wire;
use crate::console::display::Follower;
use crate::ops::Call;
use crate::ops::session::Session;

const FOLLOW_WAIT: Duration = Duration::from_secs(3600);

#[derive(Deserialize, JsonSchema)]
pub struct OpenBinary {
    port: String,
    #[serde(flatten)]
    line: LineOptions,
}

#[derive(Serialize, JsonSchema)]
pub struct OpenedBinary {
    port: String,
}

/// Opens a port with no terminal and no log. Unlike `open`, it has no reader for the port to wait for.
pub async fn open_binary(call: Call, request: OpenBinary) -> Result<OpenedBinary> {
    let Call { registry, caller, .. } = &call;
    let config = registry.config()?;
    let options = config.device(&request.port).map_or(request.line, |(_, device)| request.line.or(device.line));
    let target = registry.target(&config, caller, &request.port).await?;
    if let Some(open) = registry.already_open(&target).filter(|open| open.port.is_console()) {
        let message =
            format!("{} is open as a terminal, whose Hex panel shows its bytes. Close it first.", open.port.name);
        return Err(Code::SettingsDiffer.error(message));
    }
    let port = registry.open(&config, &call.caller, &target, options).await?;
    Session::join(&call, &port);
    port.hold_console(caller.id);
    if let Some(served) = caller.web_port.and_then(|number| registry.web_port_numbered(number)) {
        registry.pin(served);
    }
    Ok(OpenedBinary { port: port.name.clone() })
}

#[derive(Deserialize, JsonSchema)]
pub struct Follow {
    port: String,
    from: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Drawing {
    text: String,
    next: u64,
}

/// What a terminal must draw next: at first, and after falling behind, a repaint.
pub async fn follow(call: Call, request: Follow) -> Result<Drawing> {
    let mut wire = Session::console(&call, Some(&request.port))?.handle;
    wire.outlasts_link = true;
    if request.from.is_none() {
        wire.port.keep_for(Follower::Viewer);
    }
    wire.holds_within(FOLLOW_WAIT, |observer| request.from != Some(observer.shown().drawn.end())).await?;
    Ok(wire.observer(|observer: &Observer| {
        let display = observer.shown();
        let text = match request.from.filter(|&from| from >= display.drawn.start()) {
            Some(from) => String::from_utf8_lossy(&display.drawn.read(from, usize::MAX)).into_owned(),
            None => display.terminal.lines_so_far(),
        };
        Drawing { text, next: display.drawn.end() }
    }))
}
