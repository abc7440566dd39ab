//! What only a person's page or terminal calls.

pub mod frame_names;
pub mod keys;
pub mod log;
pub mod person;
pub mod plot;
pub mod serve;
pub mod settings;
pub mod takeover;
pub mod window;
