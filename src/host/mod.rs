//! This computer: the user's folders, the hub's own log, and programs that are run on it.

pub mod diagnostics;
pub mod file;
pub mod home;
pub mod process;
pub mod workplace;
