//! A port's daily log: how it is written, kept within its limits and read back.

pub mod boots;
pub mod context;
pub mod pauses;
pub mod reader;
pub mod search;
mod space;
mod writer;

pub use space::Keep;
pub use writer::{FolderClaim, Log, LostLines, TIME_FORMAT};
