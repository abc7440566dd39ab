//! The console tools that end with their call.

pub mod connect;
pub mod control;
mod find_rate;
pub mod inspect;
mod left_running;
pub mod log;
mod prepare;
pub mod raw;
pub mod read;
pub mod recording;
pub mod send;
mod sifting;
mod startup;
pub mod wait_send;
pub mod waiting;
