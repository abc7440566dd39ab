//! The commands of RFC 2217 and their values, for its client and its server. Pure.

use crate::base::line_settings::{FlowControl, Inputs, Parity, Settings, Signal, StopBits};

pub const SET_BAUDRATE: u8 = 1;
pub const SET_DATASIZE: u8 = 2;
pub const SET_PARITY: u8 = 3;
pub const SET_STOPSIZE: u8 = 4;
pub const SET_CONTROL: u8 = 5;
pub const MODEM_STATE: u8 = 7;
pub const SET_MODEM_STATE_MASK: u8 = 11;
/// A server answers a command under its number plus this.
pub const ANSWER: u8 = 100;

// Each in the order of its values, which begin at 1.
const PARITIES: [Parity; 5] = [Parity::None, Parity::Odd, Parity::Even, Parity::Mark, Parity::Space];
const STOP_BITS: [StopBits; 3] = [StopBits::One, StopBits::Two, StopBits::OneAndAHalf];
const FLOW_CONTROLS: [FlowControl; 3] = [FlowControl::None, FlowControl::XonXoff, FlowControl::RtsCts];
/// The value of `SET_CONTROL` that asks for a signal's level. The next turns it on, and the one after that off.
const SIGNALS: [(Signal, u8); 3] = [(Signal::Break, 4), (Signal::Dtr, 7), (Signal::Rts, 10)];

fn value_of<T: PartialEq>(all: &[T], one: T) -> u8 {
    all.iter().position(|other| *other == one).map_or(0, |index| index as u8 + 1)
}

/// The value with which `command` sets or tells its part of the settings.
pub fn setting(command: u8, settings: Settings) -> Vec<u8> {
    match command {
        SET_BAUDRATE => settings.baudrate.to_be_bytes().into(),
        SET_DATASIZE => vec![settings.bytesize],
        SET_PARITY => vec![value_of(&PARITIES, settings.parity)],
        SET_STOPSIZE => vec![value_of(&STOP_BITS, settings.stop_bits)],
        _ => vec![value_of(&FLOW_CONTROLS, settings.flow_control)],
    }
}

/// The settings after a command. None if it sets none, as with the value 0, which only asks.
pub fn with_setting(command: u8, value: &[u8], settings: Settings) -> Option<Settings> {
    let index = || usize::from(*value.first()?).checked_sub(1);
    Some(match command {
        SET_BAUDRATE => Settings {
            baudrate: Some(u32::from_be_bytes(value.try_into().ok()?)).filter(|rate| *rate > 0)?,
            ..settings
        },
        SET_DATASIZE => Settings { bytesize: *value.first().filter(|bits| (5..=8).contains(*bits))?, ..settings },
        SET_PARITY => Settings { parity: *PARITIES.get(index()?)?, ..settings },
        SET_STOPSIZE => Settings { stop_bits: *STOP_BITS.get(index()?)?, ..settings },
        SET_CONTROL => Settings { flow_control: *FLOW_CONTROLS.get(index()?)?, ..settings },
        _ => return None,
    })
}

/// The value of `SET_CONTROL` for this level.
pub fn control(signal: Signal, level: bool) -> u8 {
    let question = SIGNALS.iter().find(|(other, _)| *other == signal).map_or(0, |(_, value)| *value);
    question + if level { 1 } else { 2 }
}

/// The signal that a value of `SET_CONTROL` is about, and the level that it sets unless it only asks.
pub fn read_control(value: u8) -> Option<(Signal, Option<bool>)> {
    let (signal, question) = SIGNALS.into_iter().find(|(_, question)| (*question..question + 3).contains(&value))?;
    Some((signal, [None, Some(true), Some(false)][usize::from(value - question)]))
}

pub fn modem_state(Inputs { cts, dsr, ri, cd }: Inputs) -> u8 {
    u8::from(cts) << 4 | u8::from(dsr) << 5 | u8::from(ri) << 6 | u8::from(cd) << 7
}

pub fn read_modem_state(state: u8) -> Inputs {
    Inputs { cts: state & 0x10 != 0, dsr: state & 0x20 != 0, ri: state & 0x40 != 0, cd: state & 0x80 != 0 }
}
