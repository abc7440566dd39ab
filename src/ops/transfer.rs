//! A transfer as the hub sees it: bytes in or out. Files are the caller's own business.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::TURN_PATIENCE;
use super::session::Session;
use super::{Call, Seconds, approval, blocking};
use crate::base::error::{Code, Error, Result};
use crate::base::line_settings::FlowControl;
use crate::config::Config;
use crate::console::State;
use crate::console::conversation::{Wire, resync};
use crate::journal::event::{CallKind, Event, Side};
use crate::port::Port;
use crate::port::approval::Intent;
use crate::port::status::{self, Direction};
use crate::transfer::{self, Done, Protocol, Request, archive};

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
    /// Such as "600". Without it a new file keeps only its executable bit
    mode: Option<String>,
    pub port: Option<String>,
}

impl Route {
    pub fn mode(&self) -> Result<Option<u32>> {
        let Some(given) = self.mode.as_deref().map(str::trim).filter(|mode| !mode.is_empty()) else { return Ok(None) };
        let digits = given.trim_start_matches("0o");
        match u32::from_str_radix(digits, 8) {
            Ok(mode) if (3..=5).contains(&digits.len()) && mode <= 0o7777 => Ok(Some(mode)),
            _ => Err(Error::invalid("`mode` must be three or four octal digits, as text: \"644\".")),
        }
    }
}

/// The `serial_transfer` tool, which `local_transfer` serves in the caller's process.
#[derive(Deserialize, JsonSchema)]
pub struct FileTransfer {
    #[serde(flatten)]
    pub route: Route,
    /// A file or folder under the working folder; a get needs it
    pub local: Option<String>,
    /// Text to put, in place of local
    #[schemars(length(max = 16_777_216))]
    pub content: Option<String>,
    /// Return after this long, and carry on
    #[schemars(extend("default" = 50))]
    pub timeout: Option<Seconds>,
}

impl FileTransfer {
    /// Clients send "" for what they have nothing for, so an empty `content` counts only with no `local`.
    pub fn source(&self) -> Result<Source<'_>> {
        let has_remote = self.route.remote.as_ref().is_some_and(|remote| !remote.is_empty() && !remote.ends_with('/'));
        match (self.local.as_deref().filter(|local| !local.is_empty()), self.content.as_deref()) {
            (Some(local), None | Some("")) => Ok(Source::Local(local)),
            (Some(_), Some(_)) => Err(Error::invalid("`content` goes in place of `local`; give one of them.")),
            (None, Some(text)) if self.route.direction == Direction::Put && has_remote => Ok(Source::Content(text)),
            (None, Some(_)) if self.route.direction == Direction::Put => {
                Err(Error::invalid("`remote` must name the file that `content` is for."))
            }
            (None, _) if self.route.direction == Direction::Get => {
                Err(Error::invalid("`local` is missing: a get saves a file. To read text, use serial_send with cat."))
            }
            (None, _) => Err(Error::invalid("`local` is missing. Give it, or `content`.")),
        }
    }

    pub fn check(&self, _: &Config) -> Result<()> {
        self.route.mode()?;
        self.source().map(drop)
    }
}

