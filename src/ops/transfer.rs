//! A transfer as the hub sees it: bytes in or out. Files are the caller's own business.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TURN_PATIENCE;
use super::session::Session;
use super::{Call, Seconds, approval};
use crate::console::State;
use crate::console::conversation::{Wire, resync};
use crate::error::{Code, Error, Result};
use crate::journal::event::{CallKind, Event, Side};
use crate::line::FlowControl;
use crate::port::Port;
use crate::port::approval::Intent;
use crate::port::status::{self, Direction};
use crate::transfer::{self, Done, Protocol, Request};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

/// What both the tool and the hub need to know.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Route {
    pub direction: Direction,
    /// A path on the device; in U-Boot an address
    #[schemars(length(max = 700))]
    pub remote: Option<String>,
    protocol: Option<Protocol>,
    /// Bytes to get from U-Boot
    #[schemars(range(max = 67_108_864))]
    size: Option<usize>,
    pub port: Option<String>,
}

/// The `serial_transfer` tool, which `local_transfer` serves in the caller's process.
#[derive(Deserialize, JsonSchema)]
pub struct FileTransfer {
    #[serde(flatten)]
    pub route: Route,
    /// A file under the working folder
    pub local: String,
    /// Return after this long, and carry on
    #[schemars(extend("default" = 50))]
    pub timeout: Option<Seconds>,
}

#[derive(Serialize, JsonSchema)]
pub struct Transferred {
    bytes: usize,
    /// The device's own checksum agreed.
    verified: bool,
    protocol: Protocol,
    state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    data: Option<String>,
}

pub async fn refuse_host_path(_: Call, _: FileTransfer) -> Result<Transferred> {
    Err(Code::Forbidden
        .error("Over HTTP the hub opens no host file. POST the file to /api/put, or fetch it from /api/get."))
}

#[derive(Deserialize, JsonSchema)]
pub struct Transfer {
    #[serde(flatten)]
    route: Route,
    /// The file's own name.
    name: Option<String>,
    /// When it was last changed, in seconds since 1970; now by default.
    modified: Option<u32>,
    /// Base64.
    data: Option<String>,
}

pub async fn transfer(call: Call, request: Transfer) -> Result<Transferred> {
    let mut session = Session::console(&call, request.route.port.as_deref())?;
    let transferred = run(&call, &mut session, request).await;
    session.finish(transferred, None)
}

async fn run(
    call: &Call,
    session: &mut Session,
    Transfer { route, name, modified, data }: Transfer,
) -> Result<Transferred> {
    let data = BASE64.decode(data.unwrap_or_default()).map_err(|_| Error::invalid("`data` is not base64."))?;
    let (remote, protocol) = (route.remote.unwrap_or_default(), route.protocol.unwrap_or_default());
    if [&remote, name.as_deref().unwrap_or_default()].iter().any(|name| name.contains(char::is_control)) {
        return Err(Error::invalid("The file's name holds a control character."));
    }
    if name.as_ref().is_some_and(|name| name.contains('/') || matches!(name.as_str(), "" | "." | "..")) {
        return Err(Error::invalid("`name` must be a file's name, without a folder."));
    }
    let verb = if route.direction == Direction::Put { "put" } else { "get" };
    let what = format!("{verb} {remote}").trim_end().to_owned();
    let port = session.handle.port.clone();
    let intent = |port: &Port| match route.direction {
        Direction::Put => intent_to_put(port, name.as_deref().unwrap_or("a file"), data.len(), &remote),
        Direction::Get => Intent::new("fetch a file", &remote, false),
    };
    approval::obtain(call, &mut session.handle, approval::PATIENCE, intent).await?;
    let _turn = session.handle.take_exclusive_turn(&what, TURN_PATIENCE).await?;
    session.handle.await_person(TURN_PATIENCE).await?;
    // A receiver that was started by hand counts as running, and is what XMODEM is there to talk to.
    if matches!(protocol, Protocol::Auto | Protocol::Shell) {
        resync::make_ready(&mut session.handle, TURN_PATIENCE).await?;
    }
    session.announce(CallKind::Transfer, &what);
    let settings = port.settings();
    port.set_transfer(Some(status::Transfer {
        direction: route.direction,
        remote: remote.clone(),
        bytes: 0,
        total: None,
    }));
    let request = Request {
        remote: &remote,
        name: name.as_deref().unwrap_or("file"),
        modified: modified.unwrap_or_else(|| jiff::Timestamp::now().as_second() as u32),
        protocol,
        size: route.size,
        is_transparent: settings.bytesize == 8 && settings.flow_control != FlowControl::XonXoff,
        nonce: getrandom::u32().unwrap_or_default(),
    };
    let wire = &mut session.handle;
    wire.record(Event::Hidden);
    let mut progress = progress_line(&port, &what);
    let result = match route.direction {
        Direction::Put => transfer::put(wire, &request, &data, &mut progress).await.map(|done| (None, done)),
        Direction::Get => transfer::get(wire, &request, &mut progress).await.map(|(data, done)| (Some(data), done)),
    };
    let bytes = result.as_ref().ok().and_then(|(got, _)| got.as_ref()).unwrap_or(&data).len();
    let summary = match &result {
        Ok((_, done)) => format!("{what}: {bytes} bytes, {}", if done.verified { "verified" } else { "not verified" }),
        Err(error) => format!("{what} failed: {}", error.message.replace(char::is_control, " ")),
    };
    port.set_transfer(None);
    port.record(Event::Revealed { note: Some(summary.clone()) });
    port.note(summary);
    // The fields of a command that failed on the way are file content, which is not for a model.
    let (got, Done { protocol, verified }) = result.map_err(|error| error.code.error(error.message))?;
    Ok(Transferred { bytes, verified, protocol, state: session.state(), data: got.map(|data| BASE64.encode(data)) })
}

fn intent_to_put(port: &Port, name: &str, size: usize, remote: &str) -> Intent {
    let is_risky = port.observer(|observer| {
        // A receiver that waits already is mostly a bootloader's, which writes what it gets to flash.
        let takes_commands = observer.is_at_shell() || observer.far_side() == Side::Bootloader;
        observer.state() != State::Prompt || !takes_commands || observer.is_risky(&format!("cat >{remote}"))
    });
    let target = if remote.is_empty() { "the receiver that waits" } else { remote };
    Intent::new("send a file", format!("{name} ({size} bytes) to {target}"), is_risky == Some(true))
}

fn progress_line<'a>(port: &'a Port, what: &'a str) -> impl FnMut(usize, Option<usize>) + Send + 'a {
    let mut due = Instant::now();
    move |bytes, total| {
        port.set_progress(bytes, total);
        if Instant::now() >= due {
            due = Instant::now() + PROGRESS_INTERVAL;
            let (what, of) =
                (&what[..what.floor_char_boundary(36)], total.map(|total| format!(" of {total}")).unwrap_or_default());
            port.record(Event::Drawn(format!("\r\x1b[K[uartist] {what}: {bytes}{of} bytes")));
        }
    }
}
