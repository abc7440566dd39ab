//! The hub: the one process per user that owns the ports. This starts it, finds it and calls it.
//!
//! Clients keep one loopback connection, of JSON lines. That it stays open is how the hub knows
//! that a caller is still there.

pub mod client;
mod launch;
pub mod server;

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use crate::ops::Role;

/// Raised whenever an operation or a message changes. `Address`, `Hello` and `Welcome` never do,
/// so that any version can stop or replace any other.
const PROTOCOL: u32 = 3;
const ADDRESS_FILE: &str = "hub.json";
const LOCK_FILE: &str = "hub.lock";
const LONGEST_GREETING: u64 = 16 * 1024;
/// The largest file, in base64, fits.
const LONGEST_MESSAGE: u64 = 96 << 20;

#[derive(Serialize, Deserialize)]
pub struct Address {
    pub pid: u32,
    pub version: String,
    port: u16,
    /// The client shows it, to prove that it can read this user's files.
    key: String,
    /// The hub shows it back, since anyone may be listening where a dead hub was.
    proof: String,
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
}

#[derive(Clone, Serialize, Deserialize)]
struct Introduction {
    role: Role,
    name: String,
    folder: Option<PathBuf>,
}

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
    Call { id: u64, operation: String, arguments: Value },
    Cancel { id: u64 },
}

#[derive(Serialize, Deserialize)]
struct Response {
    id: u64,
    result: Value,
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
