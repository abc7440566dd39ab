//! Conversations with a device. Each is an async function over a [`Wire`]: it asks the observer,
//! sends, and changes what the observer knows only by recording events.

mod aside;
mod block;
pub mod command;
mod erase;
pub mod interrupt;
pub mod login;
mod paste;
mod respell;
pub mod resync;
pub mod setup;
mod silence;
mod typing;
mod wire;

pub use wire::Wire;
