//! This computer: the user's folders, the hub's own log, and programs that are run on it.

pub mod diagnostics;
pub mod file;
pub mod home;
#[cfg(unix)]
pub mod occupant;
pub mod peer;
pub mod process;
pub mod workplace;
