//! The byte tools, but for `script`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::channel::{Channel, Data};
use crate::base::error::{Code, Error, Result};
use crate::base::line_settings::LineOptions;
use crate::config::Config;
use crate::frames::checksum::Checksum;
use crate::frames::codec::Format;
use crate::frames::frame::Framing;
use crate::frames::stuffing::Stuffing;
use crate::journal::event::CallKind;
use crate::ops::console::connect::{self, Closed};
use crate::ops::console::control::refuse_strays;
use crate::ops::session::Session;
use crate::ops::{Call, Seconds, approval, seconds};
use crate::port::Port;
use crate::port::approval::Intent;
use crate::port::byte_reader::{ByteOptions, DEFAULT_BUFFER, not_open};
use crate::port::history::Op;

const DEFAULT_SIZE: usize = 256;
/// Of a COBS or SLIP frame, unless `size` allows more.
const LONGEST_PAYLOAD: usize = 64 * 1024;
const LARGEST_WRITE: usize = 16 << 20;

#[derive(Deserialize, JsonSchema)]
pub struct Open {
    port: String,
    #[serde(flatten)]
    line: LineOptions,
    #[schemars(extend("default" = 1))]
    read_timeout: Option<Seconds>,
    #[schemars(extend("default" = 1))]
    write_timeout: Option<Seconds>,
    #[schemars(extend("default" = DEFAULT_BUFFER), range(min = 1, max = 67_108_864))]
    buffer_size: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Opened {
    port: String,
    baudrate: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

pub async fn open(call: Call, request: Open) -> Result<Opened> {
    let config = call.registry.config()?;
    let options = config.device(&request.port).map_or(request.line, |(_, device)| request.line.or(device.line));
    let target = call.registry.target(&config, &call.caller, &request.port).await?;
    call.cancel.check()?;
    let port = call.registry.open(&config, &call.caller, &target, options).await?;
    port.control()?;
    Session::join(&call, &port);
    // What a second `open` leaves out stays as it is.
    let before = port.byte_options(call.caller.id).unwrap_or_default();
    let byte_options = ByteOptions {
        buffer_size: request.buffer_size.unwrap_or(before.buffer_size),
        read_timeout: seconds(request.read_timeout, before.read_timeout.as_secs_f64()),
        write_timeout: seconds(request.write_timeout, before.write_timeout.as_secs_f64()),
    };
    port.read_bytes(call.caller.id, byte_options);
    let baudrate = port.settings().baudrate;
    Ok(Opened { port: request.port, baudrate, warning: port.new_link_warning(call.caller.id) })
}

/// How a read ends, here and as a script step.
#[derive(Deserialize, JsonSchema)]
pub struct FrameOptions {
    #[schemars(extend("default" = DEFAULT_SIZE), range(min = 1, max = 67_108_864))]
    size: Option<usize>,
    pub timeout: Option<Seconds>,
    /// Wait for all of size
    exact: Option<bool>,
    /// A delimiter, in fmt
    #[schemars(length(max = 4096))]
    until: Option<String>,
    /// End on this much silence
    #[schemars(range(min = 0, max = 600_000))]
    gap_ms: Option<f64>,
    pub checksum: Option<Checksum>,
    pub framing: Option<Stuffing>,
}

impl FrameOptions {
    pub fn given(&self) -> [(&'static str, bool); 7] {
        [
            ("size", self.size.is_some()),
            ("timeout", self.timeout.is_some()),
            ("exact", self.exact.is_some()),
            ("until", self.until.is_some()),
            ("gap_ms", self.gap_ms.is_some()),
            ("checksum", self.checksum.is_some()),
            ("framing", self.framing.is_some()),
        ]
    }

    pub fn framing(&self, format: Format, expect: Option<Vec<u8>>) -> Result<Framing> {
        let framing = Framing {
            size: self.size.unwrap_or(DEFAULT_SIZE.max(expect.as_ref().map_or(0, Vec::len))),
            exact: self.exact == Some(true),
            until: self
                .until
                .as_ref()
                .map(|until| format.decode("until", until))
                .transpose()?
                .filter(|until| !until.is_empty()),
            gap: self.gap_ms.filter(|&ms| ms > 0.0).map(crate::ops::milliseconds),
            expect,
            checksum: self.checksum,
            stuffing: self.framing,
        };
        if self.framing.is_some() {
            let ends =
                [("exact", framing.exact), ("until", framing.until.is_some()), ("gap_ms", framing.gap.is_some())];
            refuse_strays("`framing`, which ends the frame itself", &ends, &[])?;
            // SLIP may double a payload.
            return Ok(Framing { size: framing.size.max(LONGEST_PAYLOAD) * 2 + 16, ..framing });
        }
        if self.checksum == Some(Checksum::Nmea) && !framing.wants_whole_frame() {
            return Ok(Framing { until: Some(b"\n".into()), ..framing });
        }
        Ok(framing)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Read {
    port: String,
    #[schemars(extend("default" = "hex"))]
    fmt: Option<Format>,
    #[serde(flatten)]
    frame: FrameOptions,
}

impl Read {
    pub fn check(&self, _: &Config) -> Result<()> {
        self.frame.framing(self.fmt.unwrap_or_default(), None).map(drop)
    }
}

pub async fn read(call: Call, request: Read) -> Result<Data> {
    let (mut channel, format) = (Channel::of(&call, &request.port)?, request.fmt.unwrap_or_default());
    let timeout = seconds(request.frame.timeout, channel.options.read_timeout.as_secs_f64());
    let framing = request.frame.framing(format, None)?;
    channel.check_room_for(&framing)?;
    channel.read(&framing, format, timeout, false).await.1
}

#[derive(Deserialize, JsonSchema)]
pub struct Recv {
    port: String,
    #[schemars(range(min = 1, max = 67_108_864))]
    size: Option<usize>,
    #[schemars(extend("default" = "hex"))]
    fmt: Option<Format>,
}

pub async fn recv(call: Call, request: Recv) -> Result<Data> {
    let framing = Framing { size: request.size.unwrap_or(usize::MAX), ..Framing::default() };
    Channel::of(&call, &request.port)?.read(&framing, request.fmt.unwrap_or_default(), Duration::ZERO, false).await.1
}

#[derive(Deserialize, JsonSchema)]
pub struct Write {
    port: String,
    hex: Option<String>,
    ascii: Option<String>,
    /// Appended
    checksum: Option<Checksum>,
    framing: Option<Stuffing>,
}

impl Write {
    pub fn check(&self, _: &Config) -> Result<()> {
        self.bytes().map(drop)
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        match [&self.hex, &self.ascii].map(|text| text.as_deref().filter(|text| !text.is_empty())) {
            [Some(hex), None] => payload(Format::Hex, "hex", hex, self.checksum, self.framing),
            [None, Some(ascii)] => payload(Format::Ascii, "ascii", ascii, self.checksum, self.framing),
            _ => Err(Error::invalid("Give one of `hex` and `ascii`.")),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Written {
    pub bytes_written: usize,
}

pub fn payload(
    format: Format,
    argument: &str,
    text: &str,
    checksum: Option<Checksum>,
    framing: Option<Stuffing>,
) -> Result<Vec<u8>> {
    let mut bytes = format.decode(argument, text)?;
    if bytes.len() > LARGEST_WRITE {
        return Err(Code::TooLarge.error(format!("`{argument}` is more than the limit of {LARGEST_WRITE} bytes.")));
    }
    if let Some(checksum) = checksum {
        checksum.append_to(&mut bytes);
    }
    Ok(match framing {
        Some(framing) => framing.encode(&bytes),
        None => bytes,
    })
}

pub async fn write(call: Call, request: Write) -> Result<Written> {
    let (bytes, mut channel) = (request.bytes()?, Channel::of(&call, &request.port)?);
    let wire = &mut channel.handle;
    let nothing_sent = |error: Error| error.with(Written { bytes_written: 0 });
    let intent = |port: &Port| Intent::of_keys(port, &bytes);
    approval::obtain(&call, wire, approval::PATIENCE, intent).await.map_err(nothing_sent)?;
    let _turn = wire.take_turn("write", wire.write_stall).await.map_err(nothing_sent)?;
    wire.await_person(wire.write_stall).await.map_err(nothing_sent)?;
    let began = call.begin_acting(wire, CallKind::Write, &listed(&bytes));
    let written = channel.write(&bytes).await;
    channel.handle.port.end_call(began, None, written.as_ref().err().map(|error| error.code));
    written.map(|()| Written { bytes_written: bytes.len() })
}

/// The start of a write, as the timeline shows it.
fn listed(bytes: &[u8]) -> String {
    bytes.iter().take(100).map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(" ")
}

#[derive(Deserialize, JsonSchema)]
pub struct Close {
    port: String,
}

pub async fn close(call: Call, request: Close) -> Result<Closed> {
    let port = call.registry.named(&call.caller, &request.port)?.port;
    Session::join(&call, &port).handle.check_not_taken_over()?;
    if !port.is_held_by(call.caller.id) {
        return Err(not_open(&request.port));
    }
    // A console that the caller has beside its `open` stays.
    if port.stop_reading_bytes(call.caller.id) {
        return Ok(Closed { port: request.port, open_by: port.holders(), warning: None });
    }
    Ok(Closed { port: request.port, ..connect::leave(&call, &port).await })
}

#[derive(Deserialize, JsonSchema)]
pub struct History {
    port: String,
    #[schemars(extend("default" = 50))]
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Entries {
    entries: Vec<Entry>,
}

#[derive(Serialize, JsonSchema)]
struct Entry {
    ts: f64,
    op: Op,
    data: String,
    length: usize,
    pending: u64,
}

pub async fn history(call: Call, request: History) -> Result<Entries> {
    let port = call.registry.named(&call.caller, &request.port)?.port;
    let entries = port.history(request.limit.unwrap_or(50)).into_iter().map(|entry| Entry {
        ts: entry.time,
        op: entry.op,
        data: Format::Hex.encode(&entry.data),
        length: entry.length,
        pending: entry.pending,
    });
    Ok(Entries { entries: entries.collect() })
}
