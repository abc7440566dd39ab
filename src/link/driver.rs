//! What the serial drivers of all systems are told in the same way.

use std::io;
use std::path::Path;

use crate::base::error::{Code, Error, Result};
use crate::base::line_settings::{FlowControl, Inputs, Parity, Settings, Signal, StopBits};

pub fn no_such_port(path: &Path) -> Error {
    Code::NoSuchPort
        .error(format!("There is no port {}. Is it plugged in? List the ports to find its name.", path.display()))
}

/// The settings that serial2 can express; each OS adds the rest.
pub fn apply_portable(raw: &mut serial2::Settings, settings: Settings) -> io::Result<()> {
    raw.set_raw();
    raw.set_baud_rate(settings.baudrate)?;
    raw.set_char_size(settings.bytesize.try_into().map_err(io::Error::other)?);
    raw.set_stop_bits(if settings.stop_bits == StopBits::One {
        serial2::StopBits::One
    } else {
        serial2::StopBits::Two
    });
    raw.set_parity(match settings.parity {
        Parity::None => serial2::Parity::None,
        Parity::Even | Parity::Space => serial2::Parity::Even,
        Parity::Odd | Parity::Mark => serial2::Parity::Odd,
    });
    raw.set_flow_control(match settings.flow_control {
        FlowControl::None => serial2::FlowControl::None,
        FlowControl::RtsCts => serial2::FlowControl::RtsCts,
        FlowControl::XonXoff => serial2::FlowControl::XonXoff,
    });
    Ok(())
}

pub fn set_pin(port: &serial2::SerialPort, signal: Signal, level: bool) -> Result<()> {
    match signal {
        Signal::Dtr => port.set_dtr(level),
        Signal::Rts => port.set_rts(level),
        Signal::Break => port.set_break(level),
    }
    .map_err(line_error)
}

pub fn read_pins(port: &serial2::SerialPort) -> Result<Inputs> {
    let read = || Ok(Inputs { cts: port.read_cts()?, dsr: port.read_dsr()?, ri: port.read_ri()?, cd: port.read_cd()? });
    read().map_err(line_error)
}

pub fn line_error(cause: io::Error) -> Error {
    // The driver has such a line, and could not reach the adapter.
    #[cfg(unix)]
    if matches!(cause.raw_os_error(), Some(libc::EIO | libc::ENODEV | libc::ENXIO | libc::EPROTO | libc::ESHUTDOWN)) {
        return Error::io("reach the adapter's lines", &cause);
    }
    Code::Unsupported.error(format!("This port has no such line ({cause}). A pseudo-terminal has none."))
}

pub fn common_rate_other_than(rate: u32) -> u32 {
    if rate == 9600 { 19_200 } else { 9600 }
}

pub fn fixed_rate_warning(rate: u32) -> String {
    format!(
        "The driver keeps its own settings ({rate} baud), whatever is asked. That is usual for a USB modem, whose speed \
         does not depend on them."
    )
}

/// Judges the rate that a driver has chosen as the nearest to the one that was asked for.
pub fn rate_warning(asked: u32, got: u32) -> io::Result<Option<String>> {
    let difference = asked.abs_diff(got);
    // A UART surely bears 2.5%. At 5% it samples the stop bit half a bit off.
    if difference <= asked / 40 {
        return Ok(None);
    }
    if difference > asked / 20 {
        return Err(io::Error::other(format!("its driver chose {got} baud")));
    }
    let percent = f64::from(difference) * 100.0 / f64::from(asked);
    Ok(Some(format!(
        "The adapter runs at {got} baud, its nearest to {asked}. That is {percent:.1}% off, which most devices bear."
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rounded_rate_passes_with_a_warning_until_no_uart_would_bear_it() {
        assert_eq!(rate_warning(115_200, 115_384).unwrap(), None);
        // These two are what Linux's driver makes of them for a CP2102.
        assert!(rate_warning(74_880, 76_800).unwrap().unwrap().contains("76800 baud"));
        assert!(rate_warning(100_000, 115_200).is_err());
    }
}
