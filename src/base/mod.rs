//! What every other module may use. It knows nothing of ports or consoles.

pub mod arguments;
pub mod error;
pub mod file_mode;
pub mod json_text;
pub mod line_settings;
pub mod pattern;
pub mod ring;
mod sieve;
pub mod toml_file;
