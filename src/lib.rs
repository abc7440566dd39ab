//! The code of the `uartist` binary. It is a library only so that tests and fuzzers can reach the
//! pure parts; the public interface is the tools, routes and flags that `docs/` describes.
#![doc(hidden)]

pub mod base;
pub mod cli;
pub mod config;
pub mod console;
pub mod crash;
mod export;
pub mod frames;
mod host;
pub mod http;
mod hub;
pub mod journal;
pub mod link;
pub mod log;
mod mcp;
mod ops;
pub mod port;
pub mod project;
pub mod readings;
pub mod recording;
mod registry;
pub mod scenario;
mod share;
pub mod sift;
mod signals;
pub mod spelling;
pub mod term;
pub mod transfer;
pub mod wait;

/// For leaving result fields out when they have nothing to say.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// "1 byte" or "2 bytes".
fn bytes_in_words(count: usize) -> String {
    if count == 1 { "1 byte".into() } else { format!("{count} bytes") }
}
