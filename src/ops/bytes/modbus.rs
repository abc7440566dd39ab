//! A script's `modbus` step: one request and its reply, with the silence that must stand between frames.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::channel::Channel;
use crate::base::error::{Code, Error, Result};
use crate::console::conversation::Wire;
use crate::frames::codec::Format;
use crate::frames::frame::Framing;
use crate::frames::modbus::{self, Reply, Request};
use crate::journal::Journal;

/// For devices to act on a broadcast, as the specification advises.
const TURNAROUND: Duration = Duration::from_millis(100);
/// A USB adapter holds bytes back for less, so a frame has ended by then.
const END_OF_FRAME: Duration = Duration::from_millis(30);
/// How long a copy of the request may be followed by the real reply, while it is unknown whether the adapter echoes.
const SECOND_COPY: Duration = Duration::from_millis(200);
const MAY_BE_ECHO: &str =
    "The reply is a copy of the request, as an adapter's echo would be. If yours echoes, read the value back.";

#[derive(Deserialize, JsonSchema)]
pub struct ModbusOptions {
    unit: Option<u8>,
    function: Option<u8>,
    address: Option<u16>,
    count: Option<usize>,
    #[schemars(inner(range(min = -32_768, max = 65_535)))]
    values: Option<Vec<i32>>,
}

impl ModbusOptions {
    pub fn given(&self) -> [(&'static str, bool); 5] {
        [
            ("unit", self.unit.is_some()),
            ("function", self.function.is_some()),
            ("address", self.address.is_some()),
            ("count", self.count.is_some()),
            ("values", self.values.is_some()),
        ]
    }

    pub fn request(&self) -> Result<Request> {
        let (Some(unit), Some(function), Some(address)) = (self.unit, self.function, self.address) else {
            return Err(Error::invalid("modbus needs `unit`, `function` and `address`."));
        };
        Request::new(unit, function, address, self.count, self.values.as_deref().filter(|values| !values.is_empty()))
    }
}

/// Throws away what comes until the line has been silent for `silence`. False if it never is.
async fn await_silence(channel: &mut Channel, silence: Duration, deadline: Instant) -> Result<bool> {
    loop {
        channel.flush().await?;
        let due = channel.handle.journal(Journal::last_arrival).map(|last| last + silence);
        let Some(due) = due.filter(|due| *due > Instant::now()) else { return Ok(true) };
        if Instant::now() >= deadline {
            return Ok(false);
        }
        channel.handle.sleep(channel.handle.time_until(due)).await?;
    }
}

pub async fn exchange(channel: &mut Channel, request: &Request, timeout: Duration) -> Result<Value> {
    let byte_time = channel.handle.byte_time();
    let silence = modbus::silence(byte_time);
    // Our own last frame needs its silence too.
    channel.handle.await_drain().await?;
    channel.handle.sleep(silence).await?;
    if !await_silence(channel, silence, Instant::now() + timeout).await? {
        return Err(
            Code::Busy.error("The line never fell silent, so the request was not sent. Is another client on the bus?")
        );
    }
    channel.handle.write(&request.frame).await?;
    channel.handle.await_drain().await?;
    if request.is_broadcast() {
        return channel.handle.sleep(TURNAROUND).await.map(|()| json!({}));
    }
    let knew_of_echo = channel.echo(|echo| echo.is_heard).flatten().is_some();
    let (bytes, reply) = await_reply(channel, request, timeout).await?;
    let may_be_echo =
        !knew_of_echo && bytes == request.frame && channel.echo(|echo| echo.is_heard) == Some(Some(false));
    let data = json!({ "data": Format::Hex.encode(&bytes) });
    match reply {
        Some(Reply::Values(_)) if may_be_echo => Ok(json!({ "warning": MAY_BE_ECHO })),
        Some(Reply::Values(values)) if values.is_empty() => Ok(json!({})),
        Some(Reply::Values(values)) => Ok(json!({ "values": values })),
        Some(Reply::Exception(code)) => {
            let name = modbus::exception_name(code);
            let error = Code::Mismatch.error(format!("The device answered with exception {code}: {name}."));
            Err(error.with(json!({ "exception": code, "exception_name": name })).with(data))
        }
        Some(Reply::Wrong(why)) => {
            let mut bytes = bytes;
            while bytes.len() < 512 && read_more(channel, &mut bytes, END_OF_FRAME + silence).await? {}
            Err(Code::Mismatch.error(why).with(json!({ "data": Format::Hex.encode(&bytes) })))
        }
        None if bytes.is_empty() => {
            Err(Code::Timeout.error("No reply came. Check the unit, the baud rate and the parity."))
        }
        None => {
            let came = crate::bytes_in_words(bytes.len());
            Err(Code::Timeout.error(format!("The reply was not whole in time; {came} came.")).with(data))
        }
    }
}

/// Whether any came in time.
async fn read_more(channel: &mut Channel, bytes: &mut Vec<u8>, time: Duration) -> Result<bool> {
    let (more, read) = channel.read(&Framing { size: 512, ..Framing::default() }, Format::Hex, time, true).await;
    bytes.extend(&more);
    read.map(|_| !more.is_empty())
}

/// The reply's bytes, without the adapter's echo of the request, and what they say. None at the timeout.
async fn await_reply(channel: &mut Channel, request: &Request, timeout: Duration) -> Result<(Vec<u8>, Option<Reply>)> {
    let (mut bytes, mut has_echo, deadline) = (Vec::new(), false, Instant::now() + timeout);
    let echoes = channel.echo(|echo| echo.is_heard).flatten();
    loop {
        // A driver that switches on or off may put a stray byte on the bus.
        let strays = bytes.iter().take_while(|&&byte| matches!(byte, 0x00 | 0xFF) && byte != request.frame[0]).count();
        bytes.drain(..strays);
        if !has_echo && bytes.starts_with(&request.frame) {
            has_echo = match echoes {
                _ if bytes.len() > request.frame.len() && request.is_answered_by_copy() => true,
                Some(echoes) if request.is_answered_by_copy() => echoes,
                None if request.is_answered_by_copy() => {
                    read_more(channel, &mut bytes, SECOND_COPY.min(timeout)).await?
                }
                _ => true,
            };
            if has_echo {
                bytes.drain(..request.frame.len());
                continue;
            }
        }
        let may_become_echo = !has_echo && bytes.len() < request.frame.len() && request.frame.starts_with(&bytes);
        let reply = request.reply_in(&bytes);
        let is_sound = matches!(reply, Some(Reply::Values(_) | Reply::Exception(_)));
        if reply.is_some() && (is_sound || !may_become_echo) {
            if is_sound {
                channel.echo(|echo| echo.is_heard = Some(has_echo));
            }
            return Ok((bytes, reply));
        }
        // A long reply at a slow rate may outlast the timeout, which is for its start.
        let left = channel.handle.time_until(deadline + channel.handle.byte_time() * bytes.len().min(256) as u32 * 2);
        if left.is_zero() || !read_more(channel, &mut bytes, left).await? {
            return Ok((bytes, reply));
        }
    }
}
