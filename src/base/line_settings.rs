//! The settings and signals of a serial line.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Parity {
    #[serde(rename = "N")]
    None,
    #[serde(rename = "E")]
    Even,
    #[serde(rename = "O")]
    Odd,
    #[serde(rename = "M")]
    Mark,
    #[serde(rename = "S")]
    Space,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StopBits {
    One,
    OneAndAHalf,
    Two,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FlowControl {
    None,
    RtsCts,
    XonXoff,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Settings {
    pub baudrate: u32,
    pub bytesize: u8,
    pub parity: Parity,
    pub stop_bits: StopBits,
    pub flow_control: FlowControl,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            baudrate: 115_200,
            bytesize: 8,
            parity: Parity::None,
            stop_bits: StopBits::One,
            flow_control: FlowControl::None,
        }
    }
}

impl Settings {
    pub fn byte_time(&self) -> Duration {
        let bits = 2
            + u32::from(self.bytesize)
            + u32::from(self.parity != Parity::None)
            + u32::from(self.stop_bits != StopBits::One);
        Duration::from_secs(bits.into()) / self.baudrate
    }

    /// All but the baud rate, such as "8N1" or "7E1 rtscts".
    pub fn framing(&self) -> String {
        let parity = ["N", "E", "O", "M", "S"][self.parity as usize];
        let stop_bits = ["1", "1.5", "2"][self.stop_bits as usize];
        let flow_control = ["", " rtscts", " xonxoff"][self.flow_control as usize];
        format!("{}{parity}{stop_bits}{flow_control}", self.bytesize)
    }
}

impl std::fmt::Display for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.baudrate, self.framing())
    }
}

/// Line settings as a caller or `config.toml` gives them. What is left out stays as it is.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
pub struct LineOptions {
    #[schemars(extend("default" = 115_200), range(min = 1, max = 100_000_000))]
    pub baudrate: Option<u32>,
    #[schemars(extend("default" = 8), range(min = 5, max = 8))]
    bytesize: Option<u8>,
    #[schemars(extend("default" = "N"))]
    parity: Option<Parity>,
    /// 1, 1.5 or 2
    #[schemars(extend("default" = 1))]
    stopbits: Option<f64>,
    flow_control: Option<FlowControl>,
    #[serde(flatten)]
    pub outputs: Outputs,
}

impl LineOptions {
    /// These, and `others` where these say nothing.
    pub fn or(self, others: Self) -> Self {
        Self {
            baudrate: self.baudrate.or(others.baudrate),
            bytesize: self.bytesize.or(others.bytesize),
            parity: self.parity.or(others.parity),
            stopbits: self.stopbits.or(others.stopbits),
            flow_control: self.flow_control.or(others.flow_control),
            outputs: Outputs {
                dtr: self.outputs.dtr.or(others.outputs.dtr),
                rts: self.outputs.rts.or(others.outputs.rts),
            },
        }
    }

    pub fn over(self, base: Settings) -> Result<Settings> {
        let stop_bits = match self.stopbits {
            None => base.stop_bits,
            Some(1.0) => StopBits::One,
            Some(1.5) => StopBits::OneAndAHalf,
            Some(2.0) => StopBits::Two,
            Some(other) => return Err(Error::invalid(format!("`stopbits` is {other}; use 1, 1.5 or 2."))),
        };
        Ok(Settings {
            baudrate: self.baudrate.unwrap_or(base.baudrate),
            bytesize: self.bytesize.unwrap_or(base.bytesize),
            parity: self.parity.unwrap_or(base.parity),
            stop_bits,
            flow_control: self.flow_control.unwrap_or(base.flow_control),
        })
    }
}

/// The lines that we drive.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Signal {
    Dtr,
    Rts,
    Break,
}

/// The levels of DTR and RTS. True is asserted, which is low on most TTL adapters.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Outputs {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dtr: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rts: Option<bool>,
}

impl Outputs {
    /// The levels that were given, in an order that never passes through DTR off with RTS on. That
    /// holds an ESP32 kit in reset.
    pub fn levels(self) -> impl Iterator<Item = (Signal, bool)> {
        let mut order = [(Signal::Dtr, self.dtr), (Signal::Rts, self.rts)];
        if self.rts == Some(false) {
            order.reverse();
        }
        order.into_iter().filter_map(|(signal, level)| Some((signal, level?)))
    }

    pub fn set(&mut self, signal: Signal, level: bool) {
        match signal {
            Signal::Dtr => self.dtr = Some(level),
            Signal::Rts => self.rts = Some(level),
            Signal::Break => {}
        }
    }
}

/// What DTR and RTS lead to, where that changes how a board is reset.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wiring {
    Uart,
    /// The USB-Serial-JTAG unit inside an Espressif chip.
    EspUsbJtag,
    /// esptool's RFC 2217 server, which takes a change of a line for the start of a whole sequence.
    EspServer,
}

/// The lines that the device drives.
#[derive(Debug, Clone, Copy, Default, Serialize, JsonSchema)]
pub struct Inputs {
    pub cts: bool,
    pub dsr: bool,
    pub ri: bool,
    pub cd: bool,
}
