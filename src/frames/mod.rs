//! Binary protocols: checksums, framings, Modbus and NMEA. Pure.

pub mod block;
pub mod checksum;
pub mod codec;
pub mod frame;
pub mod frame_names;
pub mod modbus;
mod nmea;
pub mod stuffing;
