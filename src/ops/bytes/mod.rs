//! The byte tools.

mod channel;
mod modbus;
pub mod script;
pub mod tools;
