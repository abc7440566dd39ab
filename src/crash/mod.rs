//! Crashes and boots: the alerts, what a report says, and where its addresses are in the firmware's source.

pub mod alerts;
mod code;
mod dump;
pub mod elf;
pub mod repeats;
pub mod report;
mod unwind;
