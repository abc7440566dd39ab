//! Moves a file to or from a device over its console. Pure.

mod abandon;
pub mod archive;
mod board;
mod digest;
pub mod exclude;
mod gzip;
mod pieces;
mod python;
mod shell;
mod shell_folder;
mod shell_get;
mod shell_pieces;
mod shell_put;
mod shell_raw;
mod shell_target;
mod shell_text;
mod stream;
mod uboot;
mod uboot_rate;
pub mod xmodem;

use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::error::{Code, Error, Result};
use crate::console::State;
use crate::console::conversation::Wire;
use crate::console::conversation::command::{self, Command};
use crate::journal::event::Side;
pub use abandon::{Traces, abandon};
use exclude::Exclusions;
pub use stream::{final_text, is_text};
pub use uboot_rate::find_after_killed_hub;
use xmodem::Receiver;

pub const LARGEST_FILE: usize = 64 << 20;
/// Most bootloaders call for a file at least this often.
const CALL_INTERVAL: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    #[default]
    Auto,
    Shell,
    Xmodem,
    Ymodem,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// A path, or in U-Boot an address.
    pub remote: &'a str,
    /// The file's own name, for when `remote` is a folder.
    pub name: &'a str,
    /// When it was last changed, in seconds since 1970.
    pub modified: u32,
    /// The permission bits of the file or folder that is put.
    pub source_mode: u32,
    /// The permission bits that the file is to have in any case.
    pub mode: Option<u32>,
    /// A `get` may bring a folder, as a tar archive.
    pub takes_folder: bool,
    /// What such an archive need not hold.
    pub exclusions: &'a Exclusions,
    pub protocol: Protocol,
    /// How much to get, where the device can't say.
    pub size: Option<usize>,
    /// Whether all 256 byte values can cross the line.
    pub is_transparent: bool,
    /// Makes the names of temporary files on the device.
    pub nonce: u32,
    /// If the data is to go at another rate, which the port is known to take.
    pub rates: Option<Rates>,
    pub traces: &'a Mutex<Traces>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rates {
    pub console: u32,
    pub data: u32,
}

impl Rates {
    pub fn not_used(self, cause: &str) -> String {
        format!("The data went at {} baud, not at {}: {cause}.", self.console, self.data)
    }
}

/// Is told the bytes done, and the total once that is known.
pub type Progress<'a> = &'a mut (dyn FnMut(usize, Option<usize>) + Send);

pub struct Done {
    pub protocol: Protocol,
    /// The device's own checksum agreed.
    pub verified: bool,
    /// The board had it already.
    pub is_unchanged: bool,
    /// Of what a `get` has brought, if the device has such bits.
    pub source_mode: Option<u32>,
    pub is_folder: bool,
    /// What was changed beside the content of the file that was named.
    pub warnings: Vec<String>,
}

impl Done {
    fn new(protocol: Protocol, verified: bool) -> Self {
        Self { protocol, verified, is_unchanged: false, source_mode: None, is_folder: false, warnings: Vec::new() }
    }

    /// For a device whose rate we can't change.
    fn at_console_rate(mut self, request: &Request<'_>) -> Self {
        self.warnings.extend(request.rates.map(|rates| rates.not_used("only a Unix shell and U-Boot can change it")));
        self
    }
}

enum FarSide {
    Shell,
    Uboot,
    Python,
    /// Someone has started a sender or receiver already.
    Waiting,
}

fn failed(message: impl Into<String>) -> Error {
    Code::TransferFailed.error(message)
}

async fn is_called_soon(wire: &mut impl Wire) -> Result<bool> {
    let deadline = wire.now() + CALL_INTERVAL;
    while !wire
        .journal(|journal| stream::is_call(&journal.received().read(journal.received().end().saturating_sub(1), 1)))
    {
        if wire.now() >= deadline {
            return Ok(false);
        }
        wire.wait(deadline).await?;
    }
    Ok(true)
}

