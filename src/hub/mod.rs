//! The hub: the one process per user that owns the ports. This starts it, finds it and calls it.
//!
//! Clients keep one loopback connection, of JSON lines. That it stays open is how the hub knows
//! that a caller is still there. The hub in turn sends a beat for each call that is under way.

#[cfg_attr(not(target_os = "linux"), path = "no_beacon.rs")]
mod beacon;
pub mod client;
mod launch;
pub mod presence;
pub mod server;

use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::OwnedWriteHalf;
use tokio::sync::mpsc;

use crate::link::labgrid;
use crate::ops::Role;

/// Raised whenever an operation or a message changes. `Address`, `Hello` and `Welcome` only gain
/// optional fields, so that any version can stop or replace any other.
const PROTOCOL: u32 = 9;
const LONGEST_GREETING: u64 = 16 * 1024;
/// The largest file, in base64, fits.
const LONGEST_MESSAGE: u64 = 96 << 20;
const GREETING_TIMEOUT: Duration = Duration::from_secs(5);
const BEAT: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub struct Address {
    pub pid: u32,
    pub version: String,
    /// Tells two builds of one version apart.
    #[serde(default)]
    program_bytes: u64,
    port: u16,
    /// The client shows it, to prove that it can read this user's files.
    key: String,
    /// The hub shows it back, since anyone may be listening where a dead hub was.
    proof: String,
}

impl Address {
    pub fn is_this_build(&self) -> bool {
        self.version == env!("CARGO_PKG_VERSION") && self.program_bytes == program_bytes()
    }
}

fn program_bytes() -> u64 {
    std::env::current_exe().and_then(|program| program.metadata()).map_or(0, |file| file.len())
}

#[derive(Serialize, Deserialize)]
struct Hello {
    key: String,
    protocol: u32,
    #[serde(default)]
    stop: bool,
    /// An [`Introduction`], which is free to change with the protocol.
    #[serde(default)]
    caller: Value,
    /// So that a hub which was stopped can tell a wish that has been given up since.
    #[serde(default)]
    sent_at: Option<SystemTime>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Introduction {
    role: Role,
    name: String,
    labgrid: labgrid::Client,
}

/// The caller answers it with its workplace, which is too large for a greeting, and only for a hub that has proved itself.
#[derive(Serialize, Deserialize)]
struct Welcome {
    proof: String,
    protocol: u32,
    /// It is exiting: as asked, or to make way for another version.
    leaving: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Request {
    Call { id: u64, operation: String, arguments: Value, sent_at: SystemTime },
    Cancel { id: u64 },
}

#[derive(Deserialize)]
struct Response {
    id: u64,
    /// None in a beat.
    result: Option<Value>,
}

impl Response {
    fn into_line(self) -> Vec<u8> {
        let fields = Value::from_iter([("id", Value::from(self.id)), ("result", self.result.into())]);
        (crate::base::json_text::of(&fields) + "\n").into_bytes()
    }
}

/// How long a caller bears the hub's silence. One that is ready to wait for its device also sits out a
/// computer that stands still for a while.
fn patience_of(arguments: &Value) -> Duration {
    let timeout = arguments["timeout"].as_f64().unwrap_or(6.0);
    Duration::from_secs_f64(6.0 + timeout.clamp(0.0, 24.0))
}

/// Sends lines in the background, so that nobody waits for the peer and no line is ever cut short.
fn line_sender(mut writer: OwnedWriteHalf) -> mpsc::UnboundedSender<Vec<u8>> {
    let (sender, mut lines) = mpsc::unbounded_channel::<Vec<u8>>();
    tokio::spawn(async move {
        while let Some(line) = lines.recv().await
            && writer.write_all(&line).await.is_ok()
        {}
    });
    sender
}

fn line_of(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("messages are JSON");
    line.push(b'\n');
    line
}

/// None when the peer has gone, or sent something else.
async fn receive<T: DeserializeOwned>(reader: &mut (impl AsyncBufRead + Unpin), most: u64) -> Option<T> {
    let mut line = Vec::new();
    reader.take(most).read_until(b'\n', &mut line).await.ok()?;
    serde_json::from_slice(&line).ok()
}
