//! Waits for text on a console, and tells the device's own words from the echo of what was sent.

mod cues;
mod echoes;
mod edited_lines;
mod editor_echo;
mod search;
mod watch;

pub use cues::Cues;
pub use watch::{Ending, Watch};

/// How far back a match may begin.
const WINDOW_BYTES: usize = 8192;
