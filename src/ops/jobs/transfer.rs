//! `serial_transfer`, and HTTP's routes for files: a job that moves a file or a folder.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::transfer_cargo::{Cargo, Content, Destination, Source, Target};
use crate::base::arguments::check_path;
use crate::base::error::{Code, Error, Result};
use crate::base::file_mode::PLAIN_FILE;
use crate::base::line_settings::FlowControl;
use crate::config::Config;
use crate::console::conversation::{Wire, resync};
use crate::console::{Observer, State};
use crate::journal::event::{CallKind, Event, Side};
use crate::link::Control;
use crate::ops::call::Subject;
use crate::ops::job::{self, Reply, Summary};
use crate::ops::permission::Permission;
use crate::ops::session::Session;
use crate::ops::transfer_rate::{self, Marker};
use crate::ops::{Call, Cancel, Seconds, TURN_PATIENCE, approval, blocking, seconds};
use crate::port::approval::Intent;
use crate::port::jobs::{JobKind, failure_line};
use crate::port::status::{self, Direction};
use crate::port::{Handle, Port};
use crate::transfer::exclude::Exclusions;
use crate::transfer::{self, Done, Protocol, Request, Traces};

/// After this long, the board's side of a transfer has given up by itself.
const RETURN_PATIENCE: Duration = Duration::from_secs(120);
const MOST_WARNINGS: usize = 5;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

/// What the tool and the routes have in common.
#[derive(Deserialize, JsonSchema)]
pub struct Route {
    pub direction: Direction,
    /// A path on the device; in U-Boot an address
    #[schemars(length(max = 700))]
    pub remote: Option<String>,
    protocol: Option<Protocol>,
    /// Bytes to get from U-Boot
    #[schemars(range(max = 67_108_864))]
    size: Option<usize>,
    /// Such as "600"; by default the source's
    mode: Option<String>,
    /// A faster rate for the data only
    #[schemars(range(min = 1, max = 100_000_000))]
    baudrate: Option<u32>,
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

#[derive(Deserialize, JsonSchema)]
pub struct FileTransfer {
    #[serde(flatten)]
    pub route: Route,
    /// A file or folder under the working folder; a get needs it
    pub local: Option<String>,
    /// Text to put, in place of local
    #[schemars(length(max = 16_777_216))]
    pub content: Option<String>,
    /// Globs to leave out of a folder, such as .git
    #[schemars(length(max = 200))]
    exclude: Option<Vec<String>>,
    /// Return after this long, and carry on
    #[schemars(extend("default" = 50))]
    pub timeout: Option<Seconds>,
}

impl FileTransfer {
    /// Clients send "" for what they have nothing for, so an empty `content` counts only with no `local`.
    fn given(&self) -> Result<Given<'_>> {
        let has_remote = self.route.remote.as_ref().is_some_and(|remote| !remote.is_empty() && !remote.ends_with('/'));
        match (self.local.as_deref().filter(|local| !local.is_empty()), self.content.as_deref()) {
            (Some(local), None | Some("")) => Ok(Given::Local(local)),
            (Some(_), Some(_)) => Err(Error::invalid("`content` goes in place of `local`; give one of them.")),
            (None, Some(text)) if self.route.direction == Direction::Put && has_remote => Ok(Given::Content(text)),
            (None, Some(_)) if self.route.direction == Direction::Put => {
                Err(Error::invalid("`remote` must name the file that `content` is for."))
            }
            (None, _) if self.route.direction == Direction::Get => {
                Err(Error::invalid("`local` is missing: a get saves a file. To read text, use serial_send with cat."))
            }
            (None, _) => Err(Error::invalid("`local` is missing. Give it, or `content`.")),
        }
    }

    fn exclusions(&self) -> Result<Exclusions> {
        Exclusions::of(self.exclude.as_deref().unwrap_or_default())
    }

    pub fn check(&self, _: &Config) -> Result<()> {
        self.route.mode()?;
        self.exclusions()?;
        check_path("local", self.local.as_deref().unwrap_or_default())?;
        check_path("remote", self.route.remote.as_deref().unwrap_or_default())?;
        self.given().map(drop)
    }
}

enum Given<'a> {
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
    /// What else was changed, or was left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
    /// In base64, for a get with no target.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    data: Option<String>,
    /// That data is a folder, as a tar archive.
    #[serde(skip_serializing_if = "crate::is_default")]
    #[schemars(skip)]
    is_archive: bool,
}

