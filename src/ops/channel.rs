//! A caller's use of a port for bytes, and the result of a read.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::Call;
use super::session::{Session, outcome};
use crate::error::{Code, Error, Result};
use crate::port::byte_reader::{ByteOptions, Frame, not_open};
use crate::port::{Handle, Inherit};
use crate::script::codec::Format;
use crate::script::frame::Framing;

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
        let fault = framing.checksum.map(|checksum| checksum.fault_in(&bytes));
        let data = Data {
            length: bytes.len(),
            data: format.encode(&bytes),
            checksum_ok: fault.as_ref().map(Option::is_none),
            lost,
            warning: warning.or_else(|| self.handle.port.new_link_warning(self.caller)),
        };
        (bytes, outcome(data, failure.or(fault.flatten().map(|fault| Code::Mismatch.error(fault)))))
    }

    pub async fn flush(&mut self) -> Result<()> {
        self.handle.flush_bytes(self.caller).await
    }
}
