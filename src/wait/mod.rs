//! Waits for text on a console, and tells the device's own words from the echo of what was sent.

mod echoes;
mod edited_lines;
mod editor_echo;
mod search;
mod watch;

pub use watch::{Cues, Ending, Watch};