impl Summary for Transferred {
    fn summary(&self) -> String {
        let verdict = match (self.unchanged, self.verified) {
            (true, _) => "which the board had already",
            (_, true) => "verified",
            (_, false) => "not verified",
        };
        let warning = self.warning.as_ref().map(|warning| format!(". {warning}")).unwrap_or_default();
        format!("{}, {verdict}{warning}", crate::bytes_in_words(self.bytes))
    }
}

pub async fn transfer_file(call: Call, request: FileTransfer) -> Result<Reply<Transferred>> {
    let config = call.registry.config()?;
    request.check(&config)?;
    let cargo = match request.given()? {
        Given::Content(text) => Cargo::Put(Source::of_bytes(String::new(), None, text.into())),
        Given::Local(local) => {
            let refusal = "Over HTTP the hub opens no host file. POST the file to /api/put, or fetch it from /api/get.";
            let permission = Permission::of(call.workplace(refusal)?, &call.registry.home, &config);
            let (local, remote) = (local.to_owned(), request.route.remote.clone().unwrap_or_default());
            let (direction, mode, exclusions) = (request.route.direction, request.route.mode()?, request.exclusions()?);
            blocking(move || match direction {
                Direction::Put => Source::read(&local, mode.is_some(), &exclusions, &permission).map(Cargo::Put),
                Direction::Get => Ok(Cargo::Get(Destination::Disk(Target::new(&local, &remote, mode, permission)?))),
            })
            .await?
        }
    };
    let shipment = Shipment { exclusions: request.exclusions()?, route: request.route, cargo };
    ship(&call, shipment, seconds(request.timeout, 50.0)).await
}

/// A transfer whose file is the body of an HTTP request, or of its response.
#[derive(Deserialize, JsonSchema)]
pub struct BodyTransfer {
    #[serde(flatten)]
    route: Route,
    /// The file's own name.
    name: Option<String>,
    /// When it was last changed, in seconds since 1970; now by default.
    modified: Option<u32>,
    /// Base64.
    data: Option<String>,
    /// For an approval.
    timeout: Option<Seconds>,
}

pub async fn transfer_body(call: Call, request: BodyTransfer) -> Result<Reply<Transferred>> {
    let BodyTransfer { route, name, modified, data, timeout } = request;
    if name.as_ref().is_some_and(|name| name.contains('/') || matches!(name.as_str(), "" | "." | "..")) {
        return Err(Error::invalid("`name` must be a file's name, without a folder."));
    }
    let decode = || BASE64.decode(data.unwrap_or_default()).map_err(|_| Error::invalid("`data` is not base64."));
    let cargo = match route.direction {
        Direction::Put => {
            Cargo::Put(Source::of_bytes(name.unwrap_or("file".into()), modified, blocking(decode).await?))
        }
        Direction::Get if call.caller.is_page() => Cargo::Get(Destination::Browser),
        Direction::Get => Cargo::Get(Destination::Program),
    };
    ship(&call, Shipment { route, cargo, exclusions: Exclusions::default() }, seconds(timeout, 50.0)).await
}

struct Shipment {
    route: Route,
    cargo: Cargo,
    exclusions: Exclusions,
}

async fn ship(call: &Call, mut shipment: Shipment, timeout: Duration) -> Result<Reply<Transferred>> {
    let mut session = Session::console(call, shipment.route.port.as_deref())?;
    let (port, label) = (session.handle.port.clone(), shipment.label());
    let config = call.registry.config()?;
    let devices_rate = call.registry.devices_of(&config, &port).iter().find_map(|(_, device)| device.transfer_baudrate);
    shipment.route.baudrate = shipment.route.baudrate.or(devices_rate);
    let marker = Marker::of(&call.registry, &port);
    let prepared = async {
        shipment.check()?;
        let intent = |port: &Port| shipment.intent(port);
        approval::obtain(call, &mut session.handle, timeout.min(approval::PATIENCE), intent).await?;
        let turn = session.handle.take_exclusive_turn(&label, TURN_PATIENCE).await?;
        session.handle.await_person(TURN_PATIENCE).await.map(|()| turn)
    };
    let turn = match prepared.await {
        Ok(turn) => turn,
        Err(error) => return session.finish(Err(error), None),
    };
    let started = job::start(call, Subject::open(&port), JobKind::Transfer, label, async move |_| {
        let transferred = shipment.run(&mut session, marker).await;
        drop(turn);
        session.finish(transferred, None)
    })?;
    let mut reply = started.reply_within(call.patience_left(timeout)).await?;
    if let Reply::Instead(running) = &mut reply {
        (running.bytes, running.verified) = (Some(port.transfer().map_or(0, |transfer| transfer.bytes)), Some(false));
    }
    Ok(reply)
}

