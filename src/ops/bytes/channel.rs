//! A caller's use of a port for bytes, and the result of a read.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use crate::base::error::{Code, Error, Result};
use crate::console::conversation::Wire;
use crate::frames::codec::Format;
use crate::frames::frame::Framing;
use crate::link::Address;
use crate::ops::Call;
use crate::ops::session::{Session, outcome};
use crate::port::byte_reader::{ByteOptions, Echo, Frame, not_open};
use crate::port::{Handle, Inherit};

const SHORTEST_ECHO: usize = 3;
const LONGEST_ECHO: usize = 256;
const ECHO: &str = "This begins with what was last written. If the adapter echoes, as some for RS-485 do, the answer comes after that.";

/// One who has the port as a console needs no `open`.
pub struct Channel {
    pub handle: Handle,
    pub options: ByteOptions,
    caller: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Data {
    data: String,
    length: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    checksum_ok: Option<bool>,
    /// Bytes before these that a console, which never pauses, had no room to keep.
    #[serde(skip_serializing_if = "crate::is_default", default)]
    lost: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

impl Channel {
    pub fn of(call: &Call, name: &str) -> Result<Self> {
        let (port, caller) = (call.registry.named(&call.caller, name)?.port, call.caller.id);
        let mut handle = Session::join(call, &port).handle;
        let options = match port.byte_options(caller) {
            Some(options) => options,
            // A person only writes, and must not make the port keep a megabyte for them.
            None if call.caller.role.is_person() => ByteOptions::default(),
            None if port.is_console_of(caller) => {
                port.read_bytes(caller, ByteOptions::default());
                ByteOptions::default()
            }
            None => return Err(not_open(name)),
        };
        handle.write_stall = options.write_timeout;
        handle.frames_by = Some(port.join(caller, &call.caller.name, Inherit::Nobodys));
        Ok(Self { handle, options, caller })
    }

    pub fn check_room_for(&self, framing: &Framing) -> Result<()> {
        let buffer_size = self.options.buffer_size;
        if framing.exact && framing.size > buffer_size {
            return Err(Error::invalid(format!("`size` is more than the port's `buffer_size` of {buffer_size}.")));
        }
        Ok(())
    }

    /// The bytes, and the result that spells them. `has_turn` is for a script's own reads.
    pub async fn read(
        &mut self,
        framing: &Framing,
        format: Format,
        timeout: Duration,
        has_turn: bool,
    ) -> (Vec<u8>, Result<Data>) {
        let Frame { bytes, lost, warning, failure } =
            match self.handle.read_frame(self.caller, framing, timeout, has_turn).await {
                Ok(frame) => frame,
                Err(error) => return (Vec::new(), Err(error)),
            };
        let last_write = self.handle.echo(self.caller, |echo| std::mem::take(&mut echo.last_write)).unwrap_or_default();
        let is_framed = framing.checksum.is_some() || framing.wants_whole_frame();
        let may_be_echo = is_framed
            && last_write.len() >= SHORTEST_ECHO
            && bytes.starts_with(&last_write)
            && self.handle.port.address != Address::Loop;
        let mut warning = warning.or_else(|| self.handle.port.new_link_warning(self.caller));
        if may_be_echo {
            warning.get_or_insert(ECHO.into());
        }
        let (bytes, checksum_ok, fault) = match framing.stuffing {
            Some(_) if failure.is_some() => (bytes, None, None),
            _ => content_of(bytes, framing),
        };
        let data = Data { length: bytes.len(), data: format.encode(&bytes), checksum_ok, lost, warning };
        (bytes, outcome(data, failure.or(fault.map(|fault| Code::Mismatch.error(fault)))))
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.handle.echo(self.caller, |echo| echo.last_write = bytes[..bytes.len().min(LONGEST_ECHO)].into());
        self.handle.write(bytes).await
    }

    pub fn echo<T>(&self, look: impl FnOnce(&mut Echo) -> T) -> Option<T> {
        self.handle.echo(self.caller, look)
    }

    pub async fn flush(&mut self) -> Result<()> {
        self.handle.flush_bytes(self.caller).await
    }
}

/// What a result shows of a frame, whether its checksum agrees, and what is wrong with it. Of a sound COBS or SLIP frame
/// that is the payload, and of one that can't be decoded the bytes as they came.
fn content_of(frame: Vec<u8>, framing: &Framing) -> (Vec<u8>, Option<bool>, Option<String>) {
    let mut content = match framing.stuffing.map(|stuffing| stuffing.decode(&frame)) {
        Some(Err(fault)) => return (frame, None, Some(fault.into())),
        Some(Ok(payload)) => payload,
        None => frame,
    };
    let Some(checksum) = framing.checksum else { return (content, None, None) };
    let fault = framing.checksum_fault(&content);
    if framing.stuffing.is_some() && fault.is_none() {
        content.truncate(content.len() - checksum.length());
    }
    (content, Some(fault.is_none()), fault)
}