impl Request<'_> {
    fn header<'a>(&self, name: &'a str) -> xmodem::Header<'a> {
        xmodem::Header { name, modified: self.modified }
    }

    /// The name under which a file grows, until it has been checked.
    fn part_name(&self) -> String {
        format!("uartist-{:08x}.part", self.nonce)
    }

    fn is_modem(&self) -> bool {
        matches!(self.protocol, Protocol::Xmodem | Protocol::Ymodem)
    }

    async fn far_side(&self, wire: &mut impl Wire) -> Result<FarSide> {
        if self.is_modem() && !self.is_transparent {
            return Err(
                Code::Unsupported.error("XMODEM and YMODEM need 8 data bits and no XON/XOFF. Use protocol=shell.")
            );
        }
        if wire.observer(|observer| observer.state() == State::Unknown)
            && !self.remote.is_empty()
            && !(self.is_modem() && is_called_soon(wire).await?)
        {
            // No prompt has been seen yet, and this brings one out of a shell and U-Boot alike.
            // Ctrl+C must not follow if none comes: it would end a sender that is waiting.
            let echo = Command { leave_running: true, ..Command::new("echo", CALL_INTERVAL) };
            board::or_retry(command::run(wire, &echo).await)?;
        }
        let (state, is_shell, is_uboot) = wire.observer(|observer| {
            // Of all bootloaders, only U-Boot and its forks repeat a command.
            let is_uboot = observer.far_side() == Side::Bootloader && observer.profile().empty_line_repeats;
            (observer.state(), observer.is_at_shell(), is_uboot)
        });
        let is_python =
            wire.observer(|observer| observer.far_side() == Side::Repl && observer.prompt() == Some(">>> "));
        match state {
            State::Prompt if is_python => Ok(FarSide::Python),
            State::Prompt if self.mode.is_some() && !is_shell => {
                Err(Code::Unsupported.error("`mode` needs a Unix shell."))
            }
            State::Prompt if self.remote.is_empty() && (is_uboot || is_shell) => {
                Err(Error::invalid("`remote` is missing: a path, or in U-Boot an address."))
            }
            State::Prompt if is_uboot => Ok(FarSide::Uboot),
            State::Prompt if is_shell => Ok(FarSide::Shell),
            State::Prompt | State::Running | State::Unknown | State::Question if self.is_modem() => {
                Ok(FarSide::Waiting)
            }
            _ => Err(failed(
                "The device is not at the prompt of a Unix shell, U-Boot or MicroPython. For another device, start its receiver or \
                 sender with serial_raw, and give protocol=xmodem or ymodem.",
            )),
        }
    }
}

pub async fn put(wire: &mut impl Wire, request: &Request<'_>, data: &[u8], progress: Progress<'_>) -> Result<Done> {
    match request.far_side(wire).await? {
        FarSide::Shell => shell_put::put(wire, request, data, progress).await,
        FarSide::Python => Ok(python::put(wire, request, data, progress).await?.at_console_rate(request)),
        FarSide::Uboot => uboot::put(wire, request, data, progress).await,
        FarSide::Waiting => {
            let name = if request.remote.is_empty() { request.name } else { request.remote };
            let header = (request.protocol == Protocol::Ymodem).then_some(request.header(name));
            xmodem::send(wire, Receiver::Waiting, header, data, progress).await?;
            Ok(Done::new(request.protocol, false).at_console_rate(request))
        }
    }
}

pub async fn put_folder(
    wire: &mut impl Wire,
    request: &Request<'_>,
    entries: Vec<archive::Entry>,
    progress: Progress<'_>,
) -> Result<Done> {
    match request.far_side(wire).await? {
        FarSide::Shell => shell_folder::put(wire, request, entries, progress).await,
        FarSide::Python => Ok(python::put_folder(wire, request, &entries, progress).await?.at_console_rate(request)),
        FarSide::Uboot | FarSide::Waiting => {
            Err(Code::Unsupported.error("Only a Unix shell or MicroPython takes a folder."))
        }
    }
}

pub async fn get(wire: &mut impl Wire, request: &Request<'_>, progress: Progress<'_>) -> Result<(Vec<u8>, Done)> {
    match request.far_side(wire).await? {
        FarSide::Shell => shell_get::get(wire, request, progress).await,
        FarSide::Python => {
            let (data, done) = python::get(wire, request, progress).await?;
            Ok((data, done.at_console_rate(request)))
        }
        FarSide::Uboot => uboot::get(wire, request, progress).await,
        FarSide::Waiting => {
            let data =
                xmodem::receive(wire, None, request.protocol == Protocol::Ymodem, request.size, progress).await?;
            Ok((data, Done::new(request.protocol, false).at_console_rate(request)))
        }
    }
}
