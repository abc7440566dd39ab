//! What the page and the hub say to each other on the socket. `ui/src/protocol.ts` is generated from this.
//!
//! Beside these, a binary message is UTF-8 for the terminal, and may end inside a character. It holds no query,
//! title, link or clipboard sequence. `ESC ] 7700 ; ms BEL` tells the time of the lines that end after it.

use axum::extract::ws::Message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::error::{Code, Error};
use crate::base::line_settings::{FlowControl, Parity};
use crate::port::activity::Activity;
use crate::port::alarms::Alarm;
use crate::port::status::Status;
use crate::port::terminal_settings::TerminalSettings;

/// The operations that a page may call. A read-only one may call only [`READING_CALLS`].
pub const CALLS: &[&str] = &[
    "serial_list_ports",
    "serial_connect",
    "open_binary",
    "serial_disconnect",
    "serial_control",
    "write",
    "take_over",
    "stop",
    "choose_confirm",
    "intent",
    "answer",
    "fit",
    "stretch",
    "clear",
    "set_terminal",
    "log_page",
    "log_days",
    "plot",
    "name_frames",
    "export",
];
pub const READING_CALLS: &[&str] = &["log_page", "log_days", "plot", "name_frames"];

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum FromPage {
    /// Follows one port, from a repaint.
    Watch {
        port: String,
    },
    /// Starts or ends the watched port's `chunks`. They begin in the recent past, but not before `from`.
    Hex {
        wanted: bool,
        from: Option<u64>,
    },
    /// One for each binary, `activity` or `chunks` message, once it is drawn.
    Ack,
    /// Asks for a `pong`, which comes a second later.
    Ping,
    Keys(Input),
    /// Is sent at a pace that small devices can take. Ctrl+C in `keys` ends it.
    Paste(Input),
    /// `op` and `args` are those of `Calls`.
    Call {
        id: u64,
        op: String,
        args: Value,
        at: Option<u64>,
    },
}

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    pub port: String,
    pub text: String,
    /// When the person acted, by the socket's clock. What arrives long after is dropped.
    pub at: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ToPage {
    /// The socket's clock begins with this, and counts milliseconds.
    Hello {
        version: &'static str,
        read_only: bool,
        devices: Vec<NamedDevice>,
        profiles: Vec<String>,
    },
    Pong {
        clock: u64,
    },
    Ports {
        ports: Vec<PortView>,
        /// Those of every port, whichever page shows it.
        requests: Vec<Request>,
    },
    /// All that a port has, the oldest first, whenever they change.
    Alarms {
        port: String,
        port_id: u64,
        alarms: Vec<Alarm>,
    },
    /// Resets and resizes the terminal. The next `length` binary bytes redraw it; `skipped` bytes were never shown.
    Repaint {
        port: String,
        cols: usize,
        rows: usize,
        length: usize,
        skipped: u64,
    },
    /// New and changed entries. All that the hub keeps follow each `watch`.
    Activity {
        port: String,
        entries: Vec<Activity>,
    },
    /// `skipped` counts chunks. `next` is the `from` that leaves out these and all before them.
    Chunks {
        port: String,
        chunks: Vec<Chunk>,
        skipped: u64,
        next: u64,
    },
    /// That of a call which opens a port, or sets its terminal, comes after the `ports` that shows this.
    Result {
        id: u64,
        result: Value,
    },
    /// Keys or a paste did not reach the device; nor did what was typed behind them.
    Refused {
        /// Absent if the message could not be read.
        #[serde(skip_serializing_if = "Option::is_none")]
        port: Option<String>,
        code: Code,
        message: String,
    },
}

impl ToPage {
    pub fn refused(port: &str, error: Error) -> Self {
        Self::Refused { port: Some(port.into()), code: error.code, message: error.message }
    }
}

impl From<ToPage> for Message {
    fn from(message: ToPage) -> Self {
        Self::text(serde_json::to_string(&message).expect("messages are objects with string keys"))
    }
}

#[derive(Serialize, JsonSchema)]
pub struct PortView {
    #[serde(flatten)]
    pub status: Status,
    /// Another for each opening of the port.
    pub id: u64,
    /// Changes whenever the log has grown.
    pub log_version: u64,
    /// The terminal can't be stretched to fewer.
    pub least_rows: usize,
    /// A shell may be drawing for another size than the terminal has.
    pub size_may_differ: bool,
    /// Stop would interrupt a command, though no call may be waiting for it.
    pub has_command: bool,
    /// Absent unless the port is a console.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub console: Option<ConsoleView>,
    pub jobs: Vec<JobView>,
}

#[derive(Serialize, JsonSchema)]
pub struct ConsoleView {
    /// The profile that was asked for, which may be `auto`.
    pub profile: String,
    pub encoding: String,
    /// The device does not show what is typed.
    pub lacks_echo: bool,
    pub asks_password: bool,
    /// The device asks a question, whose answer may be a PIN.
    pub may_ask_secret: bool,
    /// A read-only page gets no saved commands.
    pub terminal: TerminalSettings,
}

#[derive(Serialize, JsonSchema)]
pub struct JobView {
    pub label: String,
    pub seconds: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_seconds: Option<u64>,
}

/// What an agent waits to have allowed.
#[derive(Serialize, JsonSchema)]
pub struct Request {
    pub port: String,
    /// That of the port's opening, within which `id` is unique.
    pub port_id: u64,
    pub id: u64,
    pub by: String,
}

/// A device of `config.toml`, without its password.
#[derive(Serialize, JsonSchema)]
pub struct NamedDevice {
    pub name: String,
    pub baudrate: u32,
    pub bytesize: u8,
    pub parity: Parity,
    pub stopbits: f64,
    pub flow_control: FlowControl,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub login_user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
}

/// One read from the device, or one write to it.
#[derive(Serialize, JsonSchema)]
pub struct Chunk {
    /// Epoch seconds.
    pub ts: f64,
    pub direction: ChunkDirection,
    /// Upper case, with no separators. Secrets show as 2A.
    pub hex: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChunkDirection {
    Rx,
    Tx,
}