pub enum Source<'a> {
    Local(&'a str),
    Content(&'a str),
}

#[derive(Serialize, JsonSchema)]
pub struct Transferred {
    bytes: usize,
    /// The device's own checksum agreed.
    verified: bool,
    protocol: Protocol,
    /// The board had it already, so it was not sent.
    #[serde(skip_serializing_if = "crate::is_default", default)]
    unchanged: bool,
    state: State,
    #[serde(skip_serializing_if = "crate::is_default")]
    #[schemars(skip)]
    is_folder: bool,
    #[serde(skip_serializing_if = "crate::is_default")]
    #[schemars(skip)]
    is_executable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    data: Option<String>,
}

/// For a caller with no process on this computer, and so no files.
pub async fn put_content(call: Call, request: FileTransfer) -> Result<Transferred> {
    if request.route.direction == Direction::Put
        && let Source::Content(text) = request.source()?
    {
        let (data, route) = (Some(BASE64.encode(text)), request.route);
        return transfer(
            call,
            Transfer {
                route,
                name: None,
                modified: None,
                is_executable: None,
                is_folder: None,
                timeout: request.timeout,
                is_content: Some(true),
                data,
            },
        )
        .await;
    }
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
    is_executable: Option<bool>,
    /// For a put, `data` is a tar archive of one. A get may bring one so.
    is_folder: Option<bool>,
    /// It has no name, so `remote` can't be a folder.
    is_content: Option<bool>,
    /// Base64.
    data: Option<String>,
    /// Of the tool's call. No approval comes after it.
    timeout: Option<Seconds>,
}

pub async fn transfer(call: Call, request: Transfer) -> Result<Transferred> {
    let mut session = Session::console(&call, request.route.port.as_deref())?;
    let transferred = run(&call, &mut session, request).await;
    session.finish(transferred, None)
}

async fn run(
    call: &Call,
    session: &mut Session,
    Transfer { route, name, modified, is_executable, is_folder, is_content, data, timeout }: Transfer,
) -> Result<Transferred> {
    let (mode, is_folder) = (route.mode()?, is_folder == Some(true));
    let data =
        blocking(|| BASE64.decode(data.unwrap_or_default()).map_err(|_| Error::invalid("`data` is not base64.")))
            .await?;
    let (mut data, mut entries) = (data, None);
    if is_folder && route.direction == Direction::Put {
        let archive = std::mem::take(&mut data);
        entries = Some(blocking(move || archive::unpack(&archive)).await?);
    }
    let size = entries.as_deref().map_or(data.len(), archive::file_bytes);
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
    let patience = super::seconds(timeout, approval::PATIENCE.as_secs_f64()).min(approval::PATIENCE);
    let intent = |port: &Port| match route.direction {
        Direction::Put => intent_to_put(port, name.as_deref().unwrap_or("a file"), size, &remote),
        Direction::Get => Intent::new("fetch a file", &remote, false),
    };
    approval::obtain(call, &mut session.handle, patience, intent).await?;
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
        name: name.as_deref().unwrap_or(if is_content == Some(true) { "" } else { "file" }),
        is_executable: is_executable == Some(true),
        mode: mode.filter(|_| route.direction == Direction::Put),
        takes_folder: is_folder,
        modified: modified.unwrap_or_else(|| jiff::Timestamp::now().as_second() as u32),
        protocol,
        size: route.size,
        is_transparent: settings.bytesize == 8 && settings.flow_control != FlowControl::XonXoff,
        nonce: getrandom::u32().unwrap_or_default(),
    };
    let wire = &mut session.handle;
    wire.record(Event::Hidden);
    let mut progress = progress_line(&port, &what);
    let result = match (route.direction, entries) {
        (Direction::Put, Some(entries)) => {
            transfer::put_folder(wire, &request, entries, &mut progress).await.map(|done| (None, done))
        }
        (Direction::Put, None) => transfer::put(wire, &request, &data, &mut progress).await.map(|done| (None, done)),
        (Direction::Get, _) => {
            transfer::get(wire, &request, &mut progress).await.map(|(data, done)| (Some(data), done))
        }
    };
    let bytes = result.as_ref().ok().and_then(|(got, _)| got.as_ref()).map_or(size, Vec::len);
    let amount = crate::bytes_in_words(bytes);
    let summary = match &result {
        Ok((_, done)) if done.is_unchanged => format!("{what}: {amount}, which the board had already"),
        Ok((_, done)) => format!("{what}: {amount}, {}", if done.verified { "verified" } else { "not verified" }),
        Err(error) => format!("{what} failed: {}", error.message.replace(char::is_control, " ")),
    };
    port.set_transfer(None);
    port.record(Event::Revealed { note: Some(summary.clone()) });
    port.note(summary);
    // The fields of a command that failed on the way are file content, which is not for a model.
    let (got, done) = result.map_err(|error| error.code.error(error.message))?;
    let Done { protocol, verified, is_unchanged: unchanged, is_executable, is_folder } = done;
    let data = blocking(|| Ok(got.map(|data| BASE64.encode(data)))).await?;
    Ok(Transferred { bytes, verified, protocol, unchanged, state: session.state(), is_folder, is_executable, data })
}

fn intent_to_put(port: &Port, name: &str, size: usize, remote: &str) -> Intent {
    let is_risky = port.observer(|observer| {
        // A receiver that waits already is mostly a bootloader's, which writes what it gets to flash.
        let takes_commands = observer.is_at_shell() || matches!(observer.far_side(), Side::Bootloader | Side::Repl);
        observer.state() != State::Prompt || !takes_commands || observer.is_risky(&format!("cat >{remote}"))
    });
    let target = if remote.is_empty() { "the receiver that waits" } else { remote };
    Intent::new("send a file", format!("{name} ({}) to {target}", crate::bytes_in_words(size)), is_risky == Some(true))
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
