//! The hub's own log: its latest errors, for `uartist doctor`. They are kept in memory too, since a full
//! disk is one of them.
//!
//! Nothing that a caller or a device has sent belongs here, apart from a port's name.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use jiff::ZonedDateTime;
use parking_lot::Mutex;

const FILE_NAME: &str = "hub.log";
const MOST_LINES: usize = 200;
const LONGEST_TEXT: usize = 400;
const STAMP_BYTES: usize = "2027-01-04 09:15:02  ".len();

static FILE: OnceLock<PathBuf> = OnceLock::new();
static LINES: Mutex<VecDeque<String>> = Mutex::new(VecDeque::new());
/// What was last written. It is held while the file is written, so that an older state can't replace a newer one.
static SAVED: Mutex<String> = Mutex::new(String::new());

pub fn file_in(state: &Path) -> PathBuf {
    state.join(FILE_NAME)
}

/// What the hubs of this folder have written, oldest first.
pub fn read(state: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(file_in(state)).unwrap_or_default();
    let lines: Vec<String> = text.lines().map(Into::into).collect();
    lines[lines.len().saturating_sub(MOST_LINES)..].to_vec()
}

/// Goes on from the last hub's lines, and takes note of panics.
pub fn start(state: &Path) {
    *LINES.lock() = read(state).into();
    FILE.get_or_init(|| file_in(state));
    // A panic's own message may quote a device's text.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        if error(format!("A fault in uartist {}, at {place}.", env!("CARGO_PKG_VERSION"))) {
            let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("panicked at {place}\n").as_bytes());
        }
    }));
}

pub fn lines() -> Vec<String> {
    LINES.lock().iter().cloned().collect()
}

/// An error that comes again moves to the end, so a flapping port can't push out the others. Returns whether it is new.
pub fn error(text: impl AsRef<str>) -> bool {
    let text = text.as_ref().replace(char::is_control, " ");
    let text = &text[..text.floor_char_boundary(LONGEST_TEXT)];
    let mut lines = LINES.lock();
    let earlier = lines.iter().position(|line| line.get(STAMP_BYTES..) == Some(text));
    match earlier {
        Some(index) => _ = lines.remove(index),
        None if lines.len() >= MOST_LINES => _ = lines.pop_front(),
        None => {}
    }
    lines.push_back(format!("{}  {text}", ZonedDateTime::now().strftime("%Y-%m-%d %H:%M:%S")));
    // A repetition's new time can wait for the next write.
    if earlier.is_none() {
        let _ = std::thread::Builder::new().spawn(save);
    }
    earlier.is_none()
}

/// Blocks. A failure has nowhere to go but the memory, which has the cause already.
pub fn save() {
    let mut saved = SAVED.lock();
    let text: String = lines().iter().map(|line| format!("{line}\n")).collect();
    // A thread that comes after the hub's last save must begin no file, since it would not live to finish it.
    if let Some(file) = FILE.get()
        && text != *saved
        && crate::host::home::write_private(file, text.as_bytes()).is_ok()
    {
        *saved = text;
    }
}
