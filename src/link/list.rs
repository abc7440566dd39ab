//! Finds the serial ports of this computer, without opening any.

use std::path::Path;

use serialport::SerialPortType;

use super::Address;
use crate::base::error::{Code, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Usb {
    pub vid: u16,
    pub pid: u16,
    pub serial_number: Option<String>,
    pub location: Option<String>,
    /// Tells apart the ports of one adapter.
    pub interface: Option<u8>,
}

impl Usb {
    pub fn is_esp_usb_jtag(&self) -> bool {
        (self.vid, self.pid) == (0x303A, 0x1001)
    }

    /// Its own vendor id, and the Pico's id for it.
    pub fn is_micropythons(&self) -> bool {
        matches!((self.vid, self.pid), (0xF055, _) | (0x2E8A, 0x0005))
    }

    /// Arduino's own, and the CH340 of most copies.
    pub fn is_usual_on_arduinos(&self) -> bool {
        matches!((self.vid, self.pid), (0x2341 | 0x2A03, _) | (0x1A86, 0x7523))
    }
}

#[derive(Debug, Clone)]
pub struct Found {
    pub path: String,
    pub description: String,
    pub usb: Option<Usb>,
}

/// USB adapters first. Blocks.
pub fn ports() -> Result<Vec<Found>> {
    // serialport panics without it, as in some containers.
    if cfg!(target_os = "linux") && !Path::new("/sys/class/tty").exists() {
        return Ok(Vec::new());
    }
    let ports =
        serialport::available_ports().map_err(|cause| Code::Io.error(format!("Could not list the ports: {cause}.")))?;
    let mut found: Vec<Found> = ports.into_iter().map(describe).collect();
    for path in uarts() {
        if !found.iter().any(|port| port.path == path) {
            found.push(Found { path, description: "Serial port".into(), usb: None });
        }
    }
    found.retain(|port| !is_vacant(&port.path));
    Ok(arrange(found))
}

/// The adapter that an address stands for, if it is one on USB. Blocks.
pub fn usb_at(address: &Address) -> Option<Usb> {
    let path = address.resolved().to_string();
    let path = callout_of(&path).unwrap_or(path);
    ports().ok()?.into_iter().find(|found| found.path == path)?.usb
}

/// Every UART that Linux has a driver for. serialport leaves out those on most buses, such as a SoC's `platform`.
fn uarts() -> Vec<String> {
    let terminals = std::fs::read_dir("/sys/class/tty").into_iter().flatten().flatten();
    let uarts = terminals.filter(|terminal| terminal.path().join("uartclk").exists());
    uarts.map(|uart| format!("/dev/{}", uart.file_name().display())).filter(|path| Path::new(path).exists()).collect()
}

/// Linux makes up to 32 `ttyS` devices, and gives the type 0 to those with no UART behind them.
fn is_vacant(path: &str) -> bool {
    let kind = |number| std::fs::read_to_string(format!("/sys/class/tty/ttyS{number}/type")).ok();
    path.strip_prefix("/dev/ttyS").and_then(kind).is_some_and(|kind| kind.trim() == "0")
}

/// macOS has each port twice, and in most programs opening the `tty.` one waits for a carrier.
pub fn callout_of(path: &str) -> Option<String> {
    path.strip_prefix("/dev/tty.").map(|name| format!("/dev/cu.{name}"))
}

fn arrange(mut found: Vec<Found>) -> Vec<Found> {
    let paths: Vec<String> = found.iter().map(|port| port.path.clone()).collect();
    found.retain(|port| callout_of(&port.path).is_none_or(|callout| !paths.contains(&callout)));
    found.sort_by_key(|port| (port.usb.is_none(), port.path.len(), port.path.clone()));
    found
}

fn describe(port: serialport::SerialPortInfo) -> Found {
    let (description, usb) = match port.port_type {
        SerialPortType::UsbPort(usb) => {
            let names = [usb.manufacturer, usb.product].into_iter().flatten().collect::<Vec<_>>().join(" ");
            let description = if names.is_empty() { "USB serial port".into() } else { names };
            let location = usb.location.map(|location| location.to_string());
            // For an adapter without one Windows makes up an id like "5&2B8C&0&1", of which we get the "5".
            let serial_number = usb.serial_number.filter(|serial| !cfg!(windows) || serial.len() > 1);
            (description, Some(Usb { vid: usb.vid, pid: usb.pid, serial_number, location, interface: usb.interface }))
        }
        SerialPortType::BluetoothPort => ("Bluetooth serial port".into(), None),
        SerialPortType::PciPort | SerialPortType::Unknown => ("Serial port".into(), None),
    };
    Found { path: port.port_name, description, usb }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arranged(paths: &[&str]) -> Vec<String> {
        let usb = Usb { vid: 1, pid: 1, serial_number: None, location: None, interface: None };
        let found = paths.iter().map(|&path| Found {
            path: path.into(),
            description: String::new(),
            usb: path.contains("usb").then(|| usb.clone()),
        });
        arrange(found.collect()).into_iter().map(|port| port.path).collect()
    }

    #[test]
    fn macos_ports_are_listed_once_as_callouts_with_usb_first() {
        let paths = ["/dev/tty.bt", "/dev/cu.bt", "/dev/tty.usb1", "/dev/cu.usb1", "/dev/tty.only"];
        assert_eq!(arranged(&paths), ["/dev/cu.usb1", "/dev/cu.bt", "/dev/tty.only"]);
    }

    #[test]
    fn com10_comes_after_com9() {
        assert_eq!(arranged(&["COM10", "COM9", "COM1"]), ["COM1", "COM9", "COM10"]);
    }
}
