//! What the stories stand on.

mod agent;
mod bench;
mod cable;
mod pty;
mod web;

use std::time::{Duration, Instant};

use serde_json::Value;

pub use agent::Agent;
pub use bench::{Bench, Process, binary};
pub use cable::Cable;
pub use pty::{Pty, Shell};
pub use web::Web;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "it never came to hold");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Asserts that `result` has each of these fields; null stands for absent.
#[track_caller]
pub fn has(result: &Value, fields: Value) {
    for (name, value) in fields.as_object().unwrap() {
        assert_eq!(&result[name], value, "`{name}` of {result}");
    }
}

/// Asserts an error with this code, whose message has these words.
#[track_caller]
pub fn fails(result: &Value, code: &str, words: &str) {
    has(result, serde_json::json!({ "status": "error", "code": code }));
    assert!(text(&result["message"]).contains(words), "{words:?} is not in {result}");
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}