impl Shipment {
    fn remote(&self) -> &str {
        self.route.remote.as_deref().unwrap_or_default()
    }

    fn source(&self) -> Option<&Source> {
        if let Cargo::Put(source) = &self.cargo { Some(source) } else { None }
    }

    fn label(&self) -> String {
        self.label_with(self.remote())
    }

    fn label_with(&self, path: &str) -> String {
        format!("{} {path}", if self.source().is_some() { "put" } else { "get" }).trim_end().to_owned()
    }

    /// The path on the device, with the file's own name if it goes into a folder.
    fn shown_path(&self) -> String {
        match self.source() {
            Some(Source { name, content: Content::File(_), .. }) if self.remote().ends_with('/') => {
                format!("{}{name}", self.remote())
            }
            _ => self.remote().to_owned(),
        }
    }

    fn check(&self) -> Result<()> {
        if self.remote().contains(char::is_control)
            || self.source().is_some_and(|own| own.name.contains(char::is_control))
        {
            return Err(Error::invalid("The file's name holds a control character."));
        }
        self.route.mode().map(drop)
    }

    fn intent(&self, port: &Port) -> Intent {
        match self.source() {
            Some(source) if source.name.is_empty() => intent_to_put(port, "a file", source.size(), self.remote()),
            Some(source) => intent_to_put(port, &source.name, source.size(), self.remote()),
            None => Intent::new("fetch a file", self.remote(), false),
        }
    }

    async fn run(mut self, session: &mut Session, marker: Marker) -> Result<Transferred> {
        let (port, label) = (session.handle.port.clone(), self.label());
        // A receiver that was started by hand counts as running, and is what XMODEM is there to talk to.
        if matches!(self.route.protocol.unwrap_or_default(), Protocol::Auto | Protocol::Shell) {
            resync::make_ready(&mut session.handle, TURN_PATIENCE).await?;
        }
        session.announce(CallKind::Transfer, &self.label_with(&self.shown_path()));
        let (began_at_prompt, alerts) =
            (port.state() == State::Prompt, session.handle.observer(Observer::alerts_raised));
        let (direction, remote, has_rate) =
            (self.route.direction, self.remote().to_owned(), self.route.baudrate.is_some());
        let link = port.control().ok().map(|link| Arc::downgrade(&link));
        port.set_transfer(Some(status::Transfer { direction, remote, bytes: 0, total: None }));
        session.handle.record(Event::Hidden);
        let traces = Mutex::default();
        let transferred = match self.cross_the_line(&mut session.handle, &traces, &marker).await {
            Ok((bytes, got, done)) => self.deliver(bytes, got, done).await,
            // The fields of a command that failed on the way are file content, which is not for a model.
            Err(error) => Err(error.code.error(error.message)),
        };
        port.set_transfer(None);
        let note = match &transferred {
            Ok(transferred) => format!("{label}: {}", transferred.summary()),
            Err(error) => failure_line(&label, error),
        };
        port.record(Event::Revealed { note: Some(note) });
        let traces = traces.into_inner();
        if has_rate && traces.uboot_rates.is_none() {
            marker.set(None).await;
        }
        if began_at_prompt && transferred.as_ref().is_err_and(|error| error.code == Code::Unplugged) {
            let wire = Handle::new(port, session.handle.author, session.handle.name.clone(), Cancel::default());
            tokio::spawn(abandon_on_return(wire, link, traces, marker, alerts));
        }
        Ok(Transferred { state: session.state(), ..transferred? })
    }

