//! Scenarios: tool calls with what to expect of each, in a TOML file. `cli/test.rs` runs them.

pub mod expectation;
pub mod file;
pub mod junit;
pub mod restarts;
pub mod secrets;
