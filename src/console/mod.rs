//! A text console. Pure: events and the time go in.
//!
//! The [`Observer`] reads a port's events and knows what state the device is in. The
//! [`conversation`]s ask it and send. [`ObservedJournal`] puts each event into the journal and
//! before the observer, and is the only way to either.

pub mod capture;
pub mod conversation;
pub mod display;
pub mod families;
mod observed_journal;
pub mod observer;
pub mod profile;
pub mod risk;
mod secret;
pub mod timing;
pub mod wording;

pub use crate::journal::event::{Author, State};
pub use observed_journal::ObservedJournal;
pub use observer::{Observer, Report};
