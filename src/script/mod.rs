//! Sequences of steps against a device: byte scripts, wait-and-send, modem-line pulses. Pure.

pub mod checksum;
pub mod codec;
mod echoes;
mod edited_lines;
mod editor_echo;
pub mod frame;
pub mod frame_names;
pub mod modbus;
mod nmea;
mod search;
pub mod signals;
pub mod stuffing;
pub mod wait;