    /// Returns the size of what was put, what was got, and how it went.
    async fn cross_the_line(
        &mut self,
        wire: &mut Handle,
        traces: &Mutex<Traces>,
        marker: &Marker,
    ) -> Result<(usize, Vec<u8>, Done)> {
        let (port, label, size) = (wire.port.clone(), self.label(), self.source().map_or(0, Source::size));
        let entries = match &mut self.cargo {
            Cargo::Put(Source { content: Content::Folder(entries), .. }) => std::mem::take(entries),
            _ => Vec::new(),
        };
        let (began, tried) = (Instant::now(), transfer_rate::try_on_port(wire, self.route.baudrate).await?);
        let rates = tried.clone().unwrap_or_default();
        // A shell comes back to its rate by itself.
        if rates.is_some() && !wire.observer(Observer::is_at_shell) {
            marker.set(rates).await;
        }
        let (source, settings) = (self.source(), port.settings());
        let request = Request {
            remote: self.remote(),
            name: source.map_or("file", |source| &source.name),
            modified: source.and_then(|source| source.modified).unwrap_or(jiff::Timestamp::now().as_second() as u32),
            source_mode: source.map_or(PLAIN_FILE, |source| source.mode),
            mode: self.route.mode()?.filter(|_| source.is_some()),
            takes_folder: matches!(self.cargo, Cargo::Get(Destination::Disk(_) | Destination::Browser)),
            exclusions: &self.exclusions,
            protocol: self.route.protocol.unwrap_or_default(),
            size: self.route.size,
            is_transparent: settings.bytesize == 8 && settings.flow_control != FlowControl::XonXoff,
            nonce: getrandom::u32().unwrap_or_default(),
            rates,
            traces,
        };
        let progress = &mut progress_line(&port, &label);
        let (got, mut done) = match source.map(|source| &source.content) {
            Some(Content::File(data)) => (Vec::new(), transfer::put(wire, &request, data, progress).await?),
            Some(Content::Folder(_)) => (Vec::new(), transfer::put_folder(wire, &request, entries, progress).await?),
            None => transfer::get(wire, &request, progress).await?,
        };
        let advice = transfer_rate::advice(wire, size.max(got.len()), began.elapsed());
        done.warnings.extend(tried.err().or(advice.filter(|_| self.route.baudrate.is_none())));
        Ok((size, got, done))
    }

    /// Saves what was got, and makes the result.
    async fn deliver(self, size: usize, got: Vec<u8>, mut done: Done) -> Result<Transferred> {
        blocking(move || {
            let (bytes, data) = match &self.cargo {
                Cargo::Put(_) => (size, None),
                Cargo::Get(Destination::Browser | Destination::Program) => (got.len(), Some(BASE64.encode(&got))),
                Cargo::Get(Destination::Disk(target)) => {
                    let (bytes, warnings) = target.save(&got, &done, &self.exclusions)?;
                    done.warnings.extend(warnings);
                    (bytes, None)
                }
            };
            let is_archive = done.is_folder && data.is_some();
            let Done { protocol, verified, is_unchanged: unchanged, warnings, .. } = done;
            Ok(Transferred {
                bytes,
                verified,
                protocol,
                unchanged,
                state: State::Unknown,
                warning: joined(warnings),
                data,
                is_archive,
            })
        })
        .await
    }
}

fn joined(mut warnings: Vec<String>) -> Option<String> {
    if warnings.len() > MOST_WARNINGS {
        let more = warnings.split_off(MOST_WARNINGS).len();
        warnings.push(format!("So it is with {more} more files."));
    }
    if warnings.is_empty() { None } else { Some(warnings.join(" ")) }
}

/// The board's receiver or sender would otherwise take the next commands for data.
async fn abandon_on_return(
    mut wire: Handle,
    lost: Option<Weak<dyn Control>>,
    traces: Traces,
    marker: Marker,
    known_alerts: u64,
) {
    let lost_at = Instant::now();
    // A write may fail before the port has noticed that its link has gone.
    let is_new = |link| lost.as_ref().is_none_or(|lost| !lost.ptr_eq(&Arc::downgrade(&link)));
    let has_returned = |port: &Port| port.control().is_ok_and(is_new);
    wire.port.holds_within(RETURN_PATIENCE, |port| has_returned(port) || port.is_closed()).await;
    if has_returned(&wire.port)
        && let Ok(_turn) = wire.take_exclusive_turn("ending a transfer that was cut off", Duration::ZERO).await
    {
        // If this fails, the next command finds out what the board is doing, as after any unplug.
        let _ = transfer::abandon(&mut wire, traces, lost_at, known_alerts).await;
        marker.set(None).await;
    }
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
