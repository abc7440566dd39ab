//! Moves bytes and sets lines on one kind of connection. All per-OS serial code is here.

mod address;
pub mod com_port;
mod demo;
mod driver;
mod driver_call;
pub mod garble;
pub mod labgrid;
pub mod list;
mod loopback;
#[cfg(target_os = "linux")]
mod other_readers;
pub mod replug;
mod rfc2217;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod serial;
mod socket;
pub mod telnet;
mod telnet_console;
mod telnet_session;

use std::sync::Arc;

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream};

use crate::base::error::{Code, Error, Result};
use crate::base::line_settings::{Inputs, Settings, Signal, Wiring};
pub use address::Address;
pub use driver_call::close_device;

/// As much as a UART's driver would hold, for links that have no driver of their own.
const PIPE_BYTES: usize = 4096;

pub type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// A read of nothing, or an error, means that the device has gone. Bytes that `writer` accepts
/// will be sent, and no others.
pub struct Link {
    pub reader: Reader,
    pub writer: Writer,
    pub control: Arc<dyn Control>,
}

impl Link {
    fn over(pipe: DuplexStream, control: impl Control + 'static) -> Self {
        let (reader, writer) = tokio::io::split(pipe);
        Self { reader: Box::new(reader), writer: Box::new(writer), control: Arc::new(control) }
    }
}

#[async_trait]
pub trait Control: Send + Sync {
    /// Applies all of it or fails, unless [`Control::warning`] then says otherwise.
    async fn configure(&self, settings: Settings) -> Result<()>;
    async fn set_signal(&self, signal: Signal, level: bool) -> Result<()>;
    async fn inputs(&self) -> Result<Inputs>;
    /// How this link differs from what its user would expect.
    fn warning(&self) -> Option<String> {
        None
    }
    fn wiring(&self) -> Wiring {
        Wiring::Uart
    }
    /// The driver's count of bytes that it had no room for.
    fn overruns(&self) -> Option<u32> {
        None
    }
    /// Called once the reader and the writer have been dropped.
    async fn close(&self) {}
}

fn refused_settings(settings: Settings, cause: impl std::fmt::Display) -> Error {
    Code::Unsupported.error(format!("This port can't do {settings}: {cause}."))
}
